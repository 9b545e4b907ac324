"""Talk to a server over HTTP, within a cell's limits on time and output."""

import json
import math
import re
import ssl
import time
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC
from email.utils import parsedate_to_datetime
from functools import partial
from typing import Any, NamedTuple, TypeVar

from crux_contracts.apis.content import Chunk
from crux_contracts.apis.registry import api_at, path_as_sent
from crux_contracts.documents.event_stream import DONE
from crux_contracts.documents.json_values import error_message, loaded
from crux_contracts.engines.access import Access
from crux_contracts.engines.idleness import Idleness
from crux_contracts.engines.job import Job
from crux_contracts.engines.patience import Patience
from crux_contracts.engines.routes import read_reply
from crux_contracts.judge.run_errors import ABOUT_THE_CLIENT
from crux_contracts.limits import MAX_ENGINE_OUTPUT_BYTES
from crux_contracts.model.check import Call, Failed
from crux_contracts.model.observation import Break, Exchange, Observation, Repeat

T = TypeVar("T")

_UNTRUSTED, _NO_TLS = "its certificate is not trusted", "TLS failed"
_RETRIES = 3
_SHORTEST_PAUSE_S, _USUAL_PAUSE_S = 0.1, 1.0
_LOADING_PAUSE_S = 0.5
_REPEATED = re.compile(r"(.{4,200}?)\1{15,}", re.DOTALL)
_RUN = re.compile(r"([^\x00-\x7f])\1{63,}")
"""The padding of an echo model's script. To look for more in each short request costs too much."""
_LONG_BODY, _PROBE_STEP = 4000, 256


class Response(NamedTuple):
    """`command` is the method and the path. `broke` says why the body is not whole.

    Of its `seconds`, `earlier_s` went by before the last try began.
    """

    command: list[str]
    chunks: list[Chunk]
    seconds: float = 0
    status: int | None = 200
    headers: Mapping[str, str] = {}
    broke: Break | None = None
    error: str = ""
    earlier_s: float = 0

    @property
    def body(self) -> bytes:
        return b"".join(chunk.content for chunk in self.chunks)

    @property
    def text(self) -> str:
        return self.body.decode(errors="replace")

    @property
    def last_try_s(self) -> float:
        return self.seconds - self.earlier_s

    @property
    def is_absent(self) -> bool:
        """The server has no such route."""
        return self.status in (404, 405, 501)

    @property
    def is_untrusted(self) -> bool:
        return self.error.startswith(_UNTRUSTED)

    @property
    def failed_in_tls(self) -> bool:
        return self.error.startswith((_UNTRUSTED, _NO_TLS))

    @property
    def is_cut_short(self) -> bool:
        return self.broke == "dropped" and bool(self.chunks)

    @property
    def redirect(self) -> str | None:
        """Without the query, which may hold a key."""
        if not (300 <= (self.status or 0) < 400 and (place := self.headers.get("location"))):
            return None
        return f"it redirects to {place.partition('?')[0]}, and no redirect is followed; name that address"

    @property
    def is_loading(self) -> bool:
        return self.status == 503 and "loading" in self.text.lower()

    def later_by(self, seconds: float) -> "Response":
        """With its times counted from an earlier try."""
        if not seconds:
            return self
        chunks = [chunk._replace(at_s=chunk.at_s + seconds) for chunk in self.chunks]
        return self._replace(
            chunks=chunks, seconds=self.seconds + seconds, earlier_s=self.earlier_s + seconds
        )

    @property
    def pause_s(self) -> float:
        """A server that is busy says so with 429, or with 503 and `Retry-After`."""
        asked = self.headers.get("retry-after")
        if self.status == 429 or (self.status == 503 and asked):
            return max(_asked_pause_s(asked or ""), _SHORTEST_PAUSE_S)
        return 0

    @property
    def broken(self) -> Observation | None:
        """Set unless the status was a success, and the body came whole or was left on purpose."""
        fields: dict[str, Any]
        match self.broke:
            case "hung" | "flooded":
                fields = {"exceeded": "time" if self.broke == "hung" else "output"}
            case "dropped" | "unreachable":
                fields = {"fault": "stream_truncated" if self.is_cut_short else f"unreachable: {self.error}"}
            case "left" | None:
                if 200 <= (self.status or 0) < 300:
                    return None
                fault = (
                    f"http_{self.status}: {self.redirect or error_message(loaded(self.text) or self.text)}"
                )
                fields = {"status": 0, "fault": fault}
                if self.pause_s or self.status in ABOUT_THE_CLIENT:
                    fields["refused"] = f"the server turned us away ({fault})"
        return Observation(command=self.command, stdout=self.text or None, **fields)

    def stored(self, call: Call, sent: str | None, answered_before: int) -> Exchange:
        text = self.redirect or self.text
        return Exchange(
            call=call.digest(),
            is_busy=self.status == 503 and bool(self.pause_s),
            path=call.path,
            sent=None if sent is None else compact(sent),
            status=self.status,
            content_type=self.headers.get("content-type"),
            body=text,
            invalid_utf8=self.broke is None and self.text.encode() != self.body,
            broke=self.broke,
            seconds=round(self.seconds, 4),
            answered_before=answered_before,
        )


def _asked_pause_s(retry_after: str) -> float:
    """The header holds seconds or a date. A date with no zone is in GMT."""
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", retry_after):
        return float(retry_after)
    try:
        date = parsedate_to_datetime(retry_after)
    except (ValueError, OverflowError):
        return _USUAL_PAUSE_S
    return date.replace(tzinfo=date.tzinfo or UTC).timestamp() - time.time()


def _repeats(text: str) -> Iterator[re.Match[str]]:
    """Each place that the pattern tries costs 200 comparisons, so it searches only where a probe hits."""
    start = 0
    for at in range(0, len(text), _PROBE_STEP):
        if at >= start and _REPEATED.match(text, at):
            run = _REPEATED.search(text, max(start, at - _PROBE_STEP))
            assert run
            start = run.end()
            yield run


def compact(text: str) -> list[str | Repeat]:
    """A prompt that must overflow the context can be megabytes of one sentence."""
    parts: list[str | Repeat] = []
    start = 0
    for run in _repeats(text) if len(text) > _LONG_BODY else _RUN.finditer(text):
        parts += [text[start : run.start()], Repeat(text=run[1], times=len(run[0]) // len(run[1]))]
        start = run.end()
    return [*parts, text[start:]]


class Endpoint:
    """No proxy is used for a `local` server. No redirect is followed, so a key goes nowhere else.

    The query of `url` follows each route.
    """

    def __init__(
        self,
        url: str,
        *,
        local: bool,
        key: str | None = None,
        patience: Patience | None = None,
        access: Access | None = None,
    ) -> None:
        from crux_contracts.engines.http_client import HttpClient

        url, _, self._query = url.partition("?")
        self.access = access or Access()
        self.answered = 0
        self.is_base = False
        """Its URL takes the place of `/v1` in a path."""
        self._key = key
        self._may_be_loading = True
        self.start: str | None = None
        """Tells one start of a server of ours from the next."""
        self.is_broken_down = False
        """Its errors would be blamed on later cells, unless it is started again."""
        self.idleness: Idleness | None = None
        """Of a server of ours with the echo model."""
        self.memos: dict[str, dict[str, Any]] = {}
        self.patience = patience or Patience()
        self._client = HttpClient(url, self.access, local=local)

    def exchange(
        self,
        path: str,
        body: Mapping[str, Any] | str | Iterable[bytes] | None,
        timeout_s: float,
        limit: int = MAX_ENGINE_OUTPUT_BYTES,
        leave_after: int | None = None,
    ) -> Response:
        """A GET where there is no body. An exception's text is left out, as it can hold the URL or a key.

        With `leave_after`, the connection is closed once that many pieces of an unfinished reply have come.
        Raises `Unavailable` at a limit of a gentle run.
        """
        content = json.dumps(self.access.with_extra(body)) if isinstance(body, Mapping) else body
        send = partial(self._send, path, content, timeout_s, limit, leave_after)
        if throttle := self.access.throttle:
            return throttle.send(content if isinstance(content, str) else None, send)
        return send()

    def _send(
        self,
        path: str,
        content: str | Iterable[bytes] | None,
        timeout_s: float,
        limit: int,
        leave_after: int | None,
    ) -> Response:
        import httpcore

        from crux_contracts.engines.deadline import Deadline
        from crux_contracts.engines.http_client import FAULTS

        method = "GET" if content is None else "POST"
        headers = {"Content-Type": "application/json"} if isinstance(content, str) else {}
        headers |= {"Authorization": f"Bearer {self._key}"} if self._key else {}
        headers |= {**_api_headers(path, self._key), **self.access.headers}
        target = path_as_sent(path, is_base=self.is_base, query=self._query)
        body = content.encode() if isinstance(content, str) else content
        got, started = Response([method, path], [], status=None), time.monotonic()
        broke: Break | None
        error = ""
        try:
            with self._client.send(target, headers, body, Deadline(timeout_s, self.idleness)) as answer:
                got = Response(got.command, [], status=answer.status, headers=answer.headers)
                broke = _read(answer.pieces, got, started, limit, leave_after)
        except httpcore.TimeoutException:
            broke = "hung"
        except FAULTS as fault:
            broke = "unreachable" if isinstance(fault, httpcore.ConnectError) else "dropped"
            error = _told(fault)
        got = got._replace(seconds=time.monotonic() - started, broke=broke, error=error)
        self.answered += method == "POST" and got.status == 200 and got.broke is None
        return got

    def patiently(
        self,
        path: str,
        body: Mapping[str, Any] | str | None,
        timeout_s: float,
        leave_after: int | None = None,
        each_try_s: float = math.inf,
    ) -> Response:
        """Tried again while the server is busy, or still loads its model. Every try counts in its time."""
        started, waited, retries_left = time.monotonic(), 0.0, _RETRIES
        while True:
            wait_s = min(each_try_s, timeout_s - waited)
            response = self.exchange(path, body, wait_s, leave_after=leave_after).later_by(waited)
            if response.is_loading and self._may_be_loading:
                pause_s = _LOADING_PAUSE_S
            else:
                pause_s, retries_left = response.pause_s if retries_left else 0, retries_left - 1
            if not pause_s or response.seconds + pause_s + _LOADING_PAUSE_S >= timeout_s:
                self._may_be_loading &= not (self.answered or response.is_loading)
                return response
            time.sleep(pause_s)
            waited = time.monotonic() - started

    def call(
        self,
        path: str,
        body: Mapping[str, Any] | Iterable[bytes] | None,
        timeout_s: float,
        limit: int = MAX_ENGINE_OUTPUT_BYTES,
    ) -> Any:
        """The JSON of the response, or None. Raises `Failed`."""
        is_plain = body is None and limit == MAX_ENGINE_OUTPUT_BYTES
        exchange = (
            self.patiently(path, None, timeout_s) if is_plain else self.exchange(path, body, timeout_s, limit)
        )
        if exchange.broken:
            raise Failed(exchange.broken)
        return loaded(exchange.body)

    def peek(self, path: str) -> Any:
        """The JSON of a GET that may well not be served."""
        exchange = self.exchange(path, None, 10)
        return None if exchange.broken else loaded(exchange.body)

    def generate(self, job: Job, route: str, body: Mapping[str, Any]) -> Observation:
        """One reply over one route."""
        exchange = self.patiently(route, body, job.remaining_s)
        sent = compact(json.dumps(self.access.with_extra(body), ensure_ascii=False))
        if exchange.broken and not exchange.is_cut_short:
            return exchange.broken.but(sent=sent)
        seen = read_reply(job, route, job.request.stream, exchange.chunks).but(
            command=["POST", route], sent=sent
        )
        return seen.but(fault=seen.fault or "stream_truncated") if exchange.broken else seen


def _told(fault: Exception) -> str:
    """Its kind, or OpenSSL's reason if it has one."""
    cause = fault.__cause__
    if isinstance(cause, ssl.SSLCertVerificationError):
        return f"{_UNTRUSTED} ({cause.verify_message})"
    reason = isinstance(cause, ssl.SSLError) and getattr(cause, "reason", None)
    return f"{_NO_TLS} ({reason})" if reason else type(fault).__name__


def _api_headers(path: str, key: str | None) -> dict[str, str]:
    """What the API at this path needs besides `Authorization`."""
    if (api := api_at(path)) is None:
        return {}
    return {**api.headers, **({api.key_header: key} if api.key_header and key else {})}


def _read(
    pieces: Iterable[bytes], into: Response, started: float, limit: int, leave_after: int | None
) -> Break | None:
    size, lines_due = 0, leave_after or 0
    for piece in pieces:
        into.chunks.append(Chunk(time.monotonic() - started, piece[: limit - size]))
        size += len(piece)
        if size > limit:
            return "flooded"
        # Each piece of text takes a line, so the body need not be decoded again until that many have come.
        lines_due -= piece.count(b"\n")
        if leave_after and lines_due <= 0 and into.status == 200:
            count, has_ended = _progress(into)
            if count >= leave_after and not has_ended:
                return "left"
            lines_due = leave_after - count
    return None


def _progress(stream: Response) -> tuple[int, bool]:
    """How many pieces of text have come, and whether the end has. On a plug-in's route, each event counts."""
    if (api := api_at(stream.command[1])) is None:
        return stream.body.count(b"data:"), DONE.encode() in stream.body
    content = api.decode(stream.chunks, is_stream=True)
    return len(content.arrivals), content.ended


def needed(value: T | None) -> T:
    """A value that a response had to hold."""
    if value is None:
        raise Failed(Observation(status=0, fault="unparseable"))
    return value
