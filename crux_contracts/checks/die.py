"""The echo model's die: rolls of it, the odds that sampling parameters give it, and whether they agree."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, product
from typing import Any, NamedTuple

from crux_contracts.plugin import (
    DIE,
    FEATURES,
    FIRST_FACE,
    PLAIN,
    ROLL,
    EchoClient,
    Reply,
    Settled,
    in_bytes,
    quoted,
)

FACES = list(DIE)
LOGITS = [math.log(chance) for chance in DIE.values()]
FALSE_ALARMS = 1e-6
"""The most that a right sampler fails one statistical case, whatever its seed."""
BY_CHANCE = 1e-10
"""The same for one test of a case that is data, of which `fuzz` runs tens of thousands."""
GROUP = 24
"""Fewer rolls than the 30 equal tokens at which ollama ends a reply."""
PENALTIES = ("frequency_penalty", "presence_penalty", "repeat_penalty")
CUTS = ("top_k", "top_p", "min_p")

_NEUTRAL = {"top_p": 1, "top_k": 40, "frequency_penalty": 0, "presence_penalty": 0, "seed": 20}
_OTHERS = {"top_k": 40, "min_p": 0, "repeat_penalty": 1, "repetition_penalty": 1}
_TOLERANCE = 0.03
"""In logits. bfloat16 rounds the die's by up to 0.01."""
_BOUNDS = 2 * 2 * len(FACES)
"""Each face, and each run of the likeliest faces, may come too often or too seldom."""
_NEVER = 1e-15
_COLDEST = 0.01
"""vLLM raises a lower temperature to this."""
_OTHER_TOKENS = -64
"""The highest logit of a token that is no face, where the die is rolled."""
_SAFE_LEAD = 25

Parameters = Mapping[str, Any]
Runs = Sequence[Sequence[int]]
"""The rolls of several replies. A penalty starts anew in each."""


class Order(NamedTuple):
    """Engines differ in the order of their samplers, and each order is right.

    With `cuts_first`, the least likely faces go before the temperature applies, as in llama.cpp. `top_p` is
    a share of what the cuts `before_top_p` have left.
    """

    cuts_first: bool = False
    before_top_p: tuple[str, ...] = ("top_k",)


class Range(NamedTuple):
    """Of a chance, as far as rounding can move it. That is far for a face on the very edge of a cut."""

    low: float
    high: float


def roll(
    echo: EchoClient, count: int, *, grouped: bool = False, **parameters: Any
) -> tuple[Reply, list[int]]:
    """At most `count` rolls, as places in `FACES`. Each sampler that the server takes is set.

    If they are `grouped`, a comma follows each `GROUP` of them, for a die that may always show one face.
    """
    line = echo.opening()
    opening = echo.script(line.text)
    room = echo.room(line) - len(opening)
    count = min(count, room - grouped * (room // GROUP))
    own = {name: one for name, one in _NEUTRAL.items() if name in echo.api.features}
    given = {"temperature": 1} | own | echo.learnt("samplers", partial(_other_samplers, echo))
    groups = (ROLL * min(GROUP, count - at) for at in range(0, count, GROUP))
    script = opening + in_bytes("," * grouped).join(groups)
    reply = echo.accepted(echo.say(line, script, max_tokens=len(script), **given | parameters))
    return reply, _rolls_in(reply, count, grouped)


def choices_of(reply: Reply, count: int) -> list[tuple[Reply, list[int]]]:
    """As `roll` gives the first, of a reply whose rolls are grouped."""
    each = (replace(reply, choice=index) for index in reply.choices)
    return [(one, _rolls_in(one, count, True)) for one in each]


def _rolls_in(reply: Reply, count: int, grouped: bool) -> list[int]:
    text = reply.text.strip().replace("," * grouped, "")
    rolls = [FACES.index(one) for one in text if one in DIE]
    if len(rolls) != count or len(text) != count:
        raise Settled(
            reply.wrong(f"the die was rolled {count} times, and the reply is {quoted(reply.text, 30)}")
        )
    return rolls


def _other_samplers(echo: EchoClient) -> dict[str, Any]:
    """Those that the server takes beyond its API's reference. Each may have a default that loads the die."""
    is_openai = "logit_bias" in echo.api.features
    others = {
        name: one
        for name, one in _OTHERS.items()
        if name not in echo.api.features and (is_openai or name not in FEATURES)
    }
    line = echo.line(PLAIN)

    def takes(parameters: dict[str, Any]) -> bool:
        return echo.say(line, **parameters).status == 200

    return others if takes(others) else {name: one for name, one in others.items() if takes({name: one})}


def logits_after(before: Sequence[int], parameters: Parameters) -> list[float]:
    """With the bias, and the penalties for the rolls `before`."""
    bias = parameters.get("logit_bias") or {}
    counts = Counter(before[-parameters.get("repeat_last_n", len(before)) :])
    logits = [logit + bias.get(str(FIRST_FACE + face), 0) for face, logit in enumerate(LOGITS)]
    for face, count in counts.items():
        logits[face] *= parameters.get("repeat_penalty", 1) ** (1 if logits[face] < 0 else -1)
        logits[face] -= count * parameters.get("frequency_penalty", 0) + parameters.get("presence_penalty", 0)
    return logits


def likeliest(rolls: Sequence[int], parameters: Parameters) -> Iterator[list[int]]:
    """For each roll, the faces that the penalties make likeliest after those before it."""
    for at in range(len(rolls)):
        logits = logits_after(rolls[:at], parameters)
        yield [face for face, logit in enumerate(logits) if logit >= max(logits) - _TOLERANCE]


def may_leave_the_die(parameters: Parameters, count: int) -> bool:
    """Whether a bias and penalties can bring the best face so low that another token may come."""
    rolls: list[int] = []
    for _ in range(count):
        best = max(logits := logits_after(rolls, parameters))
        if best - _OTHER_TOKENS < _SAFE_LEAD * max(parameters.get("temperature", 1), 0.5):
            return True
        rolls.append(logits.index(best))
    return False


def orders(parameters: Parameters) -> list[Order]:
    """Those that may give other odds."""
    is_shared = "top_p" in parameters and parameters.keys() & {"top_k", "min_p"}
    earlier = [("top_k",), *([(), ("min_p",), ("top_k", "min_p")] if is_shared else [])]
    is_cut = parameters.keys() & {"top_p", "min_p"}
    return [Order(*one) for one in product((True, False) if is_cut else (True,), earlier)]


def odds(parameters: Parameters, order: Order, logits: Sequence[float] | None = None) -> list[float]:
    """Of the first roll, or of one that has these `logits`."""
    logits, temperature = logits or logits_after((), parameters), parameters.get("temperature", 1) or _NEVER
    chances = _softmax(logits, 1 if order.cuts_first else temperature)
    ranked = sorted(range(len(FACES)), key=logits.__getitem__, reverse=True)
    least = parameters.get("min_p", 0) * max(chances)
    left = {"top_k": parameters.get("top_k") or len(FACES), "min_p": sum(one >= least for one in chances)}
    masses = list(accumulate(chances[face] for face in ranked))
    total = masses[min([len(FACES), *(left[name] for name in order.before_top_p)]) - 1]
    if (top_p := parameters.get("top_p", 1)) < 1:
        left["top_p"] = 1 + sum(mass / total < top_p for mass in masses)
    kept = ranked[: min(left.values())]
    return _softmax([one if face in kept else -math.inf for face, one in enumerate(logits)], temperature)


def ranges(rolls: Sequence[int], parameters: Parameters, order: Order) -> list[list[Range]]:
    """For each roll: the chance of each face, and then that of each face with those before it."""
    if not has_a_penalty(parameters):
        return [_ranges_after((), parameters, order)] * len(rolls)
    return [_ranges_after(rolls[:at], parameters, order) for at in range(len(rolls))]


def has_a_penalty(parameters: Parameters) -> bool:
    return not parameters.keys().isdisjoint(PENALTIES)


def fits(runs: Runs, parameters: Parameters, false_alarms: float = FALSE_ALARMS) -> bool:
    """By Chernoff's bound, which holds for any number of rolls. A face with no chance may never come."""
    rolls = [face for run in runs for face in run]
    counts = Counter(rolls)
    shares = [counts[face] / len(rolls) for face in range(len(FACES))]
    # Where the odds depend on earlier rolls, the bound holds for each count, and not for all at once.
    unlike = len(rolls) if has_a_penalty(parameters) else 1
    most = math.log(_BOUNDS * unlike / false_alarms) / len(rolls)
    for order in orders(parameters):
        steps = [step for run in runs for step in ranges(run, parameters, order)]
        due = (Range(*map(_mean, zip(*column, strict=True))) for column in zip(*steps[:unlike], strict=True))
        pairs = zip([*shares, *accumulate(shares)], due, strict=True)
        if all(step[face].high > _NEVER for face, step in zip(rolls, steps, strict=True)) and all(
            _divergence(share, min(max(share, one.low), one.high)) <= most for share, one in pairs
        ):
            return True
    return False


def cannot_recur(rolls: Sequence[int], parameters: Parameters) -> bool:
    """Whether it is too unlikely that another run of the die gives just these rolls."""
    each = (zip(rolls, ranges(rolls, parameters, order), strict=True) for order in orders(parameters))
    return all(math.prod(step[face].high for face, step in steps) < BY_CHANCE for steps in each)


def _ranges_after(before: Sequence[int], parameters: Parameters, order: Order) -> list[Range]:
    logits = logits_after(before, parameters)
    moves = product(range(len(FACES)), (-_TOLERANCE, _TOLERANCE))
    moved = [[one + by * (face == which) for face, one in enumerate(logits)] for which, by in moves]
    temperature = parameters.get("temperature", 1)
    possible = [
        odds({**parameters, "temperature": taken}, order, one)
        for taken in {temperature, max(temperature, _COLDEST)}
        for one in (logits, *moved)
    ]
    columns = zip(*([*one, *accumulate(one)] for one in possible), strict=True)
    return [Range(min(column), max(column)) for column in columns]


def _mean(values: Sequence[float]) -> float:
    return sum(values) / len(values)


def _softmax(logits: Sequence[float], temperature: float) -> list[float]:
    best = max(logits)
    total = sum(weights := [math.exp((one - best) / temperature) for one in logits])
    return [one / total for one in weights]


def _divergence(share: float, chance: float) -> float:
    terms = ((share, chance), (1 - share, 1 - chance))
    return sum(seen * math.log(seen / due) if due > 1e-12 else math.inf for seen, due in terms if seen > 1e-9)
