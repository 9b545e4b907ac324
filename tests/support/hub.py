"""A test double of the Hugging Face hub, on loopback. It answers HEAD requests for files."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer


class HubDouble(HTTPServer):
    """`repos` maps a name to its commit and its files' digests. `status` overrides every answer."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.repos = {}
        self.status = None
        self.url = f"http://127.0.0.1:{self.server_port}"


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        repo, _, rest = self.path[1:].partition("/resolve/")
        revision, _, file = rest.partition("/")
        commit, files = self.server.repos.get(repo, (None, {}))
        found = revision in ("main", commit) and file in files
        self.send_response(self.server.status or (200 if found else 404))
        if found and not self.server.status:
            self.send_header("X-Repo-Commit", commit)
            self.send_header("X-Linked-Etag", f'"{files[file]}"')
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def hub_double():
    with HubDouble() as hub:
        threading.Thread(target=hub.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
        try:
            yield hub
        finally:
            hub.shutdown()
