"""Talk to a server over HTTP, within a cell's limits on time and output."""

import json
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

from crux_contracts.engines.job import Job, amended
from crux_contracts.engines.protocol import History, Setup, Unavailable
from crux_contracts.engines.replies import (
    CHAT,
    COMPLETIONS,
    OLLAMA_CHAT,
    ROUTES,
    Chunk,
    error_message,
    read_reply,
)
from crux_contracts.engines.values import loaded
from crux_contracts.limits import MAX_ENGINE_OUTPUT_BYTES
from crux_contracts.model.config import Comparator
from crux_contracts.model.observation import Observation

Render = Callable[[History], str]
T = TypeVar("T")


class Failed(Exception):
    """A step on the way to an answer broke. That is a fact about the engine, not a refusal."""

    def __init__(self, seen: Observation) -> None:
        super().__init__(
            seen.fault or f"status {seen.status}" if not seen.exceeded else f"{seen.exceeded} limit"
        )
        self.seen = seen


class Exchange(NamedTuple):
    """`broken` is set unless the status was a success and the whole body came."""

    chunks: list[Chunk]
    broken: Observation | None

    @property
    def body(self) -> bytes:
        return b"".join(chunk.content for chunk in self.chunks)


class Endpoint:
    """No proxy is used for a `local` server. No redirect is followed, so a key goes nowhere else."""

    def __init__(self, url: str, *, local: bool, key: str | None = None) -> None:
        import httpx

        self._client = httpx.Client(
            base_url=url,
            headers={"Accept-Encoding": "identity"} | ({"Authorization": f"Bearer {key}"} if key else {}),
            trust_env=not local,
            verify=not (local and url.startswith("http:")),  # loading the certificates is slow
            limits=httpx.Limits(max_keepalive_connections=0),
        )

    def close(self) -> None:
        self._client.close()

    def exchange(
        self,
        path: str,
        body: Mapping[str, Any] | Iterable[bytes] | None,
        timeout_s: float,
        limit: int = MAX_ENGINE_OUTPUT_BYTES,
        hang_up: Callable[[bytes], bool] | None = None,
    ) -> Exchange:
        """A GET where there is no body. An exception's text is left out, as it can hold the URL or a key.

        The connection is closed as soon as `hang_up` holds of what has come.
        """
        import httpx

        chunks: list[Chunk] = []
        started, size = time.monotonic(), 0

        def broken(**fields: Any) -> Exchange:
            received = Exchange(chunks, None).body.decode(errors="replace")
            return Exchange(chunks, Observation(command=[method, path], stdout=received or None, **fields))

        method = "GET" if body is None else "POST"
        content = json.dumps(body).encode() if isinstance(body, Mapping) else body
        headers = {"Content-Type": "application/json"} if isinstance(body, Mapping) else {}
        try:
            with self._client.stream(
                method, path, content=content, headers=headers, timeout=max(timeout_s, 0.001)
            ) as response:
                for piece in response.iter_bytes():
                    chunks.append(Chunk(time.monotonic() - started, piece[: limit - size]))
                    size += len(piece)
                    if size > limit or chunks[-1].at_s > timeout_s:
                        return broken(exceeded="output" if size > limit else "time")
                    if hang_up and hang_up(Exchange(chunks, None).body):
                        break
        except httpx.TimeoutException:
            return broken(exceeded="time")
        except httpx.HTTPError as error:
            return broken(fault="stream_truncated" if chunks else f"unreachable: {type(error).__name__}")
        if response.is_success:
            return Exchange(chunks, None)
        said = Exchange(chunks, None).body.decode(errors="replace")
        return broken(status=0, fault=f"http_{response.status_code}: {error_message(loaded(said) or said)}")

    def call(
        self,
        path: str,
        body: Mapping[str, Any] | Iterable[bytes] | None,
        timeout_s: float,
        limit: int = MAX_ENGINE_OUTPUT_BYTES,
    ) -> Any:
        """The JSON of the response, or None. Raises `Failed`."""
        exchange = self.exchange(path, body, timeout_s, limit)
        if exchange.broken:
            raise Failed(exchange.broken)
        return loaded(exchange.body)

    def peek(self, path: str) -> Any:
        """The JSON of a GET that may well not be served."""
        exchange = self.exchange(path, None, 10)
        return None if exchange.broken else loaded(exchange.body)

    def generate(self, job: Job, route: str, body: Mapping[str, Any]) -> Observation:
        """One reply over one route."""
        exchange = self.exchange(route, body, job.remaining_s)
        if exchange.broken and exchange.broken.fault != "stream_truncated":
            return exchange.broken
        seen = amended(read_reply(job, route, job.request.stream, exchange.chunks), command=["POST", route])
        return amended(seen, fault=seen.fault or "stream_truncated") if exchange.broken else seen


def needed(value: T | None) -> T:
    """A value that a response had to hold."""
    if value is None:
        raise Failed(Observation(status=0, fault="unparseable"))
    return value


def route_of(job: Job, setup: Setup, served: Iterable[str] = ROUTES) -> str:
    """A comparator that lacks a route stands in with its chat route. The subject may not."""
    route = job.request.route or CHAT
    if route not in ROUTES:
        raise Unavailable(f"{route} is none of the routes {', '.join(ROUTES)}")
    return CHAT if isinstance(setup.settings, Comparator) and route not in served else route


def thinking_switch(job: Job) -> dict[str, Any]:
    return {} if job.thinks is None else {"chat_template_kwargs": {"enable_thinking": job.thinks}}


def sampling_options(job: Job) -> dict[str, Any]:
    """Always the temperature, as ollama samples without it. `top_k` only if set, as some refuse it."""
    return job.request.sampling.model_dump(exclude_none=True)


def request_body(job: Job, route: str, model: str, history: History, render: Render) -> dict[str, Any]:
    return {"model": model, "stream": job.request.stream} | _body(job, route, history, render)


def _body(job: Job, route: str, history: History, render: Render) -> dict[str, Any]:
    if route in (CHAT, COMPLETIONS):
        # Not `max_completion_tokens`, which ollama ignores.
        body = sampling_options(job) | {"max_tokens": job.budget}
        body |= {"stream_options": {"include_usage": True}} if job.request.stream else {}
        if route == CHAT:
            return body | {"messages": history} | thinking_switch(job)
        return body | {"prompt": render(history)}
    body = {"options": sampling_options(job) | {"num_predict": job.budget, "num_ctx": job.context}}
    body |= {} if job.thinks is None else {"think": job.thinks}
    if route == OLLAMA_CHAT:
        return body | {"messages": history}
    if len(history) == 1:
        return body | {"prompt": history[0]["content"]}
    return body | {"prompt": render(history), "raw": True}
