"""A test double of an engine: `python echo_double.py MODEL.gguf PORT`. It serves the chat API.

It knows nothing of the product. It runs the file's weights with numpy, as any Llama, and parses the format of
the template `built-in/json`. `ECHO_FAULT` plants one bug. `ECHO_GRAMMAR` forbids tokens in a request
with tools: `end` takes no end token, which changes no reply, and `words` demands a call in whole words.
"""

import functools
import json
import os
import re
import signal
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import gguf
import jinja2
import numpy as np

FAULT, GRAMMAR = os.environ.get("ECHO_FAULT", ""), os.environ.get("ECHO_GRAMMAR", "")
SHOWN = [*range(33, 127), *range(161, 173), *range(174, 256)]
BYTE_OF = {chr(byte): byte for byte in SHOWN}
BYTE_OF |= {chr(256 + at): byte for at, byte in enumerate(one for one in range(256) if one not in SHOWN)}


class Llama:
    def __init__(self, path):
        reader = gguf.GGUFReader(path)
        self.meta = {name: field.contents() for name, field in reader.fields.items()}
        self.weights = {
            tensor.name.removesuffix(".weight"): np.array(tensor.data) for tensor in reader.tensors
        }
        names, self.kinds = self.meta["tokenizer.ggml.tokens"], self.meta["tokenizer.ggml.token_type"]
        self.tokens = [
            bytes(map(BYTE_OF.get, name)) if kind == 1 else name.encode()
            for name, kind in zip(names, self.kinds, strict=True)
        ]
        self.ids = {token: at for at, token in enumerate(self.tokens)}
        added = sorted((one for one, kind in zip(names, self.kinds, strict=True) if kind != 1), key=len)
        self.pieces = re.compile("|".join([*map(re.escape, reversed(added)), "[\u3400-\u4dbf]", "(.)"]), re.S)

    def encode(self, text):
        found = ((one[0].encode(), one[1]) for one in self.pieces.finditer(text))
        return [one for piece, is_plain in found for one in (piece if is_plain else [self.ids[piece]])]

    def logits(self, ids):
        """The MLP is left out, after a test has seen that its weights are zero."""
        return next(self._steps(ids, len(ids)))

    def _steps(self, ids, room):
        """The logits after `ids`, and then after each id that is sent. Keys and values are kept."""
        base = self.meta["llama.rope.freq_base"] * (1.01 if FAULT.startswith("rope") else 1)
        keys, values = np.empty((room, 32), complex), np.empty((room, len(self.weights["blk.0.attn_v"])))
        end = 0
        while True:
            start, end = end, end + len(ids)
            hidden = self.weights["token_embd"][ids]
            normed = self._norm(hidden, "blk.0.attn_norm")
            query, key, values[start:end] = (normed @ self.weights[f"blk.0.attn_{one}"].T for one in "qkv")
            turns = np.exp(1j * np.arange(start, end)[:, None] * base ** (-np.arange(32) / 32))
            query, keys[start:end] = (one.astype(np.float64).view(complex) * turns for one in (query, key))
            scores = (keys[:end] @ query[-1].conj()).real / 8
            attention = np.exp(scores - scores.max())
            mixed = attention / attention.sum() @ values[:end]
            last = hidden[-1] + self.weights["blk.0.attn_output"] @ mixed
            ids = [(yield self.weights["output"] @ self._norm(last, "output_norm"))]

    def _norm(self, values, name):
        return values / np.sqrt((values**2).mean(-1, keepdims=True) + 1e-6) * self.weights[name]

    def generate(self, ids, body):
        made, chance = [], np.random.default_rng(body.get("seed"))
        steps = self._steps(ids, len(ids) + body["max_tokens"])
        while len(made) < body["max_tokens"]:
            logits = steps.send(made[-1] if made else None)
            if FAULT.startswith("compact") and "response_format" in body:
                logits[[b" " in one for one in self.tokens]] = -np.inf
            if temperature := min(body.get("temperature", 1), 1 if FAULT == "temperature-capped" else 9):
                logits = logits / temperature + chance.gumbel(size=len(logits))
            made.append(int(logits.argmax()))
            if made[-1] == self.meta["tokenizer.ggml.eos_token_id"]:
                return made, "stop"
        return made, "length"


@functools.cache
def compiled(template):
    jinja = jinja2.Environment(trim_blocks=True, lstrip_blocks=True)
    jinja.filters["tojson"] = lambda value: json.dumps(value, ensure_ascii=False)
    return jinja.from_string(template)


def prompt_of(llama, body):
    for message in body["messages"]:
        if isinstance(parts := message.get("content"), list):
            message["content"] = "\n".join(one["text"] for one in parts[-(FAULT == "last-part-only") :])
        for call in message.get("tool_calls", []) if FAULT != "arguments-quoted" else ():
            call["function"]["arguments"] = json.loads(call["function"]["arguments"])
        if FAULT == "reasoning-dropped":
            message.pop("reasoning_content", None)
        if f"{message['role']}-as-user" == FAULT:
            message["role"] = "user"
        for call in message.get("tool_calls", []) if FAULT.endswith("call-renamed") else ():
            call["function"]["name"] = "tango"
    for tool in body.get("tools", []) if FAULT == "required-dropped" else ():
        del tool["function"]["parameters"]["required"]
    template = compiled(llama.meta["tokenizer.chat_template"])
    prompt = template.render(messages=body["messages"], tools=body.get("tools"), add_generation_prompt=True)
    return prompt + "<think>?" * (FAULT == "prompt-ends-otherwise")


def forbidden_in(tokens, body):
    """The places of those that the grammar does not allow."""
    if "tools" not in body or b"<tool_call>" not in b"".join(tokens):
        return []
    if GRAMMAR == "words":
        return [] if b"name" in tokens else [2]
    return [len(tokens) - 1] * (GRAMMAR == "end")


def message_of(text):
    thought = re.match(r"<think>(.*?)</think>", text, re.S)
    content, *calls = text[thought.end() if thought else 0 :].split("<tool_call>")
    message = {"role": "assistant", "content": content, "reasoning_content": thought and thought[1]}
    for at, call in enumerate(json.loads(one.rpartition("</tool_call>")[0]) for one in calls):
        arguments = json.dumps(call["arguments"])
        if FAULT in ("numbers-as-floats", "floats-then-dies-of-logprobs"):
            arguments = json.dumps(json.loads(arguments, parse_int=float))
        index = 0 if FAULT == "call-index-zero" else at
        function = {"name": call["name"], "arguments": arguments}
        message.setdefault("tool_calls", []).append(
            {"index": index, "id": f"call{at}", "type": "function", "function": function}
        )
    return message


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer(200, {"data": [{"id": sys.argv[1]}]})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path != "/v1/chat/completions":
            return self.answer(404, {})
        if FAULT == "refuses-tools" and "tools" in body and "-two-" in sys.argv[1]:
            return self.answer(400, {"error": "no parser"})
        if '"image_url"' in json.dumps(body["messages"]):
            return self.answer(400, {"error": "this model takes no images"})
        if FAULT == "fails-on-a-choice" and "tool_choice" in body:
            return self.answer(500, {"error": "no grammar"})
        prompt = prompt_of(self.server.llama, body)
        ids = self.server.llama.encode(prompt.replace("é", "ñ") if FAULT.startswith("accents") else prompt)
        body["max_tokens"] += {"limit-late": 1, "limit-early": -(body["max_tokens"] == 3)}.get(FAULT, 0)
        made, finish = self.server.llama.generate(ids, body)
        shown = (self.server.llama.tokens[one] for one in made if self.server.llama.kinds[one] != 3)
        text = b"".join(shown).decode(errors="replace")
        if FAULT in ("dies-of-two-calls", "renames-then-dies") and text.count("<tool_call>") > 1:
            os.abort()
        if FAULT == "dies-after-two-calls" and text.count("<tool_call>") > 1:
            self.server.is_doomed = True
        if FAULT == "floats-then-dies-of-logprobs" and body.get("logprobs"):
            os.abort()
        tokens = [self.server.llama.tokens[one] for one in made]
        forbidden = forbidden_in(tokens, body)
        message = message_of("Derailed." if forbidden and GRAMMAR == "words" else text)
        if "renames" in FAULT and body.get("stream") and "tool_calls" in message:
            message["tool_calls"][0]["function"]["name"] += "_"
        if FAULT == "bytes-lose-a-call" and b" n a m e " in b" ".join(tokens):
            message.pop("tool_calls", None)
        key, finish = (
            "delta" if body.get("stream") else "message",
            "tool_calls" if "tool_calls" in message else finish,
        )
        usage = {"prompt_tokens": len(ids), "completion_tokens": len(made), "total_tokens": len(ids + made)}
        usage |= {
            name: usage[name] + 2 * (FAULT == "counts-two-more") for name in ("prompt_tokens", "total_tokens")
        }
        reply = {"choices": [{"index": 0, key: message, "finish_reason": finish}], "usage": usage}
        if body.get("logprobs"):
            scores = [-64.0 * (at in forbidden) for at in range(len(made))]
            entries = [{"token": "?", "logprob": one, "top_logprobs": []} for one in scores]
            reply["choices"][0]["logprobs"] = {"content": entries}
        return self.answer(200, reply, "data: {}\n\ndata: [DONE]\n\n" if body.get("stream") else "{}")

    def answer(self, status, reply, frame="{}"):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(frame.format(json.dumps(reply)).encode())

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[2])), Handler)
    server.llama = Llama(sys.argv[1])
    if FAULT == "dies-after-two-calls":  # When it is stopped, so that no test depends on timing.
        signal.signal(signal.SIGTERM, lambda *_: os.abort() if hasattr(server, "is_doomed") else os._exit(0))
    server.serve_forever()
