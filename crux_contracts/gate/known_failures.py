"""Known failures: which failed cells each entry covers, and what makes an entry itself an error."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from urllib.parse import urlsplit

from crux_contracts.documents.document import Step
from crux_contracts.findings import Finding, KnownFailure, Location
from crux_contracts.gate.flakes import OUT_OF_TIME, failure_at, wavers
from crux_contracts.gate.known_matching import Failure, covering, says_enough
from crux_contracts.gate.results import CellResults, Record
from crux_contracts.judge.judgement import Judgement
from crux_contracts.model.cell_patterns import expanded, matcher
from crux_contracts.model.listing import first_few
from crux_contracts.model.readiness import KnownFailureEntry
from crux_contracts.model.versions import has_reached, raised, release_numbers
from crux_contracts.plan.owed import Plan
from crux_contracts.project.project import Project

_WAVERS = "its output does not repeat"


def failure_reason(subject: str, judgement: Judgement) -> str:
    """Why the cell failed. What the comparators did is left out, or `right: ollama` would cover any fault."""
    if judgement.subject.correct:
        return "; ".join(judgement.reasons)
    of_others = tuple(f"{name}: " for name in ("right", *judgement.comparators) if name != subject)
    return "; ".join(reason for reason in judgement.reasons if not reason.startswith(of_others))


def _each_fault(subject: str, judgement: Judgement) -> list[str]:
    return [f"{subject}: {one}" for one in judgement.subject.faults] or [failure_reason(subject, judgement)]


def failure_reasons(results: CellResults, record: Record) -> list[str]:
    """Of a RED or FLAKY cell, the reason of each failed attempt of today's build, the current one first."""
    if record.verdict not in ("RED", "FLAKY") or record.current is None or record.judgement is None:
        return []
    planned, current = record.planned, record.current.value
    subject = planned.job.criteria.subject
    reasons = _each_fault(subject, record.judgement) if record.verdict == "RED" else []
    quickest = results.flakes.quickest(planned, record.current)
    for other in results.flakes.others(planned, record.current):
        if failure := failure_at(planned, other.value, current, quickest):
            reasons += _each_fault(subject, failure)
        elif record.verdict == "FLAKY" and wavers(planned, other.value, current):
            reasons.append(_WAVERS)
    return reasons


def failure_in(results: CellResults, record: Record) -> Failure:
    """It has no reasons unless the cell is RED or FLAKY."""
    is_dictated = record.judgement is not None and record.judgement.subject.dictated is not None
    reasons, figure = failure_reasons(results, record), record.judgement and record.judgement.subject.figure
    return Failure(record.planned.cell.ids, record.verdict, reasons, is_dictated, figure=figure)


def _named_by_each(entries: Sequence[KnownFailureEntry], records: Sequence[Record]) -> Iterator[list[Record]]:
    places = defaultdict(list)
    for at, record in enumerate(records if entries else ()):
        for one in record.planned.cell.ids:
            places[one].append(at)
    for entry in entries:
        named = {at for one in matcher(*entry.patterns).among(places) for at in places[one]}
        yield [records[at] for at in sorted(named)]


class KnownFailures:
    """The contract's entries, held against one profile's cells."""

    def __init__(self, results: CellResults) -> None:
        self._results = results
        self._project = project = results.project
        self._subject = project.config.value.subject.name if project.config else ""
        written = project.readiness.value.known_failures if project.readiness and results.plan.profile else []
        self._named = list(zip(written, _named_by_each(written, results.records), strict=True))

    @cached_property
    def listed(self) -> list[KnownFailure]:
        """Every entry, with the cells that it covers.

        Each failed attempt must be known. Otherwise a crash could be measured again until it failed in the
        known way.
        """
        in_force = [entry for entry, named in self._named if self._is_in_force(entry, named)]
        failed = {one.planned.cell.id: one for _, named in self._named for one in named}
        own = {cell: covering(in_force, failure_in(self._results, one)) for cell, one in failed.items()}
        return [
            entry.covering([cell for cell in _ids(named) if entry in own[cell]])
            for entry, named in self._named
        ]

    @cached_property
    def covered(self) -> set[str]:
        return {cell for known in self.listed for cell in known.cells}

    def near_miss(self, record: Record) -> str | None:
        """Why an entry that names a failed cell does not cover it, or what entry would."""
        if record.judgement and record.judgement.subject.why == OUT_OF_TIME:
            return (
                "Raise the profile's `timeout_s`. If it hangs for that whole limit in every attempt, "
                f"a known failure with `shows: {OUT_OF_TIME}` can name it."
            )
        reasons = failure_reasons(self._results, record)
        for entry, named in self._named:
            if reasons and entry.names(record.planned.cell.ids) and self._is_in_force(entry, named):
                if entry.is_in(reasons[0]) and not entry.allows(failure_in(self._results, record).value):
                    return "A known failure names this cell, but its figure is beyond that entry's limit."
                if all(map(entry.is_in, reasons)):
                    return "A known failure names this cell, but it does not say `flaky: true`."
                if record.judgement and len(record.judgement.subject.faults) > 1:
                    known = [one for one, _ in self._named if one.names(record.planned.cell.ids)]
                    new = [why for why in reasons if not any(one.is_in(why) for one in known)]
                    return f"Each of its faults needs a known failure, and none shows: {first_few(new, 3)}"
                is_earlier = record.verdict == "FLAKY" or entry.is_in(reasons[0])
                which = "an earlier attempt of this build" if is_earlier else "it"
                return f"A known failure names this cell, but {which} failed without `{entry.shows}`."
        return None

    def findings(self, other_plans: Sequence[Plan]) -> Iterator[Finding]:
        """An entry may be about the cells of another profile, so its globs are tried on those too."""
        plans = (self._results.plan, *other_plans) if self._named else ()
        owed = {one for plan in plans for planned in plan.cells for one in planned.cell.ids}
        for index, (entry, named) in enumerate(self._named):
            yield from self._mistakes(index, entry, named)
            for number, pattern in enumerate(entry.patterns):
                globs = [] if pattern in owed else expanded(pattern)
                unmatched = [one for one in globs if one not in owed and not any(map(matcher(one), owed))]
                if owed and unmatched:
                    at = self._at(index, "cells", *([] if isinstance(entry.cells, str) else [number]))
                    yield Finding("known-failure-unmatched", f"`{unmatched[0]}` matches no cell", at)
            green = _ids(_fixed(entry, named))
            if green and not entry.flaky:
                is_whole = len(green) == len(named)
                remedy = "remove the entry" if is_whole else "remove the entry, or narrow its `cells`"
                message = f"this is fixed: {remedy} ({first_few(green, 3)} passed)"
                yield Finding("known-failure-fixed", message, self._at(index, "cells"))

    def _mistakes(self, index: int, entry: KnownFailureEntry, named: Sequence[Record]) -> Iterator[Finding]:
        if self._has_expired(entry):
            version = self._project.version or "unknown"
            message = f"the entry ends at {entry.until}, and this is version {version}"
            message += "" if release_numbers(version) else ", which has no number to compare"
            yield Finding("known-failure-expired", message, self._at(index, "until"))
        if not says_enough(entry.shows, self._subject, _ids(named)):
            message = f"`{entry.shows}` says no more than a cell's id, the subject's name or an exit status"
            yield Finding("known-failure-vague", message, self._at(index, "shows"))
        if not can_be_followed(self._project, entry.issue):
            message = f"`{entry.issue}` is neither a URL nor a file of the project"
            yield Finding("known-failure-untracked", message, self._at(index, "issue"))

    def _is_in_force(self, entry: KnownFailureEntry, named: Sequence[Record]) -> bool:
        return not self._has_expired(entry) and says_enough(entry.shows, self._subject, _ids(named))

    def _has_expired(self, entry: KnownFailureEntry) -> bool:
        return has_reached(self._project.version or "", entry.until)

    def _at(self, index: int, *path: Step) -> Location:
        assert self._project.readiness
        return self._project.readiness.at("known_failures", index, *path)


def can_be_followed(project: Project, issue: str) -> bool:
    try:
        link = urlsplit(issue)
    except ValueError:
        return False
    if link.scheme in ("http", "https"):
        return bool(link.netloc)
    page = posixpath.normpath(issue.partition("#")[0])
    return not page.startswith(("/", "../")) and project.files.tree.exists(page)


def _fixed(entry: KnownFailureEntry, named: Sequence[Record]) -> list[Record]:
    """An entry for a whole check is needed for as long as one of its cases does not pass."""
    unsettled = {record.planned.cell.group for record in named if record.verdict != "GREEN"}
    return [
        record
        for record in named
        if record.verdict == "GREEN"
        and not ((group := record.planned.cell.group) and group in unsettled and entry.names([group]))
    ]


def ready_entry(results: CellResults, record: Record) -> str | None:
    """YAML that would cover a failed cell until the next minor version, if its failure has text to match."""
    from crux_contracts.documents.edit.emit import block
    from crux_contracts.gate.known_drafts import as_written, draft_entries

    entries = draft_entries([failure_in(results, record)], record.planned.job.criteria.subject)
    until = raised(results.project.version or "")
    written = [as_written(one, issue="https://example.com/issues/1", until=until) for one in entries]
    return "\n".join(block({"known_failures": written})) if written else None


def _ids(records: Sequence[Record]) -> list[str]:
    return [record.planned.cell.id for record in records]
