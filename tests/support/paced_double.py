"""A test double of an engine whose speed, memory and answers a test chooses. It runs no model.

    paced_double.py BUILD.json serve PORT
    paced_double.py BUILD.json run PROMPT

BUILD.json holds what differs from `HEALTHY`. BUILD.mood, beside it, changes that without changing the build.
Each start, request and stop is added to the file `log` in that folder.
"""

import contextlib
import json
import os
import signal
import sys
import time
from pathlib import Path

HEALTHY = {
    "first_s": 0.02,
    "prompt_s": 0.0,  # for each character
    "token_s": 0.001,
    "late_s": 0.0,  # more for each token after the 40th
    "factors": [1],  # of all times, request by request
    "tokens": None,  # in place of the budget
    "replays": False,
    "replay_s": 0,  # for each token
    "refuses": None,  # a parameter
    "status": 200,
    "busy_every": 0,  # one request in this many gets a 429
    "ballast_mib": 0,
    "child_mib": 0,
    "leak_mib": 0,
    "step_mib": 0,  # taken once, at the 30th request
    "step_every": 0,  # or again and again
    "answers": {},  # by prompt: a text, a status, or "die"
}
BUILD = Path(sys.argv[1] if __name__ == "__main__" else "unused")
kept, served = [], []


def settings():
    files = (BUILD, BUILD.with_suffix(".mood"))
    return HEALTHY | {
        k: v for file in files if file.exists() for k, v in json.loads(file.read_text()).items()
    }


def log(event, **more):
    with BUILD.with_name("log").open("a") as stream:
        stream.write(json.dumps({"build": BUILD.stem, "event": event, **more}) + "\n")


def pieces(now, prompt, budget, number):
    """Each token, at its time."""
    factor, started = now["factors"][number % len(now["factors"])], time.monotonic()
    due = now["first_s"] + now["prompt_s"] * len(prompt)
    words = [now["answers"][prompt]] if prompt in now["answers"] else None
    for at, word in enumerate(words or [f"w{at} " for at in range(now["tokens"] or budget)]):
        time.sleep(max(started + factor * due - time.monotonic(), 0))
        yield word
        due += now["token_s"] + now["late_s"] * (at >= 40)


class Routes:
    disable_nagle_algorithm = True

    def do_GET(self):
        self.answer(200, {"data": [{"id": "a.gguf"}]})

    def do_POST(self):
        body, now = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), settings()
        prompt = body["messages"][-1]["content"]
        log("request", prompt=prompt, body=body)
        served.append(prompt)
        steps = len(served) % now["step_every"] == 0 if now["step_every"] else len(served) == 30
        kept.append(b"x" * int((now["leak_mib"] + now["step_mib"] * steps) * 2**20))
        if now["busy_every"] and len(served) % now["busy_every"] == 0:
            return self.answer(429, {"error": {"message": "busy"}})
        answer = now["answers"].get(prompt)
        if answer == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        status = 400 if now["refuses"] in body else answer if isinstance(answer, int) else now["status"]
        if status != 200:
            return self.answer(status, {"error": {"message": "no"}})
        words = pieces(now, prompt, body["max_tokens"], len(served))
        words = list(words) if now["replays"] or not body.get("stream") else words
        usage = {
            "prompt_tokens": len(prompt.split()),
            "completion_tokens": 1 if answer else now["tokens"] or body["max_tokens"],
        }
        if not body.get("stream"):
            choice = {"message": {"content": "".join(words)}, "finish_reason": "stop"}
            return self.answer(200, {"choices": [choice], "usage": usage})
        self.answer(200)
        events = ({"choices": [{"delta": {"content": word}}]} for word in words)
        lines = (f"data: {json.dumps(event)}\n\n".encode() for event in events)
        for line in [b"".join(lines)] if now["replays"] and not now["replay_s"] else lines:
            self.wfile.write(line)
            time.sleep(now["replay_s"])
        last = {"choices": [{"delta": {}, "finish_reason": "stop" if answer else "length"}], "usage": usage}
        return self.wfile.write(f"data: {json.dumps(last)}\n\ndata: [DONE]\n\n".encode())

    def answer(self, status, body=None):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode() if body else b"")

    def log_message(self, *_):
        pass


def main(verb, argument=None):
    now = settings()
    if verb == "--version":
        return print("paced 1.0.0")
    kept.append(b"x" * (now["ballast_mib"] << 20))
    if verb == "run":
        log("request", prompt=argument)
        if isinstance(now["answers"].get(argument), int):
            sys.exit(1)
        return print("".join(pieces(now, argument, 8, 0)))
    return serve(now, int(argument))


def serve(now, port):
    # These imports are half of the time of a start, and many starts serve nothing.
    import subprocess
    from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

    class Handler(Routes, BaseHTTPRequestHandler):
        pass

    if now["child_mib"]:
        holder = f"import sys; kept = b'x' * ({now['child_mib']} << 20); print(flush=True); sys.stdin.read()"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        kept.append(subprocess.Popen([sys.executable, "-c", holder], start_new_session=True, **pipes))
        kept[-1].stdout.readline()
    log("start")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    with contextlib.suppress(SystemExit):
        ThreadingHTTPServer(("127.0.0.1", port), Handler).serve_forever()
    log("stop")


if __name__ == "__main__":
    main(*sys.argv[2:])
