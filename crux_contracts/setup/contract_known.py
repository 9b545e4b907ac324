"""`crux-contracts known`: entries in the contract for the failures that it does not know yet."""

from collections.abc import Container
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from crux_contracts.documents.edit.rewrite import edited
from crux_contracts.errors import CannotJudge
from crux_contracts.findings import Finding, Report, has_errors
from crux_contracts.gate.intended import ACCEPT, can_be_accepted
from crux_contracts.gate.known_drafts import as_written, draft_entries
from crux_contracts.gate.known_failures import can_be_followed, failure_in
from crux_contracts.gate.known_matching import unknown_reasons
from crux_contracts.gate.results import results_of, source_listing
from crux_contracts.measure.project_file import write_inside
from crux_contracts.model.versions import has_reached, is_version
from crux_contracts.plan.owed import plan_release
from crux_contracts.project.project import Project, open_project, open_receipts
from crux_contracts.project.source import source_digest
from crux_contracts.project.tree import FolderTree


def add_known_failures(
    root: Path,
    issue: str,
    until: str,
    profile: str | None,
    receipts: Path | None,
    passed: Container[str] = (),
) -> Report:
    """The entries that are there stay as they are, since to widen one is a weakening.

    The cells that have just `passed` their first attempt need no entry, and are not judged for one.
    """
    project = open_project(FolderTree(root), open_receipts(receipts))
    config, contract = project.config, project.readiness
    if config is None or contract is None:
        if project.reading_findings:
            return Report(project.reading_findings)
        raise CannotJudge(
            "there is no project here", "Without one, use `crux-contracts check --write-known`."
        )
    _refuse_bad_terms(project, issue, until)
    plan, listing = plan_release(project, profile), source_listing(project)
    plan = replace(plan, cells=[one for one in plan.cells if one.cell.id not in passed])
    results = results_of(project, plan, None if listing is None else source_digest(listing))
    if has_errors(results.plan.findings):
        return Report(results.plan.findings)
    if not (passed or any(one.current for one in results.records)):
        raise CannotJudge("no cell has a fresh receipt", "Run `crux-contracts measure` first.")
    # A drafted entry holds no number, so it would cover any later difference from the baseline.
    differing = [one for one in results.records if one.judgement and can_be_accepted(one.judgement)]
    left_out = {one.planned.cell.id for one in differing}
    failures = [failure_in(results, one) for one in results.records if one.planned.cell.id not in left_out]
    old = contract.value.known_failures
    added = draft_entries(failures, config.value.subject.name, old)
    written = [as_written(one, issue=issue, until=until) for one in added]
    path, data = contract.document.file, cast(dict[str, Any], contract.document.data)
    if written:
        wanted = data | {"known_failures": [*(data.get("known_failures") or []), *written]}
        write_inside(root, path, edited(path, project.files.tree.read(path), wanted))
    findings = [
        Finding("known-failure-vague", f"no entry was written for `{reason}`", cell=failure.ids[0])
        for failure in failures
        for reason in unknown_reasons([*old, *added], failure)
    ]
    notes = [f"added to {path}: {one.shows}" for one in added]
    unmeasured = sum(one.verdict in ("MISSING", "STALE", "UNMEASURED") for one in results.records)
    notes += [f"cells that are not measured get no entry: {unmeasured}"] if unmeasured else []
    if to_accept := [
        one.planned.cell.id for one in differing if unknown_reasons(old, failure_in(results, one))
    ]:
        notes.append(f"cells that differ from the baseline get no entry: {len(to_accept)}. {ACCEPT}")
    notes += [] if added or findings or to_accept else ["no failure lacks an entry"]
    return Report(findings, details={"known_failures": written, "differing": to_accept}, notes=notes)


def _refuse_bad_terms(project: Project, issue: str, until: str) -> None:
    """The gate would refuse each entry that had them."""
    if not can_be_followed(project, issue):
        raise CannotJudge(f"--issue `{issue}` is neither a URL nor a file of the project")
    if not is_version(until):
        raise CannotJudge(f"--until `{until}` is not a version, such as 1.2.0")
    if has_reached(project.version or "", until):
        raise CannotJudge(
            f"--until {until} must come after this version, {project.version or 'which is unknown'}"
        )
