"""A test double of a server that embeds or reranks. It computes what our tiny encoders do, with a `fault`.

As a program it takes a model and a port, and the model's name says its task.
"""

import base64
import contextlib
import json
import math
import struct
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from crux_contracts.encoder.model import CONTEXT, IDS, SPECIAL, TOKENS, TinyEncoder
from crux_contracts.encoder.texts import ANSWER, COMPARED, QUERY

TASKS = {"/v1/embeddings": "embed", "/api/embed": "embed", "/v1/rerank": "rerank"}


class Refused(Exception):
    pass


class EncoderDouble:
    """Unless it `is_tiny`, it also knows the answer to our query, as a real model would."""

    def __init__(self, *tasks, fault=None, is_tiny=False, chat=500, says="it does not support chat"):
        self.tasks, self.fault, self.is_tiny, self.chat = tasks, fault, is_tiny, chat
        self.says = says
        self.url, self.is_crowded, self._last, self._count = "", False, "", 0

    def answer(self, path, body):
        """The status and the JSON."""
        if path == "/v1/models":
            return 200, {"data": [{"id": "double"}]}
        if path in ("/v1/chat/completions", "/v1/completions"):
            reply = {"choices": [{"index": 0, "message": {"content": "Hi"}, "finish_reason": "length"}]}
            return self.chat, reply if self.chat == 200 else {"error": self.says}
        if TASKS.get(path) not in self.tasks:
            return 404, {"error": "no such route"}
        if self.fault == "is-down":
            return 500, {"error": "its model did not load"}
        try:
            return 200, self._ranks(body) if TASKS[path] == "rerank" else self._vectors(path, body)
        except (Refused, TypeError, LookupError, AttributeError, ZeroDivisionError) as error:
            return 400, {"error": f"bad request: {error!r}"}

    def _values(self, task, texts, may_cut=False):
        """For each text, with the tokens of all."""
        model, fault = TinyEncoder(task), self.fault
        if (fault == "ascii-only" and not "".join(texts).isascii()) or (
            fault == "no-duplicates" and len(set(texts)) < len(texts)
        ):
            raise Refused
        kept = 128 if fault in ("cuts", "cuts-and-drifts") else CONTEXT - 2 if may_cut else None
        texts = [" ".join(one.split()[:kept]) for one in texts]
        if not texts or max(len(model.ids(one)) for one in texts) > CONTEXT:
            raise Refused
        tokens = sum(len(model.ids(one)) for one in texts)
        if fault == "first-for-all" or (fault == "crossed-when-crowded" and self.is_crowded):
            texts = texts[:1] * len(texts)
        if fault == "padded":
            texts = [one + " a" * (max(map(len, texts)) > 200 > len(one)) for one in texts]
        if fault == "wraps-at-32":
            texts = [texts[at % 32] for at in range(len(texts))]
        if fault == "keeps-the-start" and self._last.startswith(f"{texts[0]} "):
            texts = [self._last, *texts[1:]]
        self._last = texts[0]
        texts = [one.replace("é", "\U0001f41d") for one in texts] if fault == "keeps-accents" else texts
        texts = ["Snow"] * len(texts) if fault == "constant" else texts
        return [self._of(model, one) for one in texts], tokens + (fault == "miscounts")

    def _of(self, model, text):
        knows = not (self.is_tiny or self.fault == "knows-nothing")
        expected = model.expected(
            f"{ANSWER} what" if knows and text == QUERY else text,
            "cls" if self.fault == "other-pooling" else "mean",
        )
        values = {"lacks-a-layer": expected.control, "one-segment": expected.one_segment}.get(self.fault)
        bonus = 10 * (knows and model.task == "rerank" and text == ANSWER)
        self._count += 1
        bonus += 1e-5 * self._count * (self.fault == "cuts-and-drifts")
        return [one + bonus for one in values or expected.values]

    def _vectors(self, path, body):
        given, fault = body["input"], self.fault
        if isinstance(given, dict):
            raise Refused
        listed = [given] if isinstance(given, str) or isinstance(given[0], int) else given
        texts = [one if isinstance(one, str) else _text_of(one, fault) for one in listed]
        texts = list(dict.fromkeys(texts)) if fault == "drops-duplicates" else texts
        may_cut = fault == "cuts-at-the-context" or (
            path == "/api/embed" and body.get("truncate") is not False
        )
        if fault == "keeps-the-end":
            texts = [" ".join(one.split()[2 - CONTEXT :]) if may_cut else one for one in texts]
        vectors, tokens = self._values("embed", texts, may_cut)
        if size := fault != "ignores-options" and body.get("dimensions"):
            scale = (lambda _: 1) if fault == "short-vector-not-normalized" else lambda one: math.hypot(*one)
            vectors = [[value / scale(one[:size]) for value in one[:size]] for one in vectors]
        factor = {"not-normalized": 3, "nan": math.nan}.get(fault, 1)
        vectors = [[factor * value for value in one] for one in vectors]
        if path == "/api/embed":
            return {"model": "double", "embeddings": vectors, "prompt_eval_count": tokens}
        if body.get("encoding_format") == "base64" and fault != "ignores-options":
            kind = "e" if fault == "base64-of-halves" else "f"
            vectors = [base64.b64encode(struct.pack(f"<{len(one)}{kind}", *one)).decode() for one in vectors]
        data = [
            {"object": "embedding", "index": 0 if fault == "one-index" else at, "embedding": one}
            for at, one in enumerate(vectors)
        ]
        data = data[::-1] if fault == "unsorted" else data
        return {"object": "list", "model": "double", "data": data, "usage": _usage(tokens)}

    def _ranks(self, body):
        texts, fault = (
            [one["text"] if isinstance(one, dict) else one for one in body["documents"]],
            self.fault,
        )
        count = None if fault == "ignores-options" else body.get("top_n")
        scores, tokens = self._values("rerank", texts[:count] if fault == "cuts-before-sorting" else texts)
        is_ours = body["query"].strip() == QUERY or fault == "ignores-the-query"
        results = [
            {"index": at, "relevance_score": one if is_ours else -one} for at, (one,) in enumerate(scores)
        ]
        for one in results if fault == "sigmoid" else ():
            one["relevance_score"] = 1 / (1 + math.exp(-one["relevance_score"]))
        for one in results if fault == "cosine" and body["query"] == texts[0] else ():
            one["relevance_score"] = 1
        if fault != "unsorted":
            results.sort(key=lambda one: -one["relevance_score"])
        for at, one in enumerate(results):
            if body.get("return_documents") and fault != "ignores-options":
                one["document"] = {"text": texts[at if fault == "documents-unsorted" else one["index"]]}
            one["index"] = at if fault == "index-is-the-rank" else one["index"]
        return {"results": results[:count], "usage": _usage(tokens)}


def _text_of(ids, fault):
    tokens = [TOKENS[one] for one in ids[:: -1 if fault == "tokens-reversed" else 1]]
    words = (one for one in tokens if one not in SPECIAL.values() or IDS[one] == IDS[SPECIAL["unk"]])
    return " ".join(words).replace(" ##", "").replace(SPECIAL["unk"], "\U0001f41d")


def _usage(tokens):
    return {"prompt_tokens": tokens, "total_tokens": tokens}


def reference_of(task):
    """As `models reference` would write it for a double that `is_tiny`."""
    results = [TinyEncoder(task).expected(one).model_dump() for one in COMPARED]
    about = {"schema": "crux-encoder-reference/v1", "model": "double", "made_with": "a test double"}
    return about | {"task": task, "query": QUERY if task == "rerank" else None, "results": results}


def _server(double, port):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            try:
                status, reply = double.answer(self.path, json.loads(sent or "{}"))
            except ValueError:
                status, reply = 400, {"error": "it is not JSON"}
            self.send_response(status)
            self.send_header("Content-Length", str(len(body := json.dumps(reply).encode())))
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST

        def log_message(self, *_):
            pass

    return type("Server", (ThreadingHTTPServer,), {"request_queue_size": 32})(("127.0.0.1", port), Handler)


@contextlib.contextmanager
def encoder_double(*tasks, **options):
    double = EncoderDouble(*tasks, **options)
    with _server(double, 0) as server:
        double.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield double
        server.shutdown()


if __name__ == "__main__":
    task = "rerank" if "rerank" in sys.argv[1].rpartition("/")[2] else "embed"
    _server(EncoderDouble(task, is_tiny=True), int(sys.argv[2])).serve_forever()
