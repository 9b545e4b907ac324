import math
from collections.abc import Mapping
from typing import Any

from crux_contracts.judge.noise import alternatives, logprob, probability
from crux_contracts.plugin import (
    RIGHT,
    Client,
    Observation,
    Outcome,
    Reply,
    ServerCheck,
    all_of,
    edited,
    quoted,
)

# A reply that uses its words again shows a penalty that nobody asked for.
_ASKED = "Describe the sea, the waves of the sea and the colour of the sea."
_TOP = 3
_ROUNDING = 0.01


class Logprobs(ServerCheck):
    """There is one logprob for each token, it belongs to that token, and at temperature 0 that token is the
    likeliest.

    Whole and streamed. A sampler that applies a penalty of its own fails here.
    """

    cost = 110

    def run(self, client: Client) -> Outcome:
        def sound(room: int, **parameters: Any) -> Outcome:
            reply = client.chat(_ASKED, room, logprobs=True, top_logprobs=_TOP, **parameters)
            flaw = _flaw(reply)
            return reply.wrong(flaw) if flaw else RIGHT

        return all_of(lambda: sound(56), lambda: sound(12, stream=True))

    def counterexamples(self, good: Observation) -> Mapping[str, Observation]:
        def unlikely(reply: Reply) -> list[dict[str, Any]]:
            return [entry | {"logprob": -9.0} for entry in reply.first.logprobs or ()]

        return {
            "logprobs-absent": edited(good, logprobs=None),
            "logprobs-shifted": edited(good, logprobs=lambda reply: (reply.first.logprobs or [])[1:]),
            "not-the-likeliest": edited(good, logprobs=unlikely),
        }


def _flaw(reply: Reply) -> str | None:
    entries, count = reply.first.logprobs, reply.completion_tokens
    if not entries:
        return "`logprobs` is true, and the reply has none"
    spelt = b"".join(map(_bytes, entries)).decode(errors="replace")
    # Servers differ in whether the token that ends a reply has an entry, and how it is spelt.
    if not (reply.first.reasoning or spelt.strip().startswith(reply.first.text.strip())):
        return f"the tokens of `logprobs` spell {quoted(spelt)}, and the reply is {quoted(reply.first.text)}"
    is_exact = count is not None and spelt.isascii() and not reply.first.reasoning
    if is_exact and len(entries) not in (count, (count or 0) - (reply.finish == "stop")):
        return f"there are {len(entries)} logprobs for {count} tokens"
    flaws = (
        f"token {at}, {quoted(str(one.get('token')))}, {flaw}"
        for at, one in enumerate(entries, 1)
        if (flaw := _entry_flaw(one))
    )
    return next(flaws, None)


def _entry_flaw(entry: dict[str, Any]) -> str | None:
    own, listed = logprob(entry), alternatives(entry)
    if not (math.isfinite(own) and own <= _ROUNDING):
        return f"has the logprob {entry.get('logprob')}"
    if not 0 < len(listed) <= _TOP:
        return f"has {len(listed)} `top_logprobs`, and {_TOP} were asked for"
    if sum(map(probability, listed)) > 1 + _ROUNDING:
        return "has `top_logprobs` whose probabilities add up to more than 1"
    best = max(listed, key=logprob)
    if logprob(best) > own + _ROUNDING:
        rival = quoted(str(best.get("token")))
        return (
            f"was chosen at temperature 0, though {rival} is likelier ({logprob(best):.2f} against {own:.2f})"
        )
    is_whole = _bytes(entry).isascii()  # The pieces of a multi-byte character may be reported together.
    if is_whole and not any(
        _bytes(one) == _bytes(entry) and abs(logprob(one) - own) <= _ROUNDING for one in listed
    ):
        return "is not among its own `top_logprobs` with the same logprob"
    return None


def _bytes(entry: dict[str, Any]) -> bytes:
    listed = entry.get("bytes")
    if isinstance(listed, list) and all(type(one) is int and 0 <= one < 256 for one in listed):
        return bytes(listed)
    return str(entry.get("token") or "").encode(errors="replace")
