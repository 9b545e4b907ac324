import json
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from crux_contracts.checks.die import CUTS, FACES, LOGITS, PENALTIES, Parameters, Range, orders, ranges, roll
from crux_contracts.checks.shared import (
    REPETITIVE_TASK,
    faults,
    whole_and_streamed,
)
from crux_contracts.plugin import (
    RIGHT,
    Api,
    ApiCase,
    ApiCheck,
    Client,
    EchoClient,
    Logprob,
    Outcome,
    Reply,
    quoted,
)

_TOP = 3
_ROLLS = 64
_ROUNDING = 0.01
_LOWEST = -20.0
"""Servers write a lower logprob in many ways, or leave its token out."""
_STAGES = (
    ("logit_bias",),
    ("temperature",),
    ("logit_bias", *PENALTIES),
    ("logit_bias", *PENALTIES, "temperature"),
    ("logit_bias", *PENALTIES, "temperature", *CUTS),
)
_NO_PENALTY: tuple[dict[str, Any], ...] = (
    {"repetition_penalty": 1.0},  # vLLM
    {"repeat_penalty": 1.0},  # llama.cpp and ollama
    {"presence_penalty": 0, "frequency_penalty": 0},
)


class Logprobs(ApiCheck):
    """There is one logprob for each token, it belongs to that token, and at temperature 0 that token is the
    likeliest.

    Whole and streamed. A penalty that nobody asked for fails here, unless a request can turn it off. It may
    then be the model's own default, so it is only noted, and fails only beside a baseline.

    For the echo model's die, each must be within 0.02 of the true one.
    """

    cost = 110
    is_gentle = True

    def cases_on(self, api: Api) -> Iterable[ApiCase]:
        def unlikely(reply: Reply) -> list[Logprob]:
            return [entry._replace(logprob=-9.0) for entry in reply.first.logprobs or ()]

        wrong = faults(
            logprobs_absent={"logprobs": None},
            logprobs_shifted={"logprobs": lambda reply: (reply.first.logprobs or [])[1:]},
            not_the_likeliest={"logprobs": unlikely},
        )
        return whole_and_streamed(_are_sound, wrong, ["logprobs"])

    def echo_cases_on(self, api: Api) -> Iterable[ApiCase]:
        def certain(reply: Reply) -> list[Logprob]:
            return [entry._replace(logprob=0.0) for entry in reply.first.logprobs or ()]

        cases = whole_and_streamed(_are_true, faults(all_certain={"logprobs": certain}), ["logprobs"])
        return [case._replace(builds_on=["parse/text"]) for case in cases]


def _are_sound(client: Client, stream: bool | None) -> Outcome:
    parameters: dict[str, Any] = {"logprobs": True, "top_logprobs": _TOP, "stream": stream}
    room = 12 if stream else 56
    reply = client.chat(REPETITIVE_TASK, room, **parameters)
    if flaw := _flaw(reply):
        return reply.wrong(flaw)
    if not (unlikely := _first(reply, _likelier_token)):
        return RIGHT
    if client.chat(REPETITIVE_TASK, room, **parameters).generated != reply.generated:
        return reply.wrong(unlikely)  # A penalty would choose the same tokens again.
    for neutral in (one for one in _NO_PENALTY if len(one) == 1 or client.api.features >= one.keys()):
        again = client.try_chat(REPETITIVE_TASK, room, **parameters, **neutral)
        if not (_flaw(again) or _first(again, _likelier_token)):
            return RIGHT._replace(notes=(f"a penalty applies unless a request has {json.dumps(neutral)}",))
    return reply.wrong(f"{unlikely}, as with a penalty that no request can turn off")


def _flaw(reply: Reply) -> str | None:
    entries, count = reply.first.logprobs, reply.completion_tokens
    if not entries:
        return "`logprobs` is true, and the reply has none"
    spelt = b"".join(entry.utf8 for entry in entries).decode(errors="replace")
    # Servers differ in whether the token that ends a reply has an entry, and how it is spelt.
    if not (reply.first.reasoning or spelt.strip().startswith(reply.first.text.strip())):
        return f"the tokens of `logprobs` spell {quoted(spelt)}, and the reply is {quoted(reply.first.text)}"
    is_exact = count is not None and spelt.isascii() and not reply.first.reasoning
    if is_exact and len(entries) not in (count, (count or 0) - (reply.finish == "stop")):
        return f"there are {len(entries)} logprobs for {count} tokens"
    return _first(reply, _entry_flaw)


def _first(reply: Reply, flaw_of_entry: Callable[[Logprob], str | None]) -> str | None:
    flaws = (
        f"token {at}, {quoted(entry.token)}, {flaw}"
        for at, entry in enumerate(reply.first.logprobs or (), 1)
        if (flaw := flaw_of_entry(entry))
    )
    return next(flaws, None)


def _entry_flaw(entry: Logprob) -> str | None:
    own, listed = entry.logprob, entry.alternatives
    if not (math.isfinite(own) and own <= _ROUNDING):
        return f"has the logprob {own}"
    # The completions API adds a chosen token that is not among the likeliest.
    is_added = bool(listed) and min(listed, key=lambda one: one.logprob).utf8 == entry.utf8
    if not 0 < len(listed) <= _TOP + is_added:
        return f"has {len(listed)} `top_logprobs`, and {_TOP} were asked for"
    if sum(one.probability for one in listed) > 1 + _ROUNDING:
        return "has `top_logprobs` whose probabilities add up to more than 1"
    is_listed = any(one.utf8 == entry.utf8 and abs(one.logprob - own) <= _ROUNDING for one in listed)
    # The pieces of a multi-byte character may be reported together.
    if entry.utf8.isascii() and not (is_listed or _likelier_token(entry)):
        return "is not among its own `top_logprobs` with the same logprob"
    return None


def _likelier_token(entry: Logprob) -> str | None:
    best = max(entry.alternatives, key=lambda one: one.logprob)
    if best.logprob <= entry.logprob + _ROUNDING:
        return None
    odds = f"{best.logprob:.2f} against {entry.logprob:.2f}"
    return f"was chosen at temperature 0, though {quoted(best.token)} is likelier ({odds})"


def _are_true(echo: EchoClient, stream: bool | None) -> Outcome:
    reply, rolls = roll(echo, _ROLLS, logprobs=True, top_logprobs=_TOP, stream=stream)
    return judge_logprobs(reply, rolls, {}, _TOP)


def judge_logprobs(reply: Reply, rolls: Sequence[int], samplers: Parameters, top: int | None) -> Outcome:
    """No reference says whether they are taken before, after or between the `samplers`, so any will do."""
    if not (entries := (reply.first.logprobs or [])[-len(rolls) :]):
        asked = "`logprobs` is true" if top else "`logprobs` is true with no `top_logprobs`"
        return reply.wrong(f"{asked}, and the reply has none")
    if [entry.utf8 for entry in entries] != [FACES[face].encode() for face in rolls]:
        spelt = "".join(entry.token for entry in entries)
        return reply.wrong(
            f"the tokens of `logprobs` spell {quoted(spelt)}, and the reply is {quoted(reply.text)}"
        )
    flaws = []
    for steps in _truths(rolls, samplers):
        each = (_untruth(entry, true, top) for entry, true in zip(entries, steps, strict=True))
        if not (flaw := next(filter(None, each), None)):
            return RIGHT
        flaws.append(flaw)
    return reply.wrong(flaws[0])


def _truths(rolls: Sequence[int], samplers: Parameters) -> Iterator[list[dict[bytes, Range]]]:
    """At each stage of sampling, the logprob of each face in each roll. The model's own come first."""
    tokens = [face.encode() for face in FACES]
    yield [{token: Range(one, one) for token, one in zip(tokens, LOGITS, strict=True)}] * len(rolls)
    for stage in _STAGES:
        applied = {name: one for name, one in samplers.items() if name in stage}
        for order in orders(applied) if applied else ():
            yield [
                {token: Range(*map(_logarithm, one)) for token, one in zip(tokens, step, strict=False)}
                for step in ranges(rolls, applied, order)
            ]


def _logarithm(chance: float) -> float:
    return math.log(max(chance, math.exp(_LOWEST)))


def _untruth(entry: Logprob, true: dict[bytes, Range], top: int | None) -> str | None:
    if not _are_the_likeliest(entry, true, top):
        spelt = "".join(one.token for one in entry.alternatives)
        ranked = b"".join(sorted(true, key=true.__getitem__, reverse=True)[:top]).decode()
        return f"`top_logprobs` lists {quoted(spelt)}, and the likeliest are {quoted(ranked)}"
    for what, one in (
        ("a sampled token", entry),
        *(("one of `top_logprobs`", one) for one in entry.alternatives),
    ):
        low, high = true.get(one.utf8, (_LOWEST, _LOWEST))
        if not low - 2 * _ROUNDING <= max(one.logprob, _LOWEST) <= high + 2 * _ROUNDING:
            due = f"{low:.3f}" if one.utf8 in true else f"below {_LOWEST:.0f}"
            return f"{what} has the logprob {one.logprob:.3f}, and the true one is {due}"
    return None


def _are_the_likeliest(entry: Logprob, true: dict[bytes, Range], top: int | None) -> bool:
    """With no `top`, a server may list as many as it likes."""
    listed, left = [one.utf8 for one in entry.alternatives], dict(true)
    top = len(listed) if top is None else top
    # The completions API adds a chosen token that is not among the likeliest.
    if listed[top:] not in ([], [entry.utf8]):
        return False
    for token in [*listed, *[b""] * top][:top]:
        high = left.pop(token).high if token in left else _LOWEST
        if any(other.low > high + _ROUNDING for other in left.values()):
            return False
    return True
