"""Whether a server reuses a prompt that it has seen, and whether it does so as much as the baseline."""

from collections.abc import Callable

from crux_contracts.checks.state_models import Model
from crux_contracts.checks.state_trial import Trial
from crux_contracts.plugin import RIGHT, BaselineChange, Figure, Outcome, Reply, changed, wrong

_TRIES = 3
"""A busy server may lose an entry, and a gateway may pass a request to another replica."""
_LETTERS = 80
_LEAST_SHARE = 0.4
_LEAST_TIMED_S = 0.2
"""Below this, a busy machine's delays could pass for a lost cache."""
_WITH_USAGE = {"stream_options": {"include_usage": True}}
_COUNTED, _TIMED = "prompt counted as cached", "time that the cache saves"

Revisit = Callable[[Trial, str], tuple[Reply, Reply]]
"""Sends a new prompt that starts with these letters, and later one that a cache would help."""


def same_start(trial: Trial, start: str) -> tuple[Reply, Reply]:
    first = trial.prime(f"{start}1", max_tokens=1)
    second = trial.prime(f"{start}2", "after a prompt with the same start", max_tokens=1)
    trial.prime(f"{start[:-16]}3", "in a stream", _WITH_USAGE, max_tokens=1, stream=True)
    return first, second


def next_turn(trial: Trial, start: str) -> tuple[Reply, Reply]:
    first = trial.prime(f"{start}1", max_tokens=1)
    prompt = (f"{start}1", trial.said((start,), first), "2")
    return first, trial.prime(prompt, "in the next turn", max_tokens=1)


def after_others(others: int, trial: Trial, start: str) -> tuple[Reply, Reply]:
    first = trial.prime(f"{start}1", max_tokens=1)
    trial.elsewhere(others)
    return first, trial.prime(f"{start}1", f"after {others} other conversations", max_tokens=1)


def is_reused(revisit: Revisit, model: Model) -> Outcome:
    """By the server's count or, if it gives none, by the time to the first token."""
    pairs, untrue = [], []
    for attempt in range(_TRIES):
        trial = Trial(model, attempt, set())
        pairs.append(revisit(trial, trial.letters("start", max(_LETTERS, model.filler))))
        untrue += (doubts := list(trial.doubts()))[:1]
        if len(untrue) > 1 or any(one.weight == "certain" for one in untrue):
            return untrue[-1].outcome
        if not doubts and _counted_share(*pairs[-1]) >= _LEAST_SHARE:
            break
    last, figure = pairs[-1][1], _figure(pairs, may_time=not model.is_small)
    if figure is None:
        return last.not_applicable("it counts no cached tokens, and answers too quickly to be timed")
    if figure.value < _LEAST_SHARE:
        return last.not_applicable(f"no cache shows: {_told(figure)}")._replace(figure=figure)
    return RIGHT._replace(figure=figure, exchange=last.number)


def against_the_baseline(name: str, ours: Outcome, theirs: Outcome) -> Outcome:
    """Only a loss of half counts, so that two builds near the limit do not differ by chance."""
    was, now = theirs.figure, ours.figure
    if not (theirs.correct and was and (ours.correct or ours.obstacle == "not-applicable")):
        return ours
    if now.value < was.value / 2 if now else was.label == _COUNTED:
        what = _told(now) if now else "it counts no cached tokens"
        failure = wrong(f"the cache is lost: {what}, and in {name} {_told(was)}")._replace(
            exchange=ours.exchange
        )
        return changed([BaselineChange("lost cache", failure)], RIGHT)
    return ours


def _counted_share(first: Reply, second: Reply) -> float:
    """Of the first prompt, less the template's start, which is cached in any case."""
    known = first.cached_tokens or 0
    share = ((second.cached_tokens or 0) - known) / max((first.prompt_tokens or 0) - known, 1)
    return min(max(share, 0), 1)


def _figure(pairs: list[tuple[Reply, Reply]], *, may_time: bool) -> Figure | None:
    if any(second.cached_tokens is not None for _, second in pairs):
        return Figure(_COUNTED, "", max(_counted_share(*one) for one in pairs))
    cold, warm = (min(one.exchange.seconds for one in replies) for replies in zip(*pairs, strict=True))
    return Figure(_TIMED, "", max(1 - warm / cold, 0)) if may_time and cold >= _LEAST_TIMED_S else None


def _told(figure: Figure) -> str:
    return f"the share of the {figure.label} is {figure.value:.0%}"
