"""A test double: a program with a one-shot command, a chat and a server. It logs its arguments in `calls`.

The JSON file `mood` beside it changes what it does, and is no part of its build.
"""

import argparse
import json
import os
import sys
import time
from pathlib import Path

HERE = Path(sys.argv[0]).parent


def mood():
    return json.loads((HERE / "mood").read_text()) if (HERE / "mood").exists() else {}


def reply(system, turns):
    time.sleep(mood().get("sleep", 0))
    if "name" in turns[-1]:
        known = "" if mood().get("forgets") else " ".join([system or "", *turns[:-1]])
        return "Well.\nYou are Biscuit." if "Biscuit" in known else "I do not know."
    return mood().get("says") or ("Hello, Biscuit." if "Biscuit" in turns[-1] else "It is in Paris.")


def chat(given):
    turns = []
    print(f"loaded in {time.time()} s" if mood().get("timed") else "Welcome")
    while True:
        try:
            turns.append(input("you> " if sys.stdin.isatty() else ""))
        except EOFError:
            return print("Bye")
        print(reply(given.system, turns))


class Routes:
    def send(self, status, body, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body.encode())

    def do_GET(self):
        listed = {"data": [{"id": "a.gguf", "created": time.time(), "meta": mood().get("meta")}]}
        self.send(*((200, json.dumps(listed)) if self.path == "/v1/models" else (404, "{}")))

    def do_POST(self):
        asked, now = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), mood()
        if statuses := now.get("statuses"):
            (HERE / "mood").write_text(json.dumps(now | {"statuses": statuses[1:]}))
            return self.send(statuses[0], "{}", **({"Retry_After": "0"} if now.get("retry_after") else {}))
        text = reply(None, [one["content"] for one in asked["messages"]])
        text = now.get("streams", text) if asked["stream"] else text
        message = {"content": [{"type": "text", "text": text}] if now.get("parts") else text}
        choice = {"delta" if asked["stream"] else "message": message, "finish_reason": "stop"}
        tokens = now.get("streamed_tokens", 5) if asked["stream"] else 5
        body = json.dumps({"choices": [choice], "usage": {"prompt_tokens": 9, "completion_tokens": tokens}})
        return self.send(200, f"data: {body}\n\ndata: [DONE]\n\n" if asked["stream"] else body)


def serve(port):
    # This import is half of the time of a start, and most starts serve nothing.
    from http.server import BaseHTTPRequestHandler, HTTPServer

    class Handler(Routes, BaseHTTPRequestHandler):
        pass

    HTTPServer(("127.0.0.1", port), Handler).serve_forever()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--version", action="version", version="ours 1.0.0")
    verbs = parser.add_subparsers(dest="verb")
    for name in ("run", "chat", "serve"):
        verb = verbs.add_parser(name)
        verb.add_argument("model")
        for flag in {"run": ("prompt", "--system", "-n"), "chat": ("--system",), "serve": ("--port",)}[name]:
            verb.add_argument(flag)
    if sys.argv[1] == "--surface":
        from crux_contracts.argparse_surface import add_surface_option

        roles = {"model": "model", "prompt": "prompt", "system": "other", "n": "other", "port": "other"}
        add_surface_option(parser, version="1.0.0", roles=roles, generates=["chat", "serve"])
    given = parser.parse_args()
    with (HERE / "calls").open("a") as calls:
        print(json.dumps(sys.argv[1:]), file=calls)
    if given.verb == "run":
        sys.stdout.buffer.write(os.fsencode(reply(given.system, [given.prompt])))
    elif given.verb == "chat":
        chat(given)
    else:
        serve(int(given.port))


if __name__ == "__main__":
    main()
