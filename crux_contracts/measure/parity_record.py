"""`parity record`: one run of a parity cell, kept as a record to calibrate with and never as a receipt."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from crux_contracts.engines.protocol import SourceWeights
from crux_contracts.errors import CannotJudge
from crux_contracts.judge.run_errors import NOT_RUN, failed_run
from crux_contracts.measure.local_host import open_local_host
from crux_contracts.measure.machine import Task, TaskResult
from crux_contracts.model.readiness import SELF
from crux_contracts.parity.logits import rows_of, summary_of
from crux_contracts.parity.records import MeasuredModel, ParityRecord, Side
from crux_contracts.plan.owed import Plan, plan_release
from crux_contracts.plan.planned import PlannedCell
from crux_contracts.plan.scope import listing
from crux_contracts.project.project import open_project
from crux_contracts.project.tree import FolderTree
from crux_contracts.system.atomic import write_atomic


def record_parity(
    root: Path,
    cell_id: str,
    output: Path,
    *,
    profile: str | None = None,
    model_folders: Sequence[Path] = (),
    stand_in: Path | None = None,
) -> str:
    """Returns the figures in a line. `stand_in` is run in place of the cell's file, against its reference."""
    project = open_project(FolderTree(root))
    plan = plan_release(project, profile)
    cell, job, *_ = _owed(plan, cell_id)
    assert project.config and plan.profile and cell.model
    subject, reference = job.criteria.subject, next(iter(job.criteria.comparators), None)
    pinned = project.pinned_weights(cell.model.sha256)
    with open_local_host(root, project.config.value, [stand_in] if stand_in else model_folders) as local_host:
        scan = local_host.scan([cell.host])[cell.host]
        held = [one.sha256 for one in scan.models if stand_in or one.sha256 == cell.model.sha256]
        if not held:
            raise CannotJudge(f"{cell.model.file} was not found", "Name its folder with --models DIR.")
        request = job.request.model_copy(update={"model": held[0]})
        weights = SourceWeights(*pinned) if pinned else None
        task = Task(cell.host, subject, scan.builds[subject], request, plan.profile.timeout_s, weights)
        if reference:
            on_cpu = request.model_copy(update={"lane": "cpu"})
            other = replace(task, engine=reference, build=scan.builds.get(reference), request=on_cpu)
            task = replace(task, reference=other)
        version = local_host.statement(cell.host, None).version_line or project.version or subject
        outcome = local_host.do(task)
    if not (positions := outcome.observation.positions):
        raise CannotJudge(f"{cell_id} gave no figures: {_why_not(outcome)}")
    theirs = outcome.reference and outcome.reference.observation.version
    record = ParityRecord(
        schema="crux-parity-record/v1",
        model=MeasuredModel(file=cell.model.file, sha256=held[0]),
        host=cell.host,
        subject=Side(engine=subject, version=version),
        reference=Side(engine=reference or SELF, version=theirs or version),
        tokens=len(positions),
        positions=positions,
    )
    write_atomic(output, f"{record.model_dump_json()}\n".encode())
    return summary_of(rows_of(positions))


def _owed(plan: Plan, cell_id: str) -> PlannedCell:
    owed = {one.cell.id: one for one in plan.cells if one.cell.kind == "parity"}
    if cell_id not in owed:
        raise CannotJudge(
            f"there is no parity cell `{cell_id}` (known: {listing(owed)})",
            "Bind the file in the profile's `parity`, and run `crux-contracts measure` once.",
        )
    return owed[cell_id]


def _why_not(outcome: TaskResult) -> str | None:
    sides = (outcome, outcome.reference or outcome)
    return next(filter(None, (failed_run(side.observation, None) for side in sides)), NOT_RUN).why
