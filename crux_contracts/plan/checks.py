"""The cells of the checks that a profile names."""

from collections.abc import Iterator, Mapping
from typing import cast

from crux_contracts.entry_points import code_digest, failure_of
from crux_contracts.errors import CannotJudge
from crux_contracts.findings import Location
from crux_contracts.model.check import Case, Check, Target
from crux_contracts.model.config import Family
from crux_contracts.model.criteria import CheckCase
from crux_contracts.model.request import Thinking
from crux_contracts.plan.cell import Cell, OwedHost, OwedModel
from crux_contracts.plan.planned import PlannedCell, PlannedJob
from crux_contracts.plan.scope import Scope


def check_cells(
    scope: Scope, hosts: list[OwedHost], verbs: list[str], comparators: Mapping[str, Family | None]
) -> Iterator[PlannedCell]:
    """`verbs` are the ways in which the profile answers prompts."""
    for name, (check, owed_by) in scope.checks.items():
        if check.compares and not comparators:
            why = "`checks` compare the subject with other engines, and the profile has none"
            scope.refuse("comparator-missing", why, scope.at("checks"))
        others = dict(comparators) if check.compares else {}
        for host in hosts:
            for model in host.models:
                cases = _cases(name, check, _target(scope, host.name, model, verbs))
                if not cases:
                    scope.refuse("selector-empty", f"`{name}` has no {check.needs} to work on", owed_by)
                for case in cases:
                    cell_id = "/".join(filter(None, (name, host.name, model.file, case.name)))
                    cell = Cell(cell_id, "check", name, host.name, model)
                    yield _planned(scope, cell, check, case, others, owed_by)


def _target(scope: Scope, host: str, model: OwedModel, verbs: list[str]) -> Target:
    texts = scope.project.prompts.value.texts if scope.project.prompts else {}
    thinking = cast(tuple[Thinking, ...], model.thinking)
    return Target(
        model.sha256, scope.lane(host), thinking, model.switches_thinking, verbs, scope.prompts, texts
    )


def _cases(name: str, check: Check, target: Target) -> list[Case]:
    try:
        return [Case(case.request, case.name, case.prompt) for case in check.cases(target)]
    except (Exception, SystemExit) as error:
        raise CannotJudge(f"{failure_of(name, error)}; its cells cannot be listed") from error


def _planned(
    scope: Scope, cell: Cell, check: Check, case: Case, others: dict[str, Family | None], owed_by: Location
) -> PlannedCell:
    request = case.request
    if check.drives:  # The request then says all that a worker needs to make the check again.
        options = check.model_dump(mode="json", exclude_defaults=True)
        request = request.but(exercise=cell.verb, options=options, revision=check.revision)
    criteria = scope.criteria(
        owes="check",
        check=CheckCase(name=cell.verb, check=check, request=request),
        plugin=code_digest(type(check)),
        comparators=others,
        lane=request.lane if check.on_device else None,
    )
    return PlannedCell(cell, PlannedJob(request, criteria), owed_by, case.prompt)
