"""Intended changes: what a verdict says of each entry, and the entry that accepts today's differences."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from crux_contracts.judge.judgement import Judgement
from crux_contracts.model.cell_patterns import patterns_for
from crux_contracts.model.intended import AcceptedChange, IntendedChange
from crux_contracts.model.listing import first_few

ACCEPT = 'If that is intended: crux-contracts accept --reason "why"'

Judged = Mapping[str, Judgement]
"""By cell id."""


class _Seen(NamedTuple):
    cell: str
    had: str | None


def describe_intended(
    entries: Sequence[IntendedChange], judged: Judged
) -> tuple[list[dict[str, Any]], list[str]]:
    """For JSON, and as lines for people. Where no cell has a baseline, no entry has a bearing."""
    baselines = sorted({one.baseline for one in judged.values() if one.baseline})
    data, notes = [], []
    for entry in entries if baselines else ():
        reason, applies = entry.one_line_reason, entry.baseline in baselines
        cells = [cell for cell, one in judged.items() if any(_is_part(it, entry) for it in one.intended)]
        changes = list(dict.fromkeys(map(str, entry.changes)))
        terms = {"reason": reason, "baseline": entry.baseline, "changes": changes, "cells": cells}
        data.append(terms | {"applies": applies})
        if not applies:
            why = f"it is for the baseline {entry.baseline}, and this one is {first_few(baselines, 3)}"
            notes.append(f"the intended change `{reason}` can be removed: {why}")
        else:
            notes.append(unneeded_note(entry, judged) or f"intended change: {spell_intended(terms)}")
    return data, notes


def unneeded_note(entry: IntendedChange, judged: Judged) -> str | None:
    """For when the change has reached the baseline, which still states the same version."""
    named = [judged.get(cell) for change in entry.changes for cell in change.ids]
    if all(
        one and (one.verdict, one.baseline, one.intended) == ("GREEN", entry.baseline, ()) for one in named
    ):
        return f"remove the intended change `{entry.one_line_reason}`: its cells no longer differ"
    return None


def spell_intended(terms: Mapping[str, Any]) -> str:
    count = "1 cell" if len(terms["cells"]) == 1 else f"{len(terms['cells'])} cells"
    return f"{terms['reason']} ({first_few(terms['changes'], 4)}; {count}; against {terms['baseline']})"


def can_be_accepted(judgement: Judgement) -> bool:
    return judgement.verdict == "RED" and bool(judgement.baseline and judgement.subject.changes)


def entries_for(judged: Judged, reason: str) -> list[IntendedChange]:
    """One for each baseline. There are several only where hosts have builds that are known by their files."""
    by_baseline: dict[str, dict[tuple[str, float | None], list[_Seen]]] = {}
    for cell, judgement in judged.items():
        for change in judgement.subject.changes if can_be_accepted(judgement) else ():
            up_to = None if change.size is None else math.ceil(100 * (change.size + change.noise)) / 100
            changes = by_baseline.setdefault(judgement.baseline or "", {})
            changes.setdefault((change.what, up_to), []).append(_Seen(cell, change.had))
    return [
        IntendedChange(reason=reason, baseline=baseline, changes=_grouped(changes))
        for baseline, changes in by_baseline.items()
    ]


def _grouped(changes: Mapping[tuple[str, float | None], list[_Seen]]) -> list[AcceptedChange]:
    """Changes that were seen in the same cells share a line."""
    names: dict[tuple[tuple[str, ...], float | None, str], list[str]] = {}
    for (what, up_to), seen in changes.items():
        had = " ".join(sorted({one.had for one in seen if one.had}, key=lambda one: (len(one), one)))
        names.setdefault((tuple(patterns_for([one.cell for one in seen])), up_to, had), []).append(what)
    return [
        AcceptedChange(what=_bare(what), up_to=up_to, baseline_had=had or None, cells=_bare(lines))
        for (lines, up_to, had), what in names.items()
    ]


def _bare(values: Sequence[str]) -> str | list[str]:
    return values[0] if len(values) == 1 else list(values)


def _is_part(narrowed: IntendedChange, entry: IntendedChange) -> bool:
    is_same = (narrowed.reason, narrowed.baseline) == (entry.reason, entry.baseline)
    return is_same and narrowed.changes[0] in entry.changes
