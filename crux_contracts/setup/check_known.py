"""The known-failures file held against one run of `check`: what it excuses, and what it has too much of."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from crux_contracts.errors import CannotJudge
from crux_contracts.findings import Finding, KnownFailure, Severity
from crux_contracts.gate.intended import unneeded_note
from crux_contracts.gate.known_matching import Failure, covering, says_enough, showing
from crux_contracts.model.cell_patterns import only_id
from crux_contracts.model.known_file import KnownCases, KnownFile
from crux_contracts.model.listing import first_few
from crux_contracts.model.parse import Loaded, parse_content
from crux_contracts.setup.check_models import Models
from crux_contracts.setup.check_run import CheckResult
from crux_contracts.setup.targets import SUBJECT

_PASSED_OVER = re.compile(r"the (template|family) (\S+) ([^:]*)")
_COMES_AND_GOES = "A failure that comes and goes needs `flaky: true`."


def read_known(path: Path) -> Loaded[KnownFile]:
    return parsed_known(path, content_of(path))


def content_of(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        raise CannotJudge(f"there is no file {path}", f"Write it with --write-known {path}.") from None
    except OSError as error:
        raise CannotJudge(f"cannot read {path}: {error.strerror}") from None


def parsed_known(path: Path, content: bytes) -> Loaded[KnownFile]:
    loaded, findings = parse_content(str(path), content, KnownFile)
    if loaded is None:
        mistakes = first_few([f"{one.location}: {one.message}" for one in findings], 3)
        raise CannotJudge(mistakes, findings[0].hint)
    return loaded


def failure_of(result: CheckResult) -> Failure | None:
    """None if it passed, or if nothing was learnt."""
    if result.word in ("GREEN", "UNMEASURED"):
        return None
    outcome = result.judgement.subject
    return Failure(
        result.planned.cell.ids,
        "RED" if result.has_failed else result.word,
        outcome.faults or [result.why],
        is_dictated=outcome.dictated is not None,
        is_noise=outcome.obstacle == "noisy",
        figure=outcome.figure,
    )


def _of_a_template(why: str) -> Failure:
    """A template or a family that was passed over has no cells, so it stands for them itself."""
    found = _PASSED_OVER.match(why)
    return Failure([f"{found[1]}/{found[2]}" if found else "template"], "N/A", [found[3] if found else why])


def is_known(file: Loaded[KnownFile] | None, result: CheckResult) -> bool:
    """Before the run is over, as for --fail-fast."""
    failure = failure_of(result)
    return bool(file and failure and covering(file.value.known_failures, failure))


class KnownInRun:
    def __init__(self, file: Loaded[KnownFile], results: Sequence[CheckResult], models: Models) -> None:
        self.file, self._results, self._models = file, results, models
        self.failures = [*filter(None, map(failure_of, results)), *map(_of_a_template, models.passed_over)]
        self.passed: list[Sequence[str]] = [one.planned.cell.ids for one in results if one.word == "GREEN"]
        self.passed += [[f"template/{one.name}"] for one in models.templates]
        self.passed += [[f"family/{one.family}"] for one in results if one.family]

    @cached_property
    def in_force(self) -> list[KnownCases]:
        return [one for one in self.file.value.known_failures if self.says_enough(one)]

    @cached_property
    def _covering(self) -> dict[str, list[KnownCases]]:
        return {one.ids[0]: covering(self.in_force, one) for one in self.failures}

    @property
    def results(self) -> list[CheckResult]:
        return [replace(one, is_known=bool(self._covering.get(one.cell))) for one in self._results]

    @property
    def passed_over(self) -> list[str]:
        """Why each template that the file does not list was passed over."""
        return [why for why in self._models.passed_over if not covering(self.in_force, _of_a_template(why))]

    @property
    def listed(self) -> list[KnownFailure]:
        """The entries that cover a cell."""
        cells = {one.cell for one in self._results}
        covered = [(cell, entries) for cell, entries in self._covering.items() if cell in cells]
        each = (one.covering([cell for cell, its in covered if one in its]) for one in self.in_force)
        return [one for one in each if one.cells]

    def outdated(self, entry: KnownCases) -> list[str]:
        """The cells that it names, and that were measured and do not fail in its way."""
        if entry.flaky:
            return []
        others = [one.ids for one in self.failures if entry.names(one.ids) and not showing([entry], one)]
        # An entry for a whole check is needed for as long as one of its cases fails.
        needed = {group for one in self.failures if showing([entry], one) for group in one.ids[1:]}
        whole = {group for group in needed if entry.names([group])}
        return [ids[0] for ids in (*self.passed, *others) if entry.names(ids) and whole.isdisjoint(ids)]

    def findings(self, *, strict: bool) -> Iterator[Finding]:
        severity: Severity = "error" if strict else "warning"
        still_failing = {cell for cell, entries in self._covering.items() if not entries}
        for index, entry in enumerate(self.file.value.known_failures):
            if entry not in self.in_force:
                message = f"`{entry.shows}` says no more than a cell's id or an exit status"
                yield Finding("known-failure-vague", message, self.file.at("known_failures", index, "shows"))
            elif fixed := [one for one in self.outdated(entry) if one not in still_failing]:
                is_whole = not (any(showing([entry], one) for one in self.failures) or self._unasked(entry))
                remedy = "remove this entry" if is_whole else "remove them from this entry"
                message = f"{first_few(fixed, 3)} no longer shows `{entry.shows}`: {remedy}"
                is_spelt_out = set(fixed) <= set(map(only_id, entry.globs))
                hint = "--write-known does that. " * is_spelt_out + _COMES_AND_GOES
                at = self.file.at("known_failures", index)
                yield Finding("known-failure-fixed", message, at, severity, hint=hint)
        judged = {one.cell: one.judgement for one in self._results}
        for index, change in enumerate(self.file.value.intended_changes):
            if note := unneeded_note(change, judged):
                at = self.file.at("intended_changes", index)
                yield Finding("known-failure-fixed", note, at, severity)
        if new := [one for one in self.failures if one.ids[0] in still_failing]:
            yield self._new(new)

    def _unasked(self, entry: KnownCases) -> bool:
        """Whether it spells out a cell that was not measured."""
        asked = {one for ids in (*self.passed, *(one.ids for one in self.failures)) for one in ids}
        return not asked.issuperset(filter(None, map(only_id, entry.globs)))

    def _new(self, new: Sequence[Failure]) -> Finding:
        entries = self.file.value.known_failures
        named = {one.ids[0] for one in new if any(entry.names(one.ids) for entry in entries)}
        cells = [one.ids[0] + " (it now fails in another way)" * (one.ids[0] in named) for one in new]
        message = f"{self.file.document.file} does not cover {first_few(cells, 3)}"
        return Finding("check-new-failure", message, self.file.at())

    def says_enough(self, entry: KnownCases) -> bool:
        named = [one.ids[0] for one in self.failures if entry.names(one.ids)]
        return says_enough(entry.shows, SUBJECT, named)
