"""Comparing sequences between engines: token ids, or the bytes of a rendered template."""

from collections.abc import Callable, Mapping, Sequence

from crux_contracts.model.check import Attempt
from crux_contracts.model.observation import Observation
from crux_contracts.outcome import RIGHT, Outcome, wrong

Tokens = tuple[int, ...] | bytes


def first_difference(left: Sequence[object], right: Sequence[object]) -> int | None:
    """The first index at which two sequences differ; for a prefix, its length; None if they are equal."""
    if left == right:
        return None
    pairs = enumerate(zip(left, right, strict=False))
    return next((index for index, (one, other) in pairs if one != other), min(len(left), len(right)))


def same_as_all(attempt: Attempt, value: Callable[[Observation], Tokens]) -> Outcome:
    """Right if the subject's value is every comparator's. Else says where, and who is the odd one out."""
    found = differences(attempt, value)
    if not found:
        return RIGHT
    values = {name: value(seen) for name, seen in {attempt.subject: attempt.seen, **attempt.others}.items()}
    return wrong(found[0])._replace(notes=(*found[1:], *_odd_one_out(values)))


def differences(attempt: Attempt, value: Callable[[Observation], Tokens]) -> list[str]:
    own, others = value(attempt.seen), {name: value(seen) for name, seen in attempt.others.items()}
    unit = "byte" if isinstance(own, bytes) else "index"
    return [
        f"{attempt.subject} and {name} differ at {unit} {at}: {_shown(own, at)} against {_shown(other, at)}"
        for name, other in others.items()
        if (at := first_difference(own, other)) is not None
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
