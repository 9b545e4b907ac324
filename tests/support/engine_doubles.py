"""Test doubles: an HTTP server that sends what a test scripts, and small programs."""

import contextlib
import json
import sys
import textwrap
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def program_double(path, source):
    """An executable Python script."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!{sys.executable} -S\nimport json, os, sys, time\n{textwrap.dedent(source)}")
    path.chmod(0o755)
    return path


def eventually(holds, within_s=30):
    deadline = time.monotonic() + within_s
    while not holds() and time.monotonic() < deadline:
        time.sleep(0.02)
    return bool(holds())


def events(*payloads):
    return b"".join(
        b"data: %s\n\n" % (each if isinstance(each, str) else json.dumps(each)).encode() for each in payloads
    )


def delta(text=None, finish=None, **more):
    return {"choices": [{"delta": {"content": text} | more, "finish_reason": finish}]}


def completion(text, finish="stop"):
    return {"choices": [{"message": {"content": text}, "finish_reason": finish}]}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._respond(None)

    def do_POST(self):
        self._respond(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))

    def _respond(self, body):
        self.server.received.append((self.path, body, self.headers.get("Authorization")))
        answer = self.server.routes.get(self.path, (404, {"error": "no such route"}))
        status, content, *headers = answer(body) if callable(answer) else answer
        self.send_response(status)
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        with contextlib.suppress(OSError):
            for piece in [json.dumps(content).encode()] if isinstance(content, dict) else content:
                self.wfile.write(piece)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def server_double(routes):
    """`routes` maps a path to (status, JSON or pieces of bytes, *headers), or to a function giving that."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
    server.routes, server.received = routes, []
    server.url = f"http://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()
