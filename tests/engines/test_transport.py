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
from crux_contracts.model.observation import Exchange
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

    def cell():
        job = Job(Request(action="serve", lane="cpu"), Bench("lab", Path(), 30))
        return LiveServer(endpoint, job, CHAT, "m", str, {})

    with server_double({CHAT: answer, MESSAGES: answer}) as server:
        endpoint = Endpoint(server.url, local=True)
        endpoint.patience.note(0.01, 100)
        server.cell, server.hangs = cell, lambda _: False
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
