"""A test double of an `EchoClient` and its server, which only rolls the die. Its samplers are its own."""

import json

import numpy as np

from crux_contracts.apis.chat import written
from crux_contracts.apis.content import Choice, Content, Logprob
from crux_contracts.apis.registry import api_named
from crux_contracts.echo.vocabulary import DIE, ROLL, alias
from crux_contracts.judge.echo_client import Line
from crux_contracts.judge.http_reply import Reply
from crux_contracts.model.echo import Said
from crux_contracts.model.observation import Exchange

FACES = list(DIE)
ORDERS = (
    ("top_k", "top_p", "min_p", "temperature"),
    ("temperature", "top_k", "top_p", "min_p"),
    ("temperature", "min_p", "top_k", "top_p"),
    ("top_p", "min_p", "top_k", "temperature"),
)


def _logprobs(logits):
    return logits - logits.max() - np.log(np.exp(logits - logits.max()).sum())


def _applied(name, value, logits):
    if name == "temperature":
        return (logits - logits.max()) / max(value, 1e-9)
    chances, ranked = np.exp(_logprobs(logits)), np.argsort(-logits, kind="stable")
    before = np.cumsum(chances[ranked]) - chances[ranked]
    dropped = {
        "top_k": ranked[int(value) or len(FACES) :],
        "top_p": ranked[1:][before[1:] >= (value if value < 1 else 2)],
        "min_p": ranked[chances[ranked] < value * chances.max()],
    }[name]
    return np.where(np.isin(range(len(FACES)), dropped), -np.inf, logits)


class DieDouble:
    """Its logits are rounded as in bfloat16. `reads` changes each request, to plant a bug."""

    api = api_named("chat")

    def __init__(self, order=ORDERS[0], reads=dict, *, scores_last=False, opening=""):
        self.replies, self._order, self._reads = [], order, reads
        self._scores_last, self._opening = scores_last, opening
        bits = np.log(list(DIE.values())).astype(np.float32).view(np.uint32)
        self._logits = ((bits + 0x8000) & 0xFFFF0000).view(np.float32).astype(float)

    def opening(self):
        return Line(Said(), self._opening, 0, {})

    def script(self, text):
        return ""

    def room(self, line):
        return 240

    def learnt(self, what, find_out):
        return {}

    def accepted(self, reply):
        return reply

    def say(self, line, script, **parameters):
        asked = self._reads(parameters)
        seed = 2**64 + len(self.replies) if asked["seed"] is None else asked["seed"]
        chance = np.random.default_rng(seed)
        choices = {
            at: self._choice(script, asked, np.random.default_rng(seed) if "alike" in asked else chance)
            for at in range(asked.get("n", 1))
        }
        body = written(Content(choices), is_stream=False).replace("-Infinity", json.dumps(-9999.0))
        exchange = Exchange(call="", path=self.api.path, status=200, body=body)
        self.replies.append(Reply(len(self.replies), exchange, parameters))
        return self.replies[-1]

    def _choice(self, script, asked, chance):
        counts, text, entries = np.zeros(len(FACES)), "", []
        bias = [asked.get("logit_bias", {}).get(str(256 + face), 0) for face in range(len(FACES))]
        if asked["frequency_penalty"] < 0 and "counts_the_prompt" in asked:
            return Choice(alias(1) * len(script), finish="length")
        if self._opening and max(bias) > 64:
            text += FACES[np.argmax(bias)]
        for letter in script:
            if letter != ROLL:
                text += ","
                continue
            logits, repeat = self._logits + bias, np.where(counts, asked.get("repeat_penalty", 1), 1)
            logits = np.where(logits < 0, logits * repeat, logits / repeat)
            logits -= counts * asked["frequency_penalty"] + (counts > 0) * asked["presence_penalty"]
            for name in (one for one in self._order if one in asked):
                logits = _applied(name, asked[name], logits)
            face = int(np.argmax(logits + chance.gumbel(size=len(FACES))))
            counts[face] += 1
            text += FACES[face]
            if asked.get("logprobs"):
                scores = _logprobs(logits if self._scores_last else self._logits) * asked.get("scale", 1)
                each = [Logprob(one, float(scores[at]), one.encode()) for at, one in enumerate(FACES)]
                listed = sorted(each, key=lambda one: -one.logprob)[: asked.get("top_logprobs", 0)]
                entries.append(each[face]._replace(alternatives=listed))
        return Choice(text, finish="length", logprobs=entries or None)
