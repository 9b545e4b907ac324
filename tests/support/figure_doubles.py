"""Test doubles for parity and drift: an engine whose logits a test sets, and an `apr` that replays."""

import json
import math

import numpy as np

from crux_contracts.engines.protocol import AllLogits
from crux_contracts.model.observation import Observation
from crux_contracts.parity.drift import ScoredToken
from tests.support.engine_doubles import program_double
from tests.support.measuring import EngineDouble, Lab
from tests.support.parity import put, thresholds

PROMPT_TOKENS = 30
TOP = [math.log(0.5)] + [math.log(0.02)] * 15


class NumericDouble(EngineDouble):
    """`bend` is added to one logit at position 40, and `lean` to the logprob of each token of a reply."""

    def all_logits(self, request, bench, tokens):
        script = self._script()
        self._log("all_logits")
        if "crash" in script:
            return AllLogits(Observation(status=-11))
        ids = script.get("ids") or tokens or list(range(70))
        values = np.tile(np.arange(8.0), (len(ids), 1))
        values[40:41, 0] += float(script.get("bend", 0))
        return AllLogits(Observation(status=0, ids=ids), values)

    def score(self, request, bench, history, reply):
        lean = self._script().get("lean", 0)
        return PROMPT_TOKENS, [
            ScoredToken(token, dict(top), dict(top) | {token: dict(top)[token] + lean})
            for token, top in reply
        ]


class NumericLab(Lab):
    """`Lab` with one model and one prompt, whose engines also give logits."""

    def __init__(self, folder, monkeypatch, cli):
        super().__init__(folder, monkeypatch, cli)
        (self.folder / "site/double-0.dist-info/entry_points.txt").write_text(
            f"[crux_contracts.engines]\ndouble = {__name__}:NumericDouble\n"
        )
        (self.models / "b.gguf").unlink()
        del self.prompts[0]

    def limit(self, **blocks):
        put(self.root / "evidence/parity/thresholds.yaml", thresholds(**blocks))

    def run(self, *arguments):
        self.save()
        return super().run(*arguments)

    def explain(self, cell):
        """The verdict, and all its reasons as one text."""
        told = self.run("explain", cell).json
        return told["verdict"], "; ".join(told["reasons"])


def scored_completion(*, tokens=10, top=TOP, prompt_tokens=PROMPT_TOKENS, entries=None):
    """A chat completion of `tokens` letters, of which `entries` have logprobs."""
    listed = [{"token": chr(97 + at), "bytes": [97 + at], "logprob": value} for at, value in enumerate(top)]
    content = [listed[0] | {"top_logprobs": listed}] * (tokens if entries is None else entries)
    choice = {"message": {"content": "a" * tokens}, "finish_reason": "stop"}
    usage = {"prompt_tokens": prompt_tokens, "completion_tokens": tokens}
    return {"choices": [choice | ({"logprobs": {"content": content}} if content else {})], "usage": usage}


def apr_double(folder, record, *, status=0, stderr=""):
    """Answers `run` from a GPU, and prints `record` for `parity`."""
    (folder / "script.json").write_text(json.dumps([record, status, stderr]))
    return program_double(
        folder / "apr",
        f"""
        record, status, stderr = json.load(open({str(folder / "script.json")!r}))
        if "--version" in sys.argv:
            print("apr 1.0.0")
        elif "parity" in sys.argv:
            print(json.dumps(record, indent=2))
            print(stderr, file=sys.stderr)
            sys.exit(status)
        else:
            print(json.dumps({{"text": "Paris.", "tokens_generated": 2, "backend": {{"ran": "cuda"}}}}))
        """,
    )
