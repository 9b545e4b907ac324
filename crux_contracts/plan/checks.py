"""The cells of the checks that a profile names."""

from collections.abc import Iterator
from typing import cast

from crux_contracts.entry_points import failure_of
from crux_contracts.errors import CannotJudge
from crux_contracts.findings import Finding, Location
from crux_contracts.judge.server_check import ServerCheck
from crux_contracts.model.adapters import traits_of
from crux_contracts.model.check import Case, NamedCheck, Target
from crux_contracts.model.config import Family
from crux_contracts.model.criteria import CheckCase
from crux_contracts.model.job_check import JobCheck
from crux_contracts.model.request import Request, Thinking
from crux_contracts.model.tiny_check import TinyCheck
from crux_contracts.plan.architectures import tiny_cells
from crux_contracts.plan.cell import Cell, OwedHost, OwedModel
from crux_contracts.plan.job_cells import job_cells
from crux_contracts.plan.jobs import Jobs
from crux_contracts.plan.planned import PlannedCell, PlannedJob
from crux_contracts.plan.scope import Scope, unknown_name
from crux_contracts.plan.sendable import refuse_unsendable_case

_ANY_MODEL = OwedModel("", "0" * 64, None, ("off",), ())
"""What a check would ask can be seen before any host's models are known."""


def check_cells(scope: Scope, jobs: Jobs, hosts: list[OwedHost], verbs: list[str]) -> Iterator[PlannedCell]:
    """`verbs` are the ways in which the profile answers prompts."""
    comparators, baseline = jobs.comparators(""), _baseline(scope)
    for named in scope.checks:
        name, check, owed_by = named
        if isinstance(check, JobCheck):
            refuse_unsendable_case(scope, jobs, name, Request(action="command", lane="cpu"), owed_by)
            yield from job_cells(scope, named, check, hosts, comparators)
            continue
        if isinstance(check, TinyCheck):
            yield from tiny_cells(scope, jobs, name, check, owed_by)
            continue
        lacks_baseline = check.needs_baseline and not baseline
        if lacks_baseline:
            _without_baseline(scope, name, owed_by)
        if check.compares and not comparators:
            why = "`checks` compare the subject with other engines, and the profile has none"
            scope.refuse("comparator-missing", why, scope.at("checks"))
        for case, _ in (
            _cases(jobs, named, _target(scope, jobs, scope.hosts[0], _ANY_MODEL, verbs))
            if scope.hosts
            else ()
        ):
            refuse_unsendable_case(scope, jobs, name, case.request, owed_by)
        for host in hosts:
            for model in host.models:
                cases = _cases(jobs, named, _target(scope, jobs, host.name, model, verbs))
                if not (cases or lacks_baseline):
                    scope.refuse("selector-empty", f"`{name}` has no {check.needs} to work on", owed_by)
                for option in check.idle_options([case for case, _ in cases]):
                    scope.refuse("selector-empty", f"`{name}` has no cell that reads `{option}`", owed_by)
                for case, asked in cases:
                    cell_id = "/".join(filter(None, (name, host.name, model.file, case.name)))
                    cell = Cell(cell_id, "check", name, host.name, model)
                    is_served = isinstance(check, ServerCheck) and case.request.action == "serve"
                    wants_baseline = is_served or case.with_baseline
                    others = comparators if check.compares else baseline if wants_baseline else {}
                    lane = case.request.lane if check.on_device else None
                    criteria = scope.criteria(owes="check", check=asked, comparators=others, lane=lane)
                    yield PlannedCell(cell, PlannedJob(case.request, criteria), owed_by, case.prompt)


def _baseline(scope: Scope) -> dict[str, Family | None]:
    name, engines = scope.profile.baseline, scope.config.value.engines
    if name is not None and name not in engines and not scope.says_no_baseline:
        scope.findings.append(unknown_name("engine", name, engines, scope.at("baseline")))
    return {name: None} if name in engines else {}


def _without_baseline(scope: Scope, name: str, owed_by: Location) -> None:
    if scope.says_no_baseline:
        message = f"`{name}` is compared with nothing, since the profile says `baseline: none`"
        scope.findings.append(Finding("baseline-none", message, scope.at("baseline"), "warning"))
    elif scope.profile.baseline is None:
        scope.refuse("baseline-missing", f"`{name}` needs a baseline, and the profile names none", owed_by)


def _target(scope: Scope, jobs: Jobs, host: str, model: OwedModel, verbs: list[str]) -> Target:
    texts = scope.project.prompts.value.texts if scope.project.prompts else {}
    thinking = cast(tuple[Thinking, ...], model.thinking)
    subject = scope.config.value.subject
    faces = traits_of(subject.adapter_as(subject.name)).faces
    one_shot = jobs.one_shot(host, model) if subject.flags or "run" in verbs else None
    return Target(
        model.sha256,
        scope.lane(host),
        thinking,
        model.switches_thinking,
        verbs,
        scope.prompts,
        texts,
        has_server=bool(jobs.server_line) or not subject.is_plain_program,
        command_line=one_shot if subject.flags else None,
        one_shot=one_shot if "run" in faces else None,
        speaks_http=bool(jobs.server_line) or "serve" in faces,
        has_baseline=scope.profile.baseline in scope.config.value.engines,
    )


def _cases(jobs: Jobs, named: NamedCheck, target: Target) -> list[tuple[Case, CheckCase]]:
    """All of the plug-in's code that planning runs."""
    name, check, _ = named
    try:
        cases = [case._replace(request=_driven(jobs, named, case.request)) for case in check.cases(target)]
        return [
            (
                case,
                CheckCase(
                    name=name,
                    check=check,
                    request=case.request,
                    for_comparators=check.for_comparators(case.request),
                    files=check.files_digest,
                    prompt=case.prompt,
                ),
            )
            for case in cases
        ]
    except (Exception, SystemExit) as error:
        raise CannotJudge(f"{failure_of(name, error)}; its cells cannot be listed") from error


def _driven(jobs: Jobs, named: NamedCheck, request: Request) -> Request:
    """The request then says all that a worker needs to make the check again."""
    name, check, _ = named
    request = request.but(command_line=jobs.server_line) if request.action == "serve" else request
    options = check.request_options(request)
    return request.but(exercise=name, options=options, revision=check.revision) if check.drives else request
