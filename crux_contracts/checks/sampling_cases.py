"""The cases of `sampling` that are data: any parameters together, before the die's judges."""

from functools import partial
from itertools import combinations

from crux_contracts.checks import die
from crux_contracts.checks.choices import flaw_of_indexes
from crux_contracts.checks.die import BY_CHANCE, GROUP, Parameters
from crux_contracts.checks.logprobs import judge_logprobs
from crux_contracts.checks.sampling_echo import EXTENSIONS, Setting, extensions_among, judge_rolls
from crux_contracts.checks.seed import not_changed, not_repeated, rolled_twice
from crux_contracts.checks.shared import faults
from crux_contracts.plugin import (
    FEATURES,
    FIRST_FACE,
    RIGHT,
    ApiCase,
    EchoClient,
    Outcome,
    Reply,
    RollCase,
    Settled,
    alias_numbers,
    all_of,
    quoted,
)

_SAMPLERS = ("temperature", *die.CUTS, *die.PENALTIES, "logit_bias")
_TOKENS = [str(FIRST_FACE + face) for face in range(len(die.FACES))]
_MOST_REQUESTS = 8
_MOST_ROLLS = 10 * GROUP
_PENALIZED_ROLLS = 2 * GROUP
"""Fewer than the 64 tokens to which llama.cpp limits a penalty."""
_CLOSE = 1.0
"""As a bound on false alarms. Most right samplers fit so well at once, and are asked no more."""
_STRONG_BIAS = 10
_SEED_BITS = 31
_NOT_ROLLED = faults(die_not_rolled={"text": "Seven."})


def roll_case(case: RollCase) -> ApiCase:
    samplers, beside = _parts(case)
    names = {*samplers, *beside}
    return ApiCase(
        case.name,
        partial(_rolls_rightly, samplers, beside),
        _NOT_ROLLED,
        names & FEATURES - EXTENSIONS,
        "convention" if names & EXTENSIONS else "reference",
        builds_on=["parse/text"],
    )


def mistake_in_rolls(case: RollCase) -> str | None:
    if other := next((one for one in case.sends.logit_bias or () if one not in _TOKENS), None):
        return f"`logit_bias` names {quoted(other)}, and the die's tokens are {_TOKENS[0]} to {_TOKENS[-1]}"
    if die.may_leave_the_die(_parts(case)[0], _PENALIZED_ROLLS):
        return "no face of the die stays likely enough; weaken `logit_bias` or the penalties"
    return None


def _parts(case: RollCase) -> tuple[Parameters, Parameters]:
    """The parameters that change the odds, and those beside them."""
    sends = case.sends.model_dump(exclude_defaults=True)
    return {name: sends.pop(name) for name in _SAMPLERS if name in sends}, sends


def _rolls_rightly(samplers: Parameters, beside: Parameters, echo: EchoClient) -> Outcome:
    try:
        outcome = _has_its_effect(samplers, beside, echo)
        if _has_failed(outcome):
            return _with_fewest(samplers, beside, echo, outcome)
        is_seeded = "seed" in beside and samplers.get("temperature") != 0
        return _follows_its_seed(samplers, beside, echo) if outcome.correct and is_seeded else outcome
    except Settled as early:
        if _has_failed(early.outcome) and echo.replies and (why := _excuse(samplers, echo)):
            return echo.replies[-1].cannot_tell(why)
        raise


def _excuse(samplers: Parameters, echo: EchoClient) -> str | None:
    """Why a right server may have written something else than rolls."""
    # The prompt is made of aliases, and repeats one of them many times.
    if samplers.get("frequency_penalty", 0) < 0 and alias_numbers(echo.replies[-1].generated):
        return "the server counts the prompt's tokens in a negative penalty"
    is_strong = max(samplers.get("logit_bias", {}).values(), default=0) > _STRONG_BIAS
    was_rolled = "logit_bias" in echo.replies[0].asked and not any(one.exchange.broke for one in echo.replies)
    if is_strong and was_rolled and echo.opening().text:
        return "so strong a bias can replace the tokens with which this format opens a reply"
    return None


def _has_failed(outcome: Outcome) -> bool:
    return outcome.measured and not outcome.correct


def _with_fewest(samplers: Parameters, beside: Parameters, echo: EchoClient, failure: Outcome) -> Outcome:
    """It names only the parameters that it needs, so that one bug reads the same in every case."""
    # At temperature 0, the rolls show exactly what a penalty or a bias does.
    changes: list[Parameters] = [{"temperature": 0}] * (
        die.has_a_penalty(samplers) or "logit_bias" in samplers
    )
    for change in (*changes, *({name: None} for name in samplers)):
        fewer = {name: one for name, one in {**samplers, **change}.items() if one is not None}
        is_greedy = samplers.get("temperature") == 0
        if (is_greedy and "temperature" in change) or die.may_leave_the_die(fewer, _PENALIZED_ROLLS):
            continue
        if _has_failed(outcome := all_of(partial(_has_its_effect, fewer, beside, echo))):
            samplers, failure = fewer, outcome
    return failure


def _has_its_effect(samplers: Parameters, beside: Parameters, echo: EchoClient) -> Outcome:
    """A sampled die is rolled until its odds are clearly right or clearly wrong."""
    is_sampled = samplers.get("temperature") != 0
    count = _PENALIZED_ROLLS if die.has_a_penalty(samplers) or not is_sampled else _MOST_ROLLS
    count = GROUP if "logprobs" in beside else count
    named = {name: one for name, one in samplers.items() if is_sampled or name != "temperature"}
    judge = partial(
        judge_rolls, Setting(named, count * is_sampled), extensions_among(named, echo.api) or set()
    )
    choices = _rolled(samplers, beside, count, echo)
    runs = [rolls for _, rolls in choices]
    outcome = judge(choices[0][0], runs, BY_CHANCE)
    for _ in range(1, _MOST_REQUESTS) if is_sampled else ():
        if not outcome.correct or die.fits(runs, samplers, _CLOSE):
            break
        seed = (beside.get("seed", 0) + sum(map(len, runs))) % 2**_SEED_BITS
        again = {**beside, "seed": seed} if "seed" in echo.api.features else beside
        more = _rolled(samplers, again, count, echo)
        if any(rolls in runs for _, rolls in more):  # A server with a fixed seed has no more to show.
            break
        runs += [rolls for _, rolls in more]
        outcome = judge(more[0][0], runs, BY_CHANCE)
    for reply, rolls in choices if "logprobs" in beside else ():
        if outcome.correct:
            outcome = judge_logprobs(reply, rolls, samplers, beside.get("top_logprobs"))
    return outcome


def _rolled(
    samplers: Parameters, beside: Parameters, count: int, echo: EchoClient
) -> list[tuple[Reply, list[int]]]:
    """Each choice of one reply, with its rolls."""
    reply, first = die.roll(echo, count, grouped=True, **samplers, **beside)
    if flaw := flaw_of_indexes(reply, beside.get("n", 1)):
        raise Settled(reply.wrong(flaw))
    choices = die.choices_of(reply, len(first))
    for (_, one), (choice, other) in combinations(choices, 2):
        if one == other and samplers.get("temperature") != 0 and _is_no_accident(one, samplers):
            raise Settled(reply.wrong(f"two sampled choices are both {quoted(choice.text, 30)}"))
    return choices


def _is_no_accident(rolls: list[int], samplers: Parameters) -> bool:
    """That they came twice. Rolls that the odds do not explain are for their own judge."""
    return die.cannot_recur(rolls, samplers) and die.fits([rolls], samplers, BY_CHANCE)


def _follows_its_seed(samplers: Parameters, beside: Parameters, echo: EchoClient) -> Outcome:
    """Rounding may tip one roll, so a seed has two tries. The other seed differs from it in one bit."""
    seed, given = beside["seed"], {**samplers, **beside}
    given.pop("stream", None)
    tries = (rolled_twice(echo, GROUP, **given) for _ in range(2))
    if not (rolls := next((first for _, first, second in tries if first == second), None)):
        return not_repeated(echo.replies[-1], seed)
    if not die.cannot_recur(rolls, samplers):
        return RIGHT
    reply, other = die.roll(echo, GROUP, **given | {"seed": seed ^ 1 << seed % _SEED_BITS})
    return not_changed(reply, seed) if other == rolls else RIGHT
