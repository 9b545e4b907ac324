"""`python -I mock_hub.py SCRATCH COMMAND...` runs a command beside a hub on loopback, with one model on it.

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
SERVED = "served"
"""The file that it leaves in its folder once it has sent the model."""

_COMMIT = "c" * 40
_SIOCSIFFLAGS, _UP_AND_LOOPBACK = 0x8914, 0x49


class _Hub(BaseHTTPRequestHandler):
    folder: Path

    def do_GET(self) -> None:
        path, content = urlsplit(self.path).path, (self.folder / NAME).read_bytes()
        digest = hashlib.sha256(content).hexdigest()
        if path in (f"/{REPO}/resolve/{revision}/{NAME}" for revision in ("main", _COMMIT)):
            if self.command == "GET":
                (self.folder / SERVED).touch()
            return self._send(200, content, {"ETag": f'"{digest}"', "X-Repo-Commit": _COMMIT})
        listing = _listing(path.removeprefix(f"/api/models/{REPO}"), len(content), digest)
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


def _listing(route: str, size: int, digest: str) -> object:
    lfs = {"oid": digest, "sha256": digest, "size": size, "pointerSize": 131}
    if route == "" or route.startswith("/revision/"):
        return {"id": REPO, "sha": _COMMIT, "siblings": [{"rfilename": NAME, "size": size, "lfs": lfs}]}
    if route.startswith("/tree/"):
        return [{"type": "file", "path": NAME, "size": size, "oid": digest[:40], "lfs": lfs}]
    branch = {"name": "main", "ref": "refs/heads/main", "targetCommit": _COMMIT}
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
