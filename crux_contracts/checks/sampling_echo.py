"""The echo cases of `sampling`: what each parameter does to the die."""

import json
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

from crux_contracts.checks.die import (
    FACES,
    FALSE_ALARMS,
    Order,
    Parameters,
    Runs,
    fits,
    likeliest,
    logits_after,
    odds,
    roll,
)
from crux_contracts.checks.shared import faults
from crux_contracts.plugin import FEATURES, FIRST_FACE, RIGHT, Api, ApiCase, EchoClient, Outcome, Reply

_GREEDY_ROLLS = 20
"""Fewer than the 64 tokens to which llama.cpp limits a penalty, and the 30 at which ollama ends a run."""
EXTENSIONS = {"top_k", "min_p", "repeat_penalty"}
"""Many servers take these, though most APIs' references lack them."""
LOADED = faults(die_loaded={"text": lambda reply: FACES[-1] * len(reply.text.strip())})


class Setting(NamedTuple):
    """It takes that many `rolls` to show that the parameters are ignored. With none, the reply is greedy."""

    parameters: Mapping[str, Any]
    rolls: int = 0
    every_api: bool = False


def _bias(**by_face: float) -> dict[str, dict[str, float]]:
    places = {"first": 0, "second": 1, "third": 2, "last": len(FACES) - 1}
    return {"logit_bias": {str(FIRST_FACE + places[face]): one for face, one in by_face.items()}}


SETTINGS = {
    "temperature-0": Setting({}, every_api=True),
    "temperature-tiny": Setting({"temperature": 0.01}, _GREEDY_ROLLS),
    "temperature-low": Setting({"temperature": 0.5}, 500, every_api=True),
    "temperature-1": Setting({"temperature": 1}, 800),
    "temperature-2": Setting({"temperature": 2}, 800),
    "top_p": Setting({"top_p": 0.7}, 200, every_api=True),
    "top_p-tiny": Setting({"top_p": 0.01}, _GREEDY_ROLLS, every_api=True),
    "top_p-and-temperature": Setting({"top_p": 0.55, "temperature": 1.6}, 200),
    "top_k": Setting({"top_k": 3}, 200, every_api=True),
    "top_k-1": Setting({"top_k": 1, "temperature": 2}, _GREEDY_ROLLS),
    "top_k-and-top_p": Setting({"top_k": 4, "top_p": 0.6}, 200),
    "min_p": Setting({"min_p": 0.3}, 200),
    "frequency_penalty": Setting({"frequency_penalty": 0.35}, every_api=True),
    "frequency_penalty-2": Setting({"frequency_penalty": 2}),
    "frequency_penalty-negative": Setting({"frequency_penalty": -0.4, "presence_penalty": 1.5}),
    "presence_penalty": Setting({"presence_penalty": 1.2}, every_api=True),
    "presence_penalty-negative": Setting({"presence_penalty": -1, "frequency_penalty": 0.45}),
    "both-penalties": Setting({"frequency_penalty": 0.2, "presence_penalty": 0.7}),
    "repeat_penalty": Setting({"repeat_penalty": 2.3}),
    "logit_bias": Setting(_bias(second=0.6), every_api=True),
    "logit_bias-too-small": Setting(_bias(third=0.85)),
    "logit_bias-bans": Setting(_bias(first=-100, second=-100)),
    "logit_bias-forces": Setting(_bias(last=100)),
    "logit_bias-sampled": Setting(_bias(first=-1.0, last=2.0), 300),
}


def extensions_among(names: Collection[str], api: Api) -> set[str] | None:
    """Those that the API's reference lacks. None if it is an API on which no server takes them."""
    extensions = {*names} & EXTENSIONS - api.features
    is_foreign = "logit_bias" not in api.features and (extensions & FEATURES or "top_k" not in api.features)
    return None if extensions and is_foreign else extensions


def die_cases(api: Api) -> Iterator[ApiCase]:
    for name, setting in SETTINGS.items():
        if (extensions := extensions_among(setting.parameters, api)) is None:
            continue
        needs = setting.parameters.keys() & FEATURES - extensions
        yield ApiCase(
            name,
            partial(_has_its_effect, setting, extensions),
            LOADED
            if name != "logit_bias-forces"
            else faults(bias_ignored={"text": FACES[0] * _GREEDY_ROLLS}),
            needs,
            "convention" if extensions else "reference",
            every_api=setting.every_api and not extensions,
            builds_on=["parse/text"],
        )


def _has_its_effect(setting: Setting, extensions: set[str], echo: EchoClient) -> Outcome:
    outcome = effect(setting, extensions, echo, None)
    if outcome.correct and setting.every_api and setting.rolls <= _GREEDY_ROLLS:
        return effect(setting, extensions, echo, True)
    return outcome


def effect(setting: Setting, extensions: set[str], echo: EchoClient, stream: bool | None) -> Outcome:
    parameters = dict(setting.parameters) if setting.rolls else {"temperature": 0, **setting.parameters}
    reply, rolls = roll(echo, setting.rolls or _GREEDY_ROLLS, stream=stream, **parameters)
    while len(rolls) < setting.rolls:
        seed: Parameters = {"seed": len(rolls)} if "seed" in echo.api.features else {}
        reply, more = roll(echo, setting.rolls - len(rolls), **parameters, **seed)
        if more == rolls[: len(more)]:  # A program with a fixed seed has no more to show.
            break
        rolls += more
    return judge_rolls(setting, extensions, reply, [rolls])


def judge_rolls(
    setting: Setting, extensions: set[str], reply: Reply, runs: Runs, false_alarms: float = FALSE_ALARMS
) -> Outcome:
    parameters = dict(setting.parameters) if setting.rolls else {"temperature": 0, **setting.parameters}

    def fits_without(*names: str) -> bool:
        rest = {name: one for name, one in parameters.items() if name not in names}
        return fits(runs, rest, false_alarms) if setting.rolls else not any(_misses(runs, rest))

    if fits_without():
        return RIGHT
    for ignored in (
        one for size in range(len(extensions)) for one in combinations(sorted(extensions), size + 1)
    ):
        if fits_without(*ignored):
            return reply.unsupported(f"the server ignores `{ignored[0]}`, which this API's reference lacks")
    given = f"with {json.dumps(parameters)!r}"
    evidence = f"{given}, {_counted(runs, parameters) if setting.rolls else next(_misses(runs, parameters))}"
    for name in setting.parameters:
        if fits_without(name):
            return reply.wrong(f"`{name}` is ignored: {evidence}")
    names = " and ".join(f"`{name}`" for name in setting.parameters) or "`temperature`"
    return reply.wrong(f"the effect of {names} is wrong: {evidence}")


def _misses(runs: Runs, parameters: Parameters) -> Iterator[str]:
    for rolls in runs:
        for at, (face, best) in enumerate(zip(rolls, likeliest(rolls, parameters), strict=True), 1):
            if face not in best:
                yield f"roll {at} of the die is face {face + 1}, where face {best[0] + 1} is the likeliest"


def _counted(runs: Runs, parameters: Parameters) -> str:
    counts = Counter(face for rolls in runs for face in rolls)
    logits = (logits_after(rolls[:at], parameters) for rolls in runs for at in range(len(rolls)))
    steps = (odds(parameters, Order(), one) for one in logits)
    due = " ".join(str(round(sum(column))) for column in zip(*steps, strict=True))
    seen = " ".join(str(counts[face]) for face in range(len(FACES)))
    return f"the die's faces came {seen!r} times, where about {due!r} are due"
