"""Runs a generated case as `measure` runs a cell, on the same servers and with the same judge."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from crux_contracts.apis.content import Json
from crux_contracts.documents.json_values import dig
from crux_contracts.echo.model import EchoModel
from crux_contracts.fuzz.sections import Section
from crux_contracts.judge.api_check import ApiCheck
from crux_contracts.judge.cell import judge_cell
from crux_contracts.measure.local_host import LocalHost
from crux_contracts.measure.machine import HostScan, Task, TaskResult
from crux_contracts.model.check import CASE, Case
from crux_contracts.model.criteria import CheckCase
from crux_contracts.model.intended import IntendedChange, for_cell
from crux_contracts.model.observation import Observation
from crux_contracts.model.variant import Variant, together
from crux_contracts.plan.cell import Cell, OwedModel
from crux_contracts.plan.owed import Plan
from crux_contracts.plan.planned import PlannedCell, PlannedJob
from crux_contracts.setup.check_run import CheckResult
from crux_contracts.setup.targets import BASELINE, SUBJECT

_LAST_BREATH_S = 0.05


class Start(NamedTuple):
    """One way to start the server: a model, and perhaps a variant's flags. `first` is a cell that has it."""

    first: PlannedCell
    model: OwedModel
    echo: EchoModel
    variant: Variant | None

    @property
    def title(self) -> str:
        return self.model.file + (f" with {self.variant.flags}" if self.variant else "")

    def takes(self, section: Section) -> bool:
        if self.model.kind == "random":
            return section.is_for_the_random_model
        return section.is_for_each_template or bool(self.model.echo and self.model.echo.is_first)


class Servers:
    """The target and its baseline, which both stay running from one case to the next."""

    def __init__(
        self, plan: Plan, host: LocalHost, scan: HostScan, intended: Sequence[IntendedChange]
    ) -> None:
        self._host, self._builds, self._intended = host, scan.builds, intended
        host.side_by_side = SUBJECT, BASELINE
        self.starts = list(self._starts(plan.cells))

    def without_flags(self, start: Start) -> Start:
        return next(one for one in self.starts if one.model == start.model and not one.variant)

    def cells(self, start: Start, section: Section, api: str, case: Json) -> list[PlannedCell]:
        """None for a case that the check refuses, or that this API or template cannot take."""
        check, mistakes = section.check_with(case)
        if start.variant and start.variant.tolerance:
            check = check.tolerating(start.variant.tolerance)
        assert start.model.echo
        owed = () if mistakes else check.written_cases(Case(start.first.job.request), start.model.echo, [api])
        return [
            self._cell(start, section.check, check, one)
            for one in owed
            if dig(one.request.options, CASE, "data")
        ]

    def result(self, cell: PlannedCell, timeout_s: float) -> CheckResult:
        return _judged(cell, {SUBJECT: self._host.do(self._task(cell, SUBJECT, timeout_s)).observation})

    def of_the_baseline(self, cell: PlannedCell, timeout_s: float) -> CheckResult:
        """Judged as if it were the target."""
        return _judged(cell, {SUBJECT: self._host.do(self._task(cell, BASELINE, timeout_s)).observation})

    def compared(self, ours: CheckResult, theirs: CheckResult) -> CheckResult:
        return _judged(ours.planned, {SUBJECT: ours.seen, BASELINE: theirs.seen})

    def with_its_end(self, last: CheckResult, *, is_gone: bool) -> CheckResult | None:
        """Stops the target. Gives its last result anew, if it has died since then."""
        time.sleep(_LAST_BREATH_S)
        task = self._task(last.planned, SUBJECT, 0)
        seen = self._host.with_its_end(task, TaskResult(last.seen)).observation
        seen = seen.but(fault="the server no longer answers after its last reply") if is_gone else seen
        return None if seen.ended_well else _judged(last.planned, {SUBJECT: seen})

    def stop(self) -> None:
        """The next case gets a freshly started server."""
        self._host.unload()

    def _starts(self, cells: Sequence[PlannedCell]) -> Iterator[Start]:
        seen: set[tuple[str, str]] = set()
        for cell in sorted(cells, key=lambda one: one.job.criteria.variant is not None):
            model, varied = cell.cell.model, cell.job.criteria.variant
            if model is None or model.echo is None or (varied and not varied.groups):
                continue
            variant = together(varied.groups) if varied else None
            if (key := (model.file, variant.flags if variant else "")) not in seen:
                seen.add(key)
                yield Start(cell, model, self._host.echo_model(model.sha256), variant)

    def _cell(self, start: Start, name: str, check: ApiCheck, case: Case) -> PlannedCell:
        first, options = start.first, check.request_options(case.request)
        request = case.request.but(exercise=name, options=options, revision=check.revision)
        group = f"{name}/{first.cell.host}/{start.model.file}"
        cell = Cell(
            f"{group}/{case.name}", "check", name, first.cell.host, start.model, case=case.name, group=group
        )
        asked = CheckCase(name=name, check=check, request=request, for_comparators=request)
        criteria = first.job.criteria.but(check=asked, intended=for_cell(self._intended, cell.id))
        return PlannedCell(cell, PlannedJob(request, criteria), first.owed_by)

    def _task(self, cell: PlannedCell, engine: str, timeout_s: float) -> Task:
        task = Task(cell.cell.host, engine, self._builds.get(engine), cell.job.request, timeout_s)
        return replace(task, side_files=cell.side_files.digest, criteria=cell.job.criteria)


def was_cut_off(result: CheckResult) -> bool:
    return any(one.broke in ("hung", "dropped", "unreachable") for one in result.seen.exchanges or ())


def was_reached(result: CheckResult) -> bool:
    """The server had started, and took a connection."""
    return any(one.broke != "unreachable" for one in result.seen.exchanges or ())


def _judged(cell: PlannedCell, observations: dict[str, Observation]) -> CheckResult:
    """Whether a variant's flags are the cause is found out later, and only for a finding."""
    comparators = dict.fromkeys(observations.keys() - {SUBJECT})
    judgement = judge_cell(cell.job.criteria.but(comparators=comparators, variant=None), observations)
    return CheckResult(cell, judgement, observations[SUBJECT], True, observations=observations)
