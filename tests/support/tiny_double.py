"""A test double of a server that runs tiny models. It runs none: a model file ends with a table of logits.

tiny_double.py BUILD.json MODEL PORT [--mmproj PROJECTOR]
"""

import json
import math
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

WORDS = [f" w{letter}" for letter in "abcdefghijklmnopqrst"]
OTHERS = ["<s>", "</s>", "?"]
MARK = b"\nLOGITS\n"
HEALTHY = {
    "prompt_off": [0, 0],  # from this many tokens on, the likeliest logit is this much too low
    "decode_off": 0,
    "one_off": [0, 0],  # the same, at this many tokens alone
    "form": "chat",  # or "legacy", or "none"
    "listed": 16,
    "extra_tokens": 0,
    "image_tokens": 16,
    "strays": False,  # takes the second likeliest token
    "loads": None,  # always this file
    "refuses": None,  # files whose path holds this
}


def top(row, off):
    best = max(range(len(row)), key=row.__getitem__)
    row = [value - off * (at == best) for at, value in enumerate(row)]
    total = math.log(sum(map(math.exp, row)))
    return sorted(
        zip([*WORDS, *OTHERS], [value - total for value in row], strict=True), key=lambda one: -one[1]
    )


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer({"data": [{"id": "model.gguf"}]})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        parts = body["messages"][0]["content"] if "messages" in body else [{"text": body["prompt"]}]
        length, tops = sum(len(one.get("text", "").split()) for one in parts), []
        images = sum("image_url" in one for one in parts)
        if images and not Path(sys.argv[-1]).name.startswith("mmproj-"):
            sys.exit("error: no projector")
        for at in range(length, length + body["max_tokens"]):
            off = BUILD["prompt_off"][1] * (at >= BUILD["prompt_off"][0]) + BUILD["decode_off"] * (
                at > length
            )
            off += BUILD["one_off"][1] * (at == BUILD["one_off"][0])
            tops.append(top(TABLE[at - 1], off)[: BUILD["listed"]])
        tokens = [one[BUILD["strays"]][0] for one in tops]
        listed = [[{"token": token, "logprob": value} for token, value in one] for one in tops]
        forms = {
            "chat": {
                "content": [{"token": a, "top_logprobs": b} for a, b in zip(tokens, listed, strict=True)]
            },
            "legacy": {"tokens": tokens, "top_logprobs": list(map(dict, tops))},
            "none": None,
        }
        choice = {"text": "".join(tokens), "logprobs": forms[BUILD["form"]]}
        choice |= {"message": {"content": choice["text"]}} if "messages" in body else {}
        count = length + BUILD["extra_tokens"] + images * BUILD["image_tokens"]
        self.answer({"choices": [choice], "usage": {"prompt_tokens": count}})

    def answer(self, body):
        content = json.dumps(body).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    BUILD = HEALTHY | json.loads(Path(sys.argv[1]).read_text())
    if BUILD["refuses"] and BUILD["refuses"] in sys.argv[2]:
        sys.exit("error: unknown model architecture")
    TABLE = json.loads(Path(BUILD["loads"] or sys.argv[2]).read_bytes().partition(MARK)[2])
    HTTPServer(("127.0.0.1", int(sys.argv[3])), Handler).serve_forever()
