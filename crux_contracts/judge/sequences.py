"""Cells that compare sequences: token ids, a rendered template, greedy output."""

from collections.abc import Mapping
from typing import Literal, assert_never

from crux_contracts.judge.conduct import NOT_RUN, failed_run, unverified_device
from crux_contracts.judge.corroboration import explained
from crux_contracts.judge.judgement import RIGHT, Judgement, Standing, no_answer, wrong
from crux_contracts.model.criteria import Criteria
from crux_contracts.model.observation import Observation

Tokens = tuple[int, ...] | bytes
Compared = Literal["ids", "rendered", "greedy"]


def first_difference(left: Tokens, right: Tokens) -> int | None:
    """The first index at which two sequences differ; for a prefix, its length; None if they are equal."""
    if left == right:
        return None
    pairs = enumerate(zip(left, right, strict=False))
    return next((index for index, (one, other) in pairs if one != other), min(len(left), len(right)))


def judge_sequences(owes: Compared, criteria: Criteria, observations: Mapping[str, Observation]) -> Judgement:
    values: dict[str, Tokens] = {}
    standings: dict[str, Standing] = {}
    for name in (criteria.subject, *criteria.comparators):
        value = _produced(owes, criteria, observations.get(name))
        if isinstance(value, Standing):
            standings[name] = value
        else:
            standings[name], values[name] = RIGHT, value
    subject = standings.pop(criteria.subject)
    absent = explained(standings)
    if not subject.answered:
        reasons = (f"{criteria.subject}: {subject.why}", *absent)
        return Judgement("RED" if subject.measured else "UNJUDGED", subject, standings, reasons)
    if len(values) == 1 and not (owes == "greedy" and criteria.corroboration == "oracle"):
        return Judgement("UNJUDGED", subject, standings, ("no comparator gave a value to compare", *absent))
    differences = _differences(criteria.subject, values)
    if owes == "greedy":
        remarks = (*_partings(criteria, values, observations), *absent)
        alone = differences and len(differences) == len(values) - 1
        doubt = f"its tokens differ from every comparator's: {'; '.join(differences)}" if alone else None
        return Judgement("GREEN", subject, standings, (), remarks, doubt)
    if not differences:
        return Judgement("GREEN", subject, standings, (), tuple(absent))
    reasons = (*differences, *_odd_one_out(values))
    return Judgement("RED", wrong(differences[0]), standings, reasons, tuple(absent))


def _produced(owes: Compared, criteria: Criteria, seen: Observation | None) -> Tokens | Standing:
    """The engine's value, or how it stands without one."""
    if seen is None:
        return NOT_RUN
    if standing := failed_run(seen, criteria.lane):
        return standing
    ids = tuple(seen.ids or ())
    match owes:
        case "rendered":
            return (seen.rendered or "").encode(errors="surrogatepass") or no_answer("no rendered prompt")
        case "ids":
            return ids or no_answer("no token ids")
        case "greedy" if not ids:
            return no_answer("no token ids")
        case "greedy" if len(ids) >= 8 and len(set(ids)) == 1:
            return no_answer(f"degenerate: token {ids[0]} throughout")
        case "greedy":
            return unverified_device(seen.device, criteria.lane) or ids
    assert_never(owes)


def _differences(subject: str, values: Mapping[str, Tokens]) -> list[str]:
    own = values[subject]
    unit = "byte" if isinstance(own, bytes) else "index"
    return [
        f"{subject} and {name} differ at {unit} {at}: {_shown(own, at)} against {_shown(value, at)}"
        for name, value in values.items()
        if (at := first_difference(own, value)) is not None
    ]


def _shown(value: Tokens, at: int) -> str:
    if at == len(value):
        return "the end"
    return repr(value[at : at + 24].decode(errors="replace")) if isinstance(value, bytes) else str(value[at])


def _odd_one_out(values: Mapping[str, Tokens]) -> list[str]:
    camps: dict[Tokens, list[str]] = {}
    for name, value in values.items():
        camps.setdefault(value, []).append(name)
    largest, *others = sorted(camps.values(), key=len, reverse=True)
    if len(largest) == 1:
        return []
    if len(others) == 1 and len(others[0]) == 1:
        return [f"{others[0][0]} is the odd one out: {', '.join(largest)} agree"]
    return ["the engines split: " + " against ".join(", ".join(camp) for camp in (largest, *others))]


def _partings(
    criteria: Criteria, values: Mapping[str, Tokens], observations: Mapping[str, Observation]
) -> list[str]:
    own, remarks = values[criteria.subject], []
    for name in (name for name in criteria.comparators if name in values):
        at = first_difference(own, values[name])
        if at is None:
            remarks.append(f"{name}: the same {len(own)} tokens")
            continue
        cosine = observations[name].divergence_cosine
        there = "" if cosine is None else f", where the logits' cosine is {cosine:.6f}"
        remarks.append(f"{name}: first divergence at index {at}{there}")
    return remarks
