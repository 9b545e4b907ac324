"""Known failures written from the cells that failed, for `check` and for a contract alike."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from crux_contracts.gate.known_matching import Failure, says_enough, unknown_reasons
from crux_contracts.judge.causes import Wording, shared_text, wording
from crux_contracts.model.cell_patterns import patterns_for
from crux_contracts.model.known_file import KnownCases
from crux_contracts.model.readiness import KnownEntry
from crux_contracts.outcome import Figure

_NOISE = 1.25
"""The factor by which a time, a rate or an amount of memory may be worse in the next run."""
_Limit = tuple[tuple[str, float], ...]


def draft_entries(
    failures: Iterable[Failure], subject: str, known: Sequence[KnownEntry] = ()
) -> list[KnownCases]:
    """One entry for each cause that the `known` ones lack. It names exactly the cells that have that cause.

    A failure that says too little to tell it from any other, such as a bare exit status, gets none.
    """
    causes: dict[tuple[str, bool, _Limit, tuple[str, ...]], list[tuple[str, Wording]]] = {}
    for failure in failures:
        for reason in unknown_reasons(known, failure):
            words = wording(reason.removeprefix(f"{subject}: "), is_dictated=failure.is_dictated)
            verdict = "RED" if failure.verdict == "FLAKY" else failure.verdict
            is_flaky = failure.verdict == "FLAKY" or failure.is_noise
            cause = verdict, is_flaky, _limit(failure.figure if verdict == "RED" else None), words.fixed
            causes.setdefault(cause, []).append((failure.ids[0], words))
    entries = []
    for (verdict, is_flaky, limit, _), members in causes.items():
        cells, shows = [cell for cell, _ in members], shared_text([words for _, words in members])
        if says_enough(shows, subject, cells):
            data = {"cells": cells_value(patterns_for(cells)), "shows": shows, "verdict": verdict}
            entries.append(KnownCases.model_validate(data | {"flaky": is_flaky} | dict(limit)))
    return entries


def _limit(figure: Figure | None) -> _Limit:
    """`shows` holds no number, so without this an entry would cover any figure, however much worse."""
    if figure is None:
        return ()
    if figure.unit == "%":
        return (("at_least", math.floor(100 * figure.value) / 100),)
    if figure.unit.startswith("tokens"):
        return (("at_least", float(f"{figure.value / _NOISE:.3g}")),)
    return (("at_most", float(f"{max(figure.value, 0) * _NOISE:.3g}")),)


def cells_value(patterns: list[str]) -> str | list[str]:
    return patterns[0] if len(patterns) == 1 else patterns


def as_written(entry: KnownEntry, **terms: str) -> dict[str, Any]:
    """Its keys for a YAML file, with `terms` such as a contract's `issue` and `until`.

    Only a RED entry fits a contract. The cells come last, since they may be many.
    """
    data = entry.model_dump(exclude_defaults=True)
    cells = data.pop("cells")
    return data | terms | {"cells": cells}
