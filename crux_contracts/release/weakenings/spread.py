"""Known failures that have come to cover more cells, though nobody edited them."""

import re
from collections.abc import Iterator, Sequence

from crux_contracts.gate.known_failures import KnownFailures
from crux_contracts.gate.results import CellResults, read_results
from crux_contracts.model.listing import first_few
from crux_contracts.model.readiness import KnownFailureEntry, Readiness
from crux_contracts.release.weakenings.requirements import Requirements, Weakening, fingerprint


def spread(old: Requirements, new: Requirements, tag_message: str) -> Iterator[Weakening]:
    """Where the old release's receipts are not in its commit, its tag says how many cells were covered."""
    before = old.readiness.value.known_failures
    if not (before and new.readiness.value.known_failures):
        return
    today = list(_results(new))
    now = _covered(new.readiness.value, today)
    ids = {planned.cell.id: planned.cell.ids for results in today for planned in results.plan.cells}
    then = list(_results(old))
    measured = any(record.attempts for results in then for record in results.records)
    excused = {cell for cells in _covered(old.readiness.value, then) for cell in cells}
    # A later release of ours may find a receipt stale that was covered in its day.
    excused |= {
        record.planned.cell.id
        for results in then
        for record in results.records
        if record.verdict == "STALE" and record.attempts[-1].verdict == "RED"
    }
    for index, (entry, cells) in enumerate(zip(new.readiness.value.known_failures, now, strict=True)):
        earlier = [one for one in before if one.is_in(entry.shows) or entry.is_in(one.shows)]
        # A cell that the old entries did not name comes with an edit, which is a weakening by itself.
        named = {cell for cell in cells if any(one.names(ids[cell]) for one in earlier)}
        added = named - excused
        if not measured and len(named) <= sum(_count_in(tag_message, one) for one in earlier):
            continue
        if added:
            name, more = f"known failure of {earlier[0].patterns[0]}", sorted(added)
            digest = f" ({fingerprint(more)})" if len(more) > 1 else ""
            change = f"{name} now also covers {first_few(more, 1)}{digest}"
            yield Weakening(change, new.readiness.at("known_failures", index, "cells"))


def _results(requirements: Requirements) -> Iterator[CellResults]:
    return (read_results(requirements.project, name, None) for name in requirements.readiness.value.profiles)


def _covered(readiness: Readiness, profiles: Sequence[CellResults]) -> list[set[str]]:
    """The cells of each entry, in any profile."""
    covered: list[set[str]] = [set() for _ in readiness.known_failures]
    for results in profiles:
        for cells, known in zip(covered, KnownFailures(results).listed, strict=False):
            cells.update(known.cells)
    return covered


def _count_in(tag_message: str, entry: KnownFailureEntry) -> int:
    patterns = re.escape(" ".join(", ".join(entry.patterns).split()))
    found = re.search(rf"^Crux-Known-Failure: {patterns} \(([0-9]+) cells?\)", tag_message, re.MULTILINE)
    return int(found[1]) if found else 0
