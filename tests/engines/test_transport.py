"""What is sent to a server and how long it is waited for, on every API. The servers are test doubles."""

import contextlib
import itertools
import json
import socket
import threading
import time
from email.utils import formatdate
from pathlib import Path

import pytest

from crux_contracts.apis.registry import api_named
from crux_contracts.engines import patience
from crux_contracts.engines.endpoint import Endpoint, Response
from crux_contracts.engines.job import Job
from crux_contracts.engines.protocol import Bench, Unavailable
from crux_contracts.engines.routes import CHAT, OLLAMA_CHAT
from crux_contracts.engines.serving import LiveServer
from crux_contracts.model.check import Call
from crux_contracts.model.observation import Exchange, Observation
from crux_contracts.model.request import Request
from crux_contracts.report.exchange import curl
from crux_contracts.system.threads import in_threads
from tests.support.engine_doubles import completion, delta, events, server_double

MESSAGES, RESPONSES = api_named("messages").path, api_named("responses").path
KEY = "sk-not-a-real-key"
WAIT_S = 0.5
REPLY = completion("It is a fine day.")


@contextlib.contextmanager
def socket_double(pieces):
    """Gives one client these bytes, with a pause after each. Yields its URL and what it was sent."""
    received = []

    def serve():
        with contextlib.suppress(OSError), listener.accept()[0] as client:
            received.append(client.recv(65536).decode().lower())
            for piece in pieces:
                client.sendall(piece)
                time.sleep(0.05)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}", received


@pytest.mark.parametrize(
    ("start", "drip"),
    [
        (b"", b"HTTP/1.1 102 Processing\r\n\r\n"),
        (b"HTTP/1.1 200 OK\r\nX-Slow: ", b"a"),
        (b"HTTP/1.1 200 OK\r\n\r\n", b" "),
        (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1;", b"a"),
    ],
)
def test_the_deadline_holds_while_a_server_drips(start, drip):
    with socket_double([start, *[drip] * 200]) as (url, _):
        response = Endpoint(url, local=True).exchange(CHAT, {}, WAIT_S)
    assert (response.broke, response.seconds < 5) == ("hung", True)


@pytest.mark.parametrize("path", [MESSAGES, CHAT])
def test_an_api_gets_its_own_headers_and_so_does_curl(path):
    with socket_double([b"HTTP/1.1 204 No Content\r\n\r\n"]) as (url, received):
        Endpoint(url, local=True, key=KEY).exchange(path, {}, 30)
    line = curl(Exchange(call="", path=path, sent=["{}"]), url, "OUR_KEY")
    own = ["x-api-key: {}", "anthropic-version: 2023-06-01"]
    assert f"authorization: bearer {KEY}" in received[0]
    assert [one.format(KEY) in received[0] for one in own] == [path == MESSAGES] * 2
    assert [one.format("$OUR_KEY") in line for one in own] == [path == MESSAGES] * 2


def test_curl_goes_where_the_request_went():
    lines = [
        curl(Exchange(call="", path=path), "http://h/v3", None, is_base=True) for path in (CHAT, "/props")
    ]
    assert lines == ["curl -sS http://h/v3/chat/completions", "curl -sS http://h/v3/props"]


def line(text, done):
    return json.dumps({"message": {"content": text}, "done": done}).encode() + b"\n"


# The events with no text that open a stream, a piece of text, and the end.
STREAMS = {
    CHAT: (
        events(*[delta(role="assistant")] * 3),
        events(delta("a")),
        events(delta(finish="stop"), "[DONE]"),
    ),
    OLLAMA_CHAT: (line("", False) * 3, line("a", False), line("", True)),
    MESSAGES: (
        events({"type": "message_start"}, {"type": "ping"}, {"type": "ping"}),
        events({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": "a"}}),
        events({"type": "message_stop"}),
    ),
    RESPONSES: (
        events({"type": "response.created"}, *[{"type": "response.in_progress"}] * 2),
        events({"type": "response.output_text.delta", "delta": "a"}),
        events({"type": "response.completed", "response": {"status": "completed"}}),
    ),
}


@pytest.mark.parametrize("path", STREAMS)
def test_a_stream_is_left_after_its_pieces_of_text_unless_it_has_ended(path):
    start, text, end = STREAMS[path]

    def taken(*pieces):
        with server_double({path: (200, (time.sleep(0.03) or piece for piece in pieces))}) as server:
            return Endpoint(server.url, local=True).exchange(path, {}, 30, leave_after=3)

    left = taken(start, *[text] * 200)
    assert (left.broke, 3 <= left.body.count(text) < 200) == ("left", True)
    assert [taken(start, text, text, end).broke, taken(start, text * 5 + end).broke] == [None, None]


@pytest.mark.parametrize(("asked", "pause_s"), [("45", 45), ("1.5", 1.5), ("0", 0.1), ("soon", 1), (None, 1)])
def test_the_pause_is_the_one_asked_for(asked, pause_s):
    assert Response([], [], status=429, headers={"retry-after": asked} if asked else {}).pause_s == pause_s


def test_the_pause_may_be_a_date():
    headers = {"retry-after": formatdate(time.time() + 90, usegmt=True)}
    assert 80 < Response([], [], status=503, headers=headers).pause_s <= 90


@pytest.fixture
def served(monkeypatch):
    """A server that has shown its speed. It holds each request for which `hangs` is true."""
    for name, value in {"_SHORTEST_S": WAIT_S, "_SHORTEST_PROBE_S": WAIT_S, "_SLACK": 0}.items():
        monkeypatch.setattr(patience, name, value)
    over = threading.Event()

    def answer(body):
        if server.hangs(body):
            over.wait(60)
        return 200, itertools.repeat(events(delta("a"))) if body.get("stream") else REPLY

    def cell(echo=None):
        job = Job(Request(action="serve", lane="cpu"), Bench("lab", Path(), 30, echo=echo))
        return LiveServer(endpoint, job, CHAT, "m", str, {})

    with server_double({CHAT: answer, MESSAGES: answer}) as server:
        endpoint = Endpoint(server.url, local=True)
        endpoint.patience.note(0.01, 100)
        server.cell, server.endpoint, server.hangs = cell, endpoint, lambda _: False
        yield server
        over.set()


SLOW = Call(CHAT, {"logprobs": True})


def hanging(times):
    count = itertools.count()
    return lambda body: "logprobs" in body and next(count) < times


def test_a_request_that_hangs_once_is_sent_again_and_both_tries_count(served):
    served.hangs = hanging(1)
    [exchange] = served.cell().send([SLOW])
    assert (exchange.status, exchange.broke, exchange.seconds > WAIT_S) == (200, None, True)


def test_a_request_that_hangs_twice_has_hung(served):
    served.hangs = hanging(2)
    assert served.cell().send([SLOW])[0].broke == "hung"


def test_a_kind_of_request_gets_one_second_try_in_all_cells(served):
    breaks = []
    for _ in range(2):
        served.hangs = hanging(1)
        breaks.append(served.cell().send([SLOW])[0].broke)
    assert breaks == [None, "hung"]


@pytest.mark.parametrize(("hangs", "is_short"), [(1, False), (2, True)])
def test_a_server_that_was_only_slow_gets_no_short_wait_again(served, monkeypatch, hangs, is_short):
    monkeypatch.setattr(patience, "_SHORTEST_ON_ECHO_S", 0)
    times, size = served.endpoint.patience.on_echo, patience.Size(9, 9)
    for _ in range(2):
        times.note(SLOW, size, 0)
    served.hangs = hanging(hangs)
    served.cell().send([SLOW])
    assert (times.wait_s(size, SLOW, may_be_short=True) < WAIT_S) == is_short


def test_a_cell_gets_one_second_try(served):
    cell, breaks = served.cell(), []
    for _ in range(2):
        served.hangs = hanging(1)
        breaks.append(cell.send([SLOW])[0].broke)
    assert breaks == [None, "hung"]


@pytest.mark.parametrize("before", [[Call(CHAT, {"stream": True}, leave_after=3)], [Call(CHAT, {})] * 2])
def test_no_hang_is_forgiven_after_a_client_left_or_after_load(served, before):
    served.hangs, cell = hanging(1), served.cell()
    cell.send(before)
    assert cell.send([SLOW])[0].broke == "hung"


def test_no_hang_is_forgiven_among_requests_from_several_threads(served):
    served.hangs, cell = hanging(2), served.cell()
    assert in_threads(lambda call: cell.send([call])[0].broke, [SLOW] * 2) == ["hung"] * 2


def test_the_probe_uses_an_api_that_the_server_has(served):
    del served.routes[CHAT]
    served.hangs = lambda _: True
    assert served.cell().send([Call(MESSAGES, {})])[0].broke == "hung"
    with pytest.raises(Unavailable, match="stopped answering"):
        served.cell().send([Call(MESSAGES, {})])
    assert [path for path, *_ in served.received] == [MESSAGES] * 2


@pytest.mark.parametrize(("asked", "status", "requests"), [("1.2", 200, 2), ("45", 429, 1)])
def test_a_pause_may_outlast_the_wait_for_a_reply_but_not_the_cell(served, asked, status, requests):
    answers = iter([(429, {}, ("Retry-After", asked)), (200, REPLY)])
    served.routes[CHAT] = lambda _: next(answers)
    [exchange] = served.cell().send([SLOW])
    assert (exchange.status, len(served.received)) == (status, requests)
    assert status == 429 or exchange.seconds > 1.2


ECHO_MODEL_DOUBLE = object()
PLAIN = Call(CHAT, {"max_tokens": 4}, budget=4)


@pytest.fixture
def waits(served, monkeypatch):
    """The limit of each request, with the real constants. A request hangs at once if `hangs` is true."""
    monkeypatch.undo()
    limits, exchange = [], served.endpoint.exchange

    def noting(path, body, limit_s, **options):
        limits.append(limit_s)
        if served.hangs(json.loads(body)):
            return Response([], [], limit_s, None, broke="hung")
        return exchange(path, body, limit_s, **options)._replace(seconds=0.01)

    monkeypatch.setattr(served.endpoint, "exchange", noting)
    return limits


@pytest.mark.parametrize(("echo", "first_s"), [(ECHO_MODEL_DOUBLE, 5), (None, 20)])
def test_only_the_first_try_on_the_echo_model_gets_the_short_wait(served, waits, echo, first_s):
    for _ in range(2):
        served.cell(echo).send([PLAIN])
    served.hangs = lambda body: body["max_tokens"] == 4
    assert served.cell(echo).send([PLAIN])[0].broke == "hung"
    assert list(map(int, waits[2:])) == [first_s, 10, 20]


def test_the_short_wait_is_not_for_requests_at_once_nor_for_a_server_just_started(served, waits):
    for calls in ([PLAIN], [PLAIN], [PLAIN] * 2):
        served.cell(ECHO_MODEL_DOUBLE).send(calls)
    served.endpoint.answered = 0
    served.cell(ECHO_MODEL_DOUBLE).send([PLAIN])
    assert list(map(int, waits[2:])) == [20] * 3


ERRORS = {
    "500": (False, (500, {"error": "no slot"})),
    "in a stream": (True, (200, [events(delta("a"), {"error": {"message": "no slot"}})])),
    "400": (False, (400, {"error": "no such field"})),
}


def is_broken_down(served, error, failures, *, echo=None, first=(), probe=(200, REPLY)):
    """After a cell of the `first` calls, which succeed, and of that many errors."""
    is_streamed, failed = ERRORS[error]
    served.cell().send([PLAIN])
    answers = iter([*[(200, REPLY)] * len(first), *[failed] * failures, probe])
    served.routes[CHAT], cell = lambda _: next(answers), served.cell(echo)
    calls = [*first, *[Call(CHAT, {"stream": is_streamed})] * failures]
    cell.look_for_a_breakdown(Observation(exchanges=[cell.send([call])[0] for call in calls]))
    return served.endpoint.is_broken_down


@pytest.mark.parametrize(
    ("error", "failures", "echo", "start", "expected"),
    [
        ("500", 9, ECHO_MODEL_DOUBLE, "ours", True),
        ("in a stream", 9, ECHO_MODEL_DOUBLE, "ours", True),
        ("500", 8, ECHO_MODEL_DOUBLE, "ours", False),
        ("400", 9, ECHO_MODEL_DOUBLE, "ours", False),
        ("500", 9, None, "ours", False),
        ("500", 9, ECHO_MODEL_DOUBLE, None, False),
    ],
)
def test_many_errors_on_the_echo_model_break_a_server_of_ours_down(
    served, waits, error, failures, echo, start, expected
):
    served.endpoint.start = start
    assert is_broken_down(served, error, failures, echo=echo, first=[PLAIN]) == expected


@pytest.mark.parametrize("error", ["500", "in a stream"])
@pytest.mark.parametrize("status", [200, 500])
def test_after_nothing_but_errors_a_short_request_decides(served, waits, error, status):
    served.endpoint.start = "ours"
    assert is_broken_down(served, error, 1, probe=(status, REPLY)) == (status == 500)
