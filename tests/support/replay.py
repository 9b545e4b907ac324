"""A test double of llama-server that gives the replies which a real one gave.

`python -m tests.support.replay PORT` serves until it is stopped.
"""

import contextlib
import functools
import itertools
import json
import sys
import threading
from collections import defaultdict
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from crux_contracts.model.observation import Exchange
from tests.support.state_double import Engine, is_of_state

CAPTURED = Path(__file__).resolve().parents[1] / "checks/captured.json"
MODEL = "smollm2-135m-instruct-q8_0.gguf"
NOT_FOR_ITS_MODEL = ("thinking", "images")
"""These checks are N/A, since that model neither thinks nor sees."""
CHAT = "/v1/chat/completions"
_PLAIN = {"choices": [{"message": {"content": "Hello"}, "finish_reason": "length"}]}


@dataclass
class Answer:
    """What the double is about to send. A test's `fault` may change it, and a `status` of None drops it."""

    path: str
    asked: dict
    key: str | None
    status: int | None
    body: str
    content_type: str = "application/json"

    def refuse(self, status, message="no"):
        self.status, self.content_type = status, "application/json"
        self.body = json.dumps({"error": {"message": message}})


def captured():
    return [Exchange(call="", **one) for one in json.loads(CAPTURED.read_text())]


def _parsed(raw):
    with contextlib.suppress(ValueError):
        return json.loads(raw)
    return {}


def _key(path, raw):
    """The two names of the token limit mean the same."""
    asked = _parsed(raw.replace('"max_completion_tokens"', '"max_tokens"'))
    return path, json.dumps(asked | {"model": None}, sort_keys=True)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        raw = self.rfile.read(int(self.headers["Content-Length"] or 0)).decode()
        answer = Answer(self.path, _parsed(raw), self.headers["Authorization"], 200, json.dumps(_PLAIN))
        if replies := self.server.replies.get(_key(self.path, raw)):
            reply = next(replies)
            answer.status, answer.body, answer.content_type = reply.status, reply.body, reply.content_type
        elif self.path == CHAT and is_of_state(raw):
            answer.status, answer.body, answer.content_type = self.server.engine.answer(answer.asked)
        elif self.path == "/v1/models":
            answer.body = json.dumps({"data": [{"id": name} for name in self.server.models]})
        elif self.path != CHAT:
            answer.refuse(404)
        self.server.received.append(answer)
        self.server.fault(answer)
        if answer.status:
            with contextlib.suppress(OSError):
                self.send_response(answer.status)
                self.send_header("Content-Type", answer.content_type)
                self.end_headers()
                self.wfile.write(answer.body.encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 32


@functools.cache
def _by_request():
    found = defaultdict(list)
    for exchange in captured():
        found[_key(exchange.path, exchange.request_body or "")].append(exchange)
    return found


@contextlib.contextmanager
def replay_double(port=0):
    """A request that was made several times gets its replies in turn, and an unknown chat a plain one."""
    with _Server(("127.0.0.1", port), _Handler) as server:
        server.replies = {key: itertools.cycle(replies) for key, replies in _by_request().items()}
        server.models, server.received, server.fault = [MODEL], [], lambda _: None
        server.engine = Engine()  # The prompts of `state` are new in each run, so no capture has them.
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


if __name__ == "__main__":
    with replay_double(int(sys.argv[1])):
        threading.Event().wait()
