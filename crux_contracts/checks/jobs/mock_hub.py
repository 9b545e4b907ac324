"""`python -I mock_hub.py SCRATCH COMMAND...` runs a command beside a hub on loopback, with two models on it.

It is a program of its own because it runs inside the command's network namespace. `{hub}/` in the command
stands for its address.
"""

import fcntl
import hashlib
import json
import os
import socket
import struct
import subprocess
import sys
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from urllib.parse import urlsplit

FOLDER = ".hub"
REPO, NAME = "crux-contracts/sample", "sample-F32.gguf"
MARK = "-v2"
OTHER_REPO, OTHER_NAME = f"{REPO}{MARK}", f"sample-F32{MARK}.gguf"
"""They start as the first model's do, so that a verb which matches names too loosely takes both."""
SERVED = "served"
"""The file that it leaves in its folder once it has sent a model."""

_COMMITS = {REPO: "c" * 40, OTHER_REPO: "d" * 40}
"""They differ, since the hub's client removes a model by its commit."""
_SIOCSIFFLAGS, _UP_AND_LOOPBACK = 0x8914, 0x49


class _Hub(BaseHTTPRequestHandler):
    folder: Path

    def do_GET(self) -> None:
        path = urlsplit(self.path).path
        repo, name = (OTHER_REPO, OTHER_NAME) if OTHER_REPO in path else (REPO, NAME)
        content = (self.folder / name).read_bytes()
        digest = hashlib.sha256(content).hexdigest()
        if path in (f"/{repo}/resolve/{revision}/{name}" for revision in ("main", _COMMITS[repo])):
            if self.command == "GET":
                (self.folder / SERVED).touch()
            return self._send(200, content, {"ETag": f'"{digest}"', "X-Repo-Commit": _COMMITS[repo]})
        listing = _listing(path.removeprefix(f"/api/models/{repo}"), repo, name, len(content), digest)
        if listing is None:
            return self._send(404, b"{}", {"X-Error-Code": "EntryNotFound"})
        return self._send(200, json.dumps(listing).encode(), {"Content-Type": "application/json"})

    do_HEAD = do_GET

    def log_message(self, *_: object) -> None:
        """Its output would be taken for the command's."""

    def _send(self, status: int, body: bytes, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in {**headers, "Content-Length": str(len(body))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")


def _listing(route: str, repo: str, name: str, size: int, digest: str) -> object:
    lfs = {"oid": digest, "sha256": digest, "size": size, "pointerSize": 131}
    if route == "" or route.startswith("/revision/"):
        return {
            "id": repo,
            "sha": _COMMITS[repo],
            "siblings": [{"rfilename": name, "size": size, "lfs": lfs}],
        }
    if route.startswith("/tree/"):
        return [{"type": "file", "path": name, "size": size, "oid": digest[:40], "lfs": lfs}]
    branch = {"name": "main", "ref": "refs/heads/main", "targetCommit": _COMMITS[repo]}
    return {"branches": [branch], "tags": [], "converts": []} if route == "/refs" else None


def _main(scratch: str, *command: str) -> int:
    # `unshare` leaves loopback down. Bubblewrap has brought it up, and no longer lets us.
    with suppress(OSError), socket.socket() as probe:
        fcntl.ioctl(probe, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _UP_AND_LOOPBACK))
    _Hub.folder = Path(scratch, FOLDER)
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Hub)
    Thread(target=server.serve_forever, daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}"
    env = os.environ | {"HF_ENDPOINT": address, "MODEL_ENDPOINT": address, "HF_HUB_OFFLINE": "0"}
    status = subprocess.call([word.replace("{hub}", address) for word in command], env=env)
    return 128 - status if status < 0 else status


if __name__ == "__main__":
    sys.exit(_main(*sys.argv[1:]))
