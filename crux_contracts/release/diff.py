"""Two revisions compared: the state of their cells, and what each contract requires."""

from pathlib import Path
from typing import NamedTuple

from crux_contracts.errors import CannotJudge
from crux_contracts.findings import CellResult, Finding, Report, Severity
from crux_contracts.gate.assess import assess
from crux_contracts.gate.results import CellResults
from crux_contracts.model.receipt import major_of
from crux_contracts.project import paths
from crux_contracts.project.project import Project, open_project
from crux_contracts.release.gate import open_tree, profile_at
from crux_contracts.release.weakenings.compare import spread_since, uncompared, weakenings
from crux_contracts.release.weakenings.requirements import Requirements, lost

Cells = dict[str, CellResult]

_CELLS_SHOWN = 20


class Diff(NamedTuple):
    report: Report
    old: CellResults
    new: CellResults


def diff_releases(root: Path, old_rev: str, new_rev: str | None, *, profile: str | None = None) -> Diff:
    """Without `new_rev`, the newer side is the working folder."""
    old, new = (open_project(open_tree(root, rev)) for rev in (old_rev, new_rev))
    requirements, newer = Requirements.of(new), new_rev or "the working folder"
    if not old.has_config or requirements is None:
        side = newer if requirements is None else old_rev
        raise CannotJudge(f"{side} has no well-formed {paths.CONFIG} and {paths.READINESS} to compare")
    weakened = weakenings(old, requirements, old_rev, more=spread_since(old, requirements, old_rev))
    uncomparable = uncompared(old, requirements, old_rev)
    sides = [
        assess(one, profile_at(one, rev, profile), gate=True) for one, rev in ((old, old_rev), (new, new_rev))
    ]
    before, after = ({cell.id: cell for cell in side.report.cells} for side in sides)
    moved = _moved(before, after)
    findings = [
        *(_regression(before[cell], after[cell]) for cell in moved["regressed"]),
        *(one.finding for one in weakened),
        *uncomparable,
        *_protocol_findings(*(side.results.project for side in sides)),
    ]
    notes = [f"from {old_rev} ({old.version}) to {newer} ({new.version})"]
    notes += [line for how, cells in moved.items() for line in _listed(how, cells)]
    surface = _surface_changes(old, new)
    notes += [
        line for how, names in surface.items() if names for line in _listed(how.replace("_", " "), names)
    ]
    known = sides[1].report.known_failures
    notes += [f"known failure: {one}" for one in known]
    details = {"from": old_rev, "to": new_rev, **moved, "weakenings": [one.data for one in weakened]}
    details["known_failures"] = [one._asdict() for one in known]
    details |= {**surface, "subject": requirements.config.value.subject.name, "version": new.version}
    report = Report(
        findings,
        list(after.values()),
        details=details,
        notes=notes,
        known_failures=known,
        cells_must_pass=False,
    )
    return Diff(report, sides[0].results, sides[1].results)


def _surface_changes(old: Project, new: Project) -> dict[str, list[str]]:
    """The flags of a command that came or went are not listed again."""
    before, after = _flags_by_command(old), _flags_by_command(new)
    if not (before and after):
        before = after = {}

    def flags(side: dict[str, list[str]], other: dict[str, list[str]]) -> list[str]:
        return [f"{name} {flag}" for name in side if name in other for flag in lost(side[name], other[name])]

    return {
        "new_commands": lost(after, before),
        "removed_commands": lost(before, after),
        "new_flags": flags(after, before),
        "removed_flags": flags(before, after),
    }


def _flags_by_command(project: Project) -> dict[str, list[str]]:
    if project.surface is None:
        return {}
    surface = project.surface.value
    arguments = {"(every command)": surface.global_args} | {one.key: one.args for one in surface.commands}
    return {name: [flag for one in listed for flag in one.spellings] for name, listed in arguments.items()}


def _moved(before: Cells, after: Cells) -> dict[str, list[str]]:
    passed = [{cell.id for cell in side.values() if cell.state == "passed"} for side in (before, after)]
    both = [cell for cell in after if cell in before]
    return {
        "regressed": [cell for cell in both if cell in passed[0] and cell not in passed[1]],
        "recovered": [cell for cell in both if cell in passed[1] and cell not in passed[0]],
        "appeared": [cell for cell in after if cell not in before],
        "vanished": [cell for cell in before if cell not in after],
    }


def _listed(how: str, cells: list[str]) -> list[str]:
    more = len(cells) - _CELLS_SHOWN
    rest = [f"  and {more} more, which --format json lists"] if more > 0 else []
    return [f"{how}: {len(cells)}", *(f"  {cell}" for cell in cells[:_CELLS_SHOWN]), *rest]


def _regression(was: CellResult, now: CellResult) -> Finding:
    """A cell that is only waiting to be measured is not known to be worse."""
    severity: Severity = "error" if now.state == "failed" else "warning"
    message = f"{now.id} was {was.verdict} and is {now.verdict}"
    return Finding("cell-regressed", message, None, severity, now.id, cause=f"was passing, now {now.verdict}")


def _protocol_findings(old: Project, new: Project) -> list[Finding]:
    before, after = (
        sorted({major_of(line.protocol) for lines in attempts for line in lines})
        for attempts in (project.evidence.attempts(project.version or "").values() for project in (old, new))
    )
    if not before or not after or before == after:
        return []
    message = f"measured under protocol {' and '.join(before)}, then {' and '.join(after)}"
    return [Finding("protocol-differs", message, severity="warning")]
