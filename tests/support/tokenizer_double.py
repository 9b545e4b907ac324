"""A test double of an engine: `python tokenizer_double.py CHECKPOINT PORT [WORD...]`.

It tokenizes with the library, and runs the checkpoint's embeddings and output layer, but not its attention:
it copies from a fixed number of places back. Each word plants one bug or quirk.
"""

import json
import re
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
from safetensors.numpy import load_file
from tokenizers import Tokenizer

FOLDER, PORT, *WORDS = sys.argv[1:]
TOKENIZER = Tokenizer.from_file(f"{FOLDER}/tokenizer.json")
WEIGHTS = load_file(f"{FOLDER}/model.safetensors")
WINDOW = 385


def encode(text, with_special=False):
    parts = re.split(r"(?<=\d\d)(?=\d)", text) if "cuts-digits" in WORDS else [text]
    ids = [one for part in parts for one in TOKENIZER.encode(part, add_special_tokens=False).ids]
    return TOKENIZER.encode("").ids * (with_special and "no-start" not in WORDS) + ids


def read_back(ids):
    hidden = np.zeros((len(ids), 64), "f4")
    hidden[:, :16], hidden[:, 32:48] = 1, WEIGHTS["model.embed_tokens.weight"][ids, 16:32]
    return TOKENIZER.decode((hidden @ WEIGHTS["lm_head.weight"].T).argmax(1).tolist())


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer(200, {"data": [{"id": FOLDER}]})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/tokenize":
            status = (
                404 if "no-route" in WORDS else 500 if "no-emoji" in WORDS and "🚢" in body["text"] else 200
            )
            return self.answer(status, {"tokens": encode(body["text"])})
        text = body.get("prompt") or body["messages"][-1]["content"] + "\nAssistant:" * ("no-route" in WORDS)
        ids = encode(text, with_special=True)
        said = "Hello." if "says-hello" in WORDS else read_back(ids[-WINDOW:][: body["max_tokens"]])
        choice = {"index": 0, "text": said, "message": {"role": "assistant", "content": said}}
        usage = {"prompt_tokens": len(ids), "completion_tokens": len(said)}
        return self.answer(200, {"choices": [choice | {"finish_reason": "length"}], "usage": usage})

    def answer(self, status, reply):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        pass


HTTPServer(("127.0.0.1", int(PORT)), Handler).serve_forever()
