"""A test double: `python meeting_double.py FOLDER MODEL.gguf PORT` is echo_double.py with a record in FOLDER.

Each start leaves `TEMPLATE.PID.start`, which holds its parent's id. A request with tools leaves
`TEMPLATE.asked`, and is answered only once every name that the file `wait` lists is in the folder.
"""

import io
import os
import runpy
import sys
import time
from http.server import BaseHTTPRequestHandler
from pathlib import Path

FOLDER = Path(sys.argv.pop(1))
TEMPLATE = Path(sys.argv[1]).name.split("-")[2]
parse_request = BaseHTTPRequestHandler.parse_request


def once_the_others_have_come(handler):
    if not parse_request(handler):
        return False
    body = handler.rfile.read(int(handler.headers.get("Content-Length", 0)))
    handler.rfile = io.BytesIO(body)
    if b'"tools"' in body:
        (FOLDER / f"{TEMPLATE}.asked").touch()
        while not all((FOLDER / name).exists() for name in (FOLDER / "wait").read_text().split()):
            time.sleep(0.01)
    return True


BaseHTTPRequestHandler.parse_request = once_the_others_have_come
(FOLDER / f"{TEMPLATE}.{os.getpid()}.start").write_text(str(os.getppid()))
runpy.run_path(str(Path(__file__).with_name("echo_double.py")), run_name="__main__")
