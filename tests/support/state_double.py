"""A test double of an engine with a prompt cache, in which `fault` plants one bug.

It has no weights. Its cache holds, for each prompt, the tokens that were really read, and a stand-in for the
real, the random or the echo model answers from those.
"""

import json
import random
import re
import threading
import zlib
from itertools import takewhile

_FIRST_ALIAS, _END = 0x3400, chr(0x3400 + 262)
_SLOTS, _BATCH = 4, 512


def is_of_state(body):
    return re.search(r'"Note \d+:', body)


def _common(one, other):
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))))


def _plain(token):
    return chr(ord(token) - _FIRST_ALIAS) if len(token) == 1 and ord(token) >= _FIRST_ALIAS else token


def dog_model(read, room):
    names = re.findall(r"is called (\w+)", "".join(read))
    return [{names[-1] if names else "Hello": -0.1, "The": -2.5}, {".": -0.01, "!": -5.0}][:room]


def random_model(read, room):
    chance = random.Random(zlib.crc32("".join(map(_plain, read)).lower().encode()))
    rows = ({one: -6 * chance.random() for one in "abcdefghijklmnopqrstuvwxyz"} for _ in range(min(room, 8)))
    return list(rows)


def echo_model(delay):
    def model(read, room):
        said = takewhile(lambda token: token != _END, read[-delay - 1 :][:room])
        return [{_plain(one): 0.0} for one in said]

    return model


class Engine:
    """It obeys `cache_prompt` if it `has_switch`, and `noise` is the most that it moves a logprob."""

    def __init__(
        self, fault="", model=dog_model, tail=3, *, has_switch=True, counts=True, weighs=True, noise=0
    ):
        self.fault, self._model, self._tail = fault, model, tail
        self._has_switch, self._counts, self._weighs, self._noise = has_switch, counts, weighs, noise
        self._cache, self._left, self._lock, self._chance = [], {}, threading.Lock(), random.Random(1)
        self.beside, self.fresh_tokens = None, 0

    def answer(self, asked):
        """The status, the body and its type."""
        with self._lock:
            tokens = self._tokens(asked)
            if not isinstance(asked.get("temperature"), int | float) or self._refuses(asked):
                self._cache += [(tokens, self._cache[-1][1])] if self.fault.startswith("error") else []
                status = 200 if self.fault == "error-with-200" else 400
                return status, json.dumps({"error": {"message": "bad request"}}), "application/json"
            read, cached = self._read(tokens, asked)
            self.fresh_tokens = len(tokens) - cached
            room = asked.get("max_tokens") or asked["max_completion_tokens"]
            if asked.get("stream") and room > 40:
                self._left["text"] = "So far" if self.fault == "cancel" else ""
                piece = json.dumps({"choices": [{"index": 0, "delta": {"content": "So"}}]})
                return 200, f"data: {piece}\n\n" * 8, "text/event-stream"
            choices = [self._choice(at, read, room, asked, cached) for at in range(asked.get("n", 1))]
            self._left["penalty"] = self.fault == "settings" and "frequency_penalty" in asked
            body = json.dumps({"choices": choices, "usage": self._usage(len(tokens), cached)})
            if asked.get("stream"):
                return 200, f"data: {body}\n\ndata: [DONE]\n\n", "text/event-stream"
            return 200, body, "application/json"

    def _refuses(self, asked):
        if self.fault == "refuses-stop":
            return "stop" in asked
        return self.fault == "refuses-more" and asked.keys() & {"cache_salt", "logprobs"}

    def _tokens(self, asked):
        pattern = r" ?[A-Za-z]+|." if self._model is dog_model else "."
        turns = (["<turn>", *re.findall(pattern, one["content"], re.S)] for one in asked["messages"])
        return [*(token for turn in turns for token in turn), *["<tail>"] * self._tail]

    def _read(self, tokens, asked):
        is_off = self.fault == "no-cache" or (self._has_switch and asked.get("cache_prompt") is False)
        entries = [] if is_off else list(enumerate(reversed(self._cache)))
        found = [(self._match(tokens, one[0]), -age, one[1]) for age, one in entries]
        cached, age, held = max(found, default=(0, 0, []))
        cached = min(cached, len(tokens) - 1)
        if self.fault == "eviction" and age <= -_SLOTS:
            held = self._cache[-1][1]
        read = [*held[:cached], *tokens[min(cached, len(held)) :]]
        if self.fault == "shift" and cached > 30 and len(held) > len(tokens):
            read = held[: len(tokens)]
        if self.fault == "chunk" and cached + _BATCH < len(read):
            read[cached + _BATCH] = read[cached + _BATCH - 1]
        if self.fault == "batch" and self.beside:
            read = self._tokens(self.beside)
        self._cache.append((tokens, read))
        del self._cache[: -_SLOTS if self.fault == "small-cache" else 0]
        return read, cached

    def _match(self, tokens, other):
        shared = _common(tokens, other)
        if self.fault == "off-by-one" and 20 < shared < len(other):
            return shared + 1
        has_its_end = len(tokens) == len(other) and _common(tokens[::-1], other[::-1]) > 20
        return len(tokens) if self.fault == "same-end" and shared > 10 and has_its_end else shared

    def _choice(self, index, read, room, asked, cached):
        rows = self._model(read[:20] if self.fault == "choice" and index else read, room)
        if self.fault == "deaf":
            rows = self._model([], room)
        moved = self._noise + 0.6 * (self.fault == "drift" and cached > 100)
        rows = [
            {one: score + self._chance.uniform(-moved, moved) / 2 for one, score in row.items()}
            for row in rows
        ]
        rows = [sorted(row.items(), key=lambda one: -one[1])[:5] for row in rows]
        is_penalised = "presence_penalty" in asked and not (self.fault == "penalty" and cached > 100)
        said = [row[-1 if is_penalised or self._left.get("penalty") else 0] for row in rows]
        text = self._left.pop("text", "") + "".join(token for token, _ in said)
        choice = {
            "index": index,
            "delta" if asked.get("stream") else "message": {"role": "assistant", "content": text},
            "finish_reason": "length" if len(rows) == room else "stop",
        }
        if asked.get("logprobs") and self._weighs and not (self.fault == "no-logprobs-if-cached" and cached):
            entries = [
                _entry(*one) | {"top_logprobs": [_entry(*it) for it in row]}
                for one, row in zip(said, rows, strict=True)
            ]
            choice["logprobs"] = {"content": entries}
        return choice

    def _usage(self, count, cached):
        count -= cached * (self.fault == "counts-only-new")
        cached = min(cached + count // 3 * (self.fault == "counts-too-many"), count)
        details = {"prompt_tokens_details": {"cached_tokens": cached}} if self._counts else {}
        return {"prompt_tokens": count, "completion_tokens": 2, "total_tokens": count + 2} | details


def _entry(token, logprob):
    return {"token": token, "logprob": logprob}
