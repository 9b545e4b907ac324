"""The cells of the checks that a profile names."""

from collections.abc import Iterator
from typing import cast

from crux_contracts.entry_points import failure_of
from crux_contracts.errors import CannotJudge
from crux_contracts.judge.server_check import ServerCheck
from crux_contracts.model.check import Case, Check, Target
from crux_contracts.model.config import Family
from crux_contracts.model.criteria import CheckCase
from crux_contracts.model.request import Request, Thinking
from crux_contracts.plan.cell import Cell, OwedHost, OwedModel
from crux_contracts.plan.jobs import Jobs
from crux_contracts.plan.planned import PlannedCell, PlannedJob
from crux_contracts.plan.scope import Scope, unknown_name


def check_cells(scope: Scope, jobs: Jobs, hosts: list[OwedHost], verbs: list[str]) -> Iterator[PlannedCell]:
    """`verbs` are the ways in which the profile answers prompts."""
    comparators, baseline = jobs.comparators(""), _baseline(scope)
    for name, (check, owed_by) in scope.checks.items():
        if check.compares and not comparators:
            why = "`checks` compare the subject with other engines, and the profile has none"
            scope.refuse("comparator-missing", why, scope.at("checks"))
        for host in hosts:
            for model in host.models:
                cases = _cases(name, check, _target(scope, jobs, host.name, model, verbs))
                if not cases:
                    scope.refuse("selector-empty", f"`{name}` has no {check.needs} to work on", owed_by)
                for case, asked in cases:
                    cell_id = "/".join(filter(None, (name, host.name, model.file, case.name)))
                    cell = Cell(cell_id, "check", name, host.name, model)
                    is_served = isinstance(check, ServerCheck) and case.request.action == "serve"
                    others = comparators if check.compares else baseline if is_served else {}
                    lane = case.request.lane if check.on_device else None
                    criteria = scope.criteria(owes="check", check=asked, comparators=others, lane=lane)
                    yield PlannedCell(cell, PlannedJob(case.request, criteria), owed_by, case.prompt)


def _baseline(scope: Scope) -> dict[str, Family | None]:
    name, engines = scope.profile.baseline, scope.config.value.engines
    if name is not None and name not in engines:
        scope.findings.append(unknown_name("engine", name, engines, scope.at("baseline")))
    return {name: None} if name in engines else {}


def _target(scope: Scope, jobs: Jobs, host: str, model: OwedModel, verbs: list[str]) -> Target:
    texts = scope.project.prompts.value.texts if scope.project.prompts else {}
    thinking = cast(tuple[Thinking, ...], model.thinking)
    return Target(
        model.sha256,
        scope.lane(host),
        thinking,
        model.switches_thinking,
        verbs,
        scope.prompts,
        texts,
        has_server=not scope.config.value.subject.is_plain_program,
        command_line=jobs.one_shot(host, model),
    )


def _cases(name: str, check: Check, target: Target) -> list[tuple[Case, CheckCase]]:
    """All of the plug-in's code that planning runs."""
    try:
        cases = [case._replace(request=_driven(name, check, case.request)) for case in check.cases(target)]
        return [
            (
                case,
                CheckCase(
                    name=name,
                    check=check,
                    request=case.request,
                    for_comparators=check.for_comparators(case.request),
                ),
            )
            for case in cases
        ]
    except (Exception, SystemExit) as error:
        raise CannotJudge(f"{failure_of(name, error)}; its cells cannot be listed") from error


def _driven(name: str, check: Check, request: Request) -> Request:
    """The request then says all that a worker needs to make the check again."""
    options = check.model_dump(mode="json", exclude_defaults=True)
    return request.but(exercise=name, options=options, revision=check.revision) if check.drives else request
