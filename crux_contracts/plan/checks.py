"""The cells of the checks that a profile names."""

from collections import defaultdict
from collections.abc import Iterator
from typing import cast

from crux_contracts.apis.registry import CHAT, api_names
from crux_contracts.documents.json_values import dig
from crux_contracts.entry_points import failure_of
from crux_contracts.errors import CannotJudge
from crux_contracts.findings import Finding, Location
from crux_contracts.judge.api_check import ApiCheck
from crux_contracts.model.adapters import traits_of
from crux_contracts.model.check import (
    CASE,
    ECHO,
    FLAGS,
    Case,
    Check,
    EchoTarget,
    NamedCheck,
    Target,
    types_commands,
)
from crux_contracts.model.config import Family
from crux_contracts.model.criteria import CheckCase
from crux_contracts.model.intended import for_cell
from crux_contracts.model.job_check import JobCheck
from crux_contracts.model.readiness import LAST_TAG
from crux_contracts.model.request import Request, Thinking
from crux_contracts.model.tiny_check import TinyCheck
from crux_contracts.model.variant import VARIANTS
from crux_contracts.plan.architectures import tiny_cells
from crux_contracts.plan.cell import Cell, OwedHost, OwedModel
from crux_contracts.plan.flag_cases import flag_cases
from crux_contracts.plan.job_cells import job_cells
from crux_contracts.plan.jobs import Jobs
from crux_contracts.plan.planned import PlannedCell, PlannedJob
from crux_contracts.plan.scope import Scope, unknown_name
from crux_contracts.plan.sendable import refuse_a_fixed_model, refuse_unsafe_case, refuse_unsendable_case
from crux_contracts.plan.variants import Varying, variant_cells

RUNS_NOWHERE = "runs on none of the templates and APIs"

_ANY_MODEL = OwedModel("", "0" * 64, None, ("off",), ())
"""What a check would ask can be seen before any host's models are known."""

_Asked = tuple[Case, CheckCase]
_Others = dict[str, Family | None]


def check_cells(scope: Scope, jobs: Jobs, hosts: list[OwedHost], verbs: list[str]) -> Iterator[PlannedCell]:
    """`verbs` are the profile's that answer prompts."""
    comparators, baseline = jobs.comparators(""), _baseline(scope)
    _refuse_unknown_apis(scope)
    varied = list(_variant_cells(scope, jobs, hosts, verbs))
    _refuse_idle_patterns(scope, jobs, hosts, verbs, varied)
    echo_cells = list(_echo_cells(scope, jobs, hosts, verbs, baseline, {model for *_, model in varied}))
    echo_cells += _encoder_cells(scope, jobs, hosts, baseline)
    on_echo = {(one.cell.host, one.cell.verb) for one in echo_cells}
    yield from echo_cells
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
        others = comparators if check.compares else baseline
        for host in hosts:
            has_echo_cells = (host.name, name) in on_echo
            owed = _on_real_models(scope, jobs, named, host, verbs, has_echo_cells=has_echo_cells)
            if not (has_echo_cells or lacks_baseline) and any(cases is None for _, cases in owed):
                scope.refuse("selector-empty", f"`{name}` has no {check.needs} to work on", owed_by)
            for model, cases in owed:
                yield from _planned(scope, named, host, model, cases or [], others)
    yield from (one for one, case, model in varied if not scope.left_out.naming(VARIANTS, case, model))


def _variant_cells(scope: Scope, jobs: Jobs, hosts: list[OwedHost], verbs: list[str]) -> Iterator[Varying]:
    def cases_of(named: NamedCheck, host: OwedHost, model: OwedModel) -> list[_Asked]:
        cases = _cases(jobs, named, _target(scope, jobs, host.name, model, verbs), model.echo)
        return _kept(scope, named.name, cases, model)

    return variant_cells(scope, hosts, cases_of)


def _on_real_models(
    scope: Scope, jobs: Jobs, named: NamedCheck, host: OwedHost, verbs: list[str], *, has_echo_cells: bool
) -> list[tuple[OwedModel, list[_Asked] | None]]:
    """The cases that each model owes. None says that the check has none for it at all."""
    name, check, owed_by = named
    if check.takes_model and host.has_only_small_models and not has_echo_cells:
        message = f"`{name}` has no case for an echo model, and {host.name} has no other model"
        if isinstance(check, ApiCheck) and check.tests_the_tokenizer:
            message = f"`{name}` has no {check.needs} to work on"
        scope.refuse("selector-empty", message, owed_by)
    owed: list[tuple[OwedModel, list[_Asked] | None]] = []
    for model in host.models:
        cases = _cases(jobs, named, _target(scope, jobs, host.name, model, verbs))
        for option in check.idle_options([case for case, _ in cases]):
            scope.refuse("selector-empty", f"`{name}` has no cell that reads `{option}`", owed_by)
        if has_echo_cells and isinstance(check, ApiCheck) and check.needs_no_real_model:
            cases = [one for one in cases if types_commands(one[0].request)]
        owed.append((model, _kept(scope, name, cases, model) if cases else None))
    kept = [cases for _, cases in owed if cases is not None]
    if kept and not (has_echo_cells or any(kept)):
        scope.refuse("selector-empty", f"`leave_out` leaves `{name}` no case; remove the check", owed_by)
    return owed


def _echo_cells(
    scope: Scope,
    jobs: Jobs,
    hosts: list[OwedHost],
    verbs: list[str],
    baseline: _Others,
    varied: set[OwedModel],
) -> Iterator[PlannedCell]:
    """The proof that the echo works comes first, wherever the profile names it."""
    for name in scope.selectors:
        if (selector := scope.config.value.models[name]).template and not selector.served:
            refuse_a_fixed_model(scope, "a `template`", scope.config.at("models", name))
    asked: dict[str, list[Case]] = defaultdict(list)
    of_flags = {
        host.name: list(flag_cases(scope, jobs, host, verbs, named.at))
        for named in scope.checks
        if named.name == FLAGS
        for host in hosts
    }
    for host, model in [(one, its) for one in hosts for its in one.written_models]:
        target, count = _target(scope, jobs, host.name, model, verbs), 0
        for named in sorted(scope.checks, key=lambda one: one.name != ECHO):
            if named.name == FLAGS:
                own = (case for its, case in of_flags[host.name] if its == model)
                cases = _asked(jobs, named, own)
            else:
                cases = _cases(jobs, named, target, model.echo)
            count += len(cases)
            asked[named.title] += [case for case, _ in cases]
            yield from _planned(scope, named, host, model, _kept(scope, named.name, cases, model), baseline)
        if not (count or model in varied):
            message = (
                f"no check of the profile has a case for the template {model.file}; add `echo` and `parse`"
            )
            if model.kind == "random":
                message = f"no check of the profile has a case for the model {model.file}; add `state`"
            if model.echo and model.echo.is_tokenizer:
                message = f"no check of the profile has a case for the model {model.file}; add `tokenizer`"
            scope.refuse("selector-empty", message, scope.at("checks"))
    has_a_template = any(scope.config.value.models[name].template for name in scope.selectors)
    for named in scope.checks if asked or not has_a_template else ():  # A host may not have its models yet.
        for name in named.check.idle_cases(asked[named.title]):
            message = f"the case `{name}` of `{named.name}` {RUNS_NOWHERE}"
            scope.refuse("case-unused", message, named.at)
    _warn_of_idle_sections(scope)


def _warn_of_idle_sections(scope: Scope) -> None:
    """`fuzz --save` may add a section to a file that the profile names only for other checks."""
    listed = [one for named in scope.checks for one in named.check.sections_of_files()]
    for file, section in sorted({one[:2] for one in listed if (*one[:2], True) not in listed}):
        message = f"no check runs the `{section}` of {file}; add it to the `files` of their check"
        scope.findings.append(Finding("case-unused", message, scope.at("checks"), "warning"))


def _encoder_cells(
    scope: Scope, jobs: Jobs, hosts: list[OwedHost], baseline: _Others
) -> Iterator[PlannedCell]:
    for name in scope.selectors:
        if scope.config.value.models[name].encoder:
            refuse_a_fixed_model(scope, "an `encoder`", scope.config.at("models", name))
    for host, model in [(one, its) for one in hosts for its in one.encoders]:
        owed = [(named, _encoder_cases(scope, jobs, named, host.name, model)) for named in scope.checks]
        if not any(cases for _, cases in owed):
            name = "embeddings" if model.encoder == "embed" else "rerank"
            message = (
                f"no check of the profile has a case for {model.file}; add `{name}` to `checks` and `apis`"
            )
            scope.refuse("selector-empty", message, scope.at("checks"))
        for named, cases in (one for one in owed if one[1]):
            for option in () if host.models else named.check.idle_options([case for case, _ in cases]):
                scope.refuse("selector-empty", f"`{named.name}` has no cell that reads `{option}`", named.at)
            yield from _planned(scope, named, host, model, _kept(scope, named.name, cases, model), baseline)


def _encoder_cases(scope: Scope, jobs: Jobs, named: NamedCheck, host: str, model: OwedModel) -> list[_Asked]:
    def owed() -> Iterator[Case]:
        yield from named.check.encoder_cases(_target(scope, jobs, host, model, []))

    return _asked(jobs, named, owed())


def _planned(
    scope: Scope, named: NamedCheck, host: OwedHost, model: OwedModel, cases: list[_Asked], others: _Others
) -> Iterator[PlannedCell]:
    name, check, owed_by = named
    for case, asked in cases:
        is_served = isinstance(check, ApiCheck) and not types_commands(case.request)
        comparators = others if check.compares or is_served or case.with_baseline else {}
        refuse_unsafe_case(scope, named, case.request, comparators)
        lane = case.request.lane if check.on_device else None
        cell = _cell(name, host.name, model, case)
        intended = for_cell(scope.readiness.value.intended_changes, cell.id)
        criteria = scope.criteria(
            owes="check", check=asked, comparators=comparators, lane=lane, intended=intended
        )
        whole = () if model.echo else _whole_check(check, case)
        job = PlannedJob(case.request, criteria)
        yield PlannedCell(cell, job, owed_by, case.prompt, whole)


def _cell(check: str, host: str, model: OwedModel, case: Case) -> Cell:
    def named(name: str) -> str:
        return "/".join(filter(None, (check, host, model.file, name)))

    group = None if case.part_of is None else named(case.part_of)
    return Cell(named(case.name), "check", check, host, model, case=case.name, group=group)


def _whole_check(check: Check, case: Case) -> tuple[str, ...]:
    """An option that is now the default had to be written out."""
    if case.part_of is None or not isinstance(check, ApiCheck):
        return ()
    if dig(case.request.options, CASE, "api") not in (None, *check.apis([CHAT])):
        return ()
    spellings = (
        check.model_dump(mode="json", exclude_defaults=True),
        check.model_dump(mode="json", exclude_unset=True),
    )
    return tuple(dict.fromkeys(case.request.but(options=one).digest() for one in spellings))


def _kept(scope: Scope, name: str, cases: list[_Asked], model: OwedModel) -> list[_Asked]:
    return [one for one in cases if not scope.left_out.naming(name, one[0], model)]


def _refuse_unknown_apis(scope: Scope) -> None:
    for index, name in enumerate(scope.profile.apis):
        if name not in api_names():
            scope.findings.append(unknown_name("API", name, api_names(), scope.at("apis", index)))


def _refuse_idle_patterns(
    scope: Scope, jobs: Jobs, hosts: list[OwedHost], verbs: list[str], varied: list[Varying]
) -> None:
    if not (scope.profile.leave_out and scope.hosts):
        return
    target = _target(scope, jobs, scope.hosts[0], _ANY_MODEL, verbs)
    checks = [one for one in scope.checks if isinstance(one.check, ApiCheck)]
    models = [model for host in hosts for model in (*host.models, *host.written_models)]
    models = models or [_ANY_MODEL]
    if any(one.template for one in scope.config.value.models.values()):  # A host may not have its own yet.
        models.append(_ANY_MODEL._replace(echo=EchoTarget("")))
    if any(one.random for one in scope.config.value.models.values()):
        models.append(_ANY_MODEL._replace(echo=EchoTarget("", is_random=True)))
    cases = [
        (one.name, case, its)
        for one in checks
        for its in models
        for case, _ in _cases(jobs, one, target, its.echo)
    ]
    cases += [(VARIANTS, case, its) for _, case, its in varied]
    tasks = {one.encoder for one in scope.config.value.models.values() if one.encoder}
    for its in [model for host in hosts for model in host.encoders] or [
        _ANY_MODEL._replace(encoder=task) for task in tasks
    ]:
        for one in checks:
            cases += [
                (one.name, case, its) for case, _ in _encoder_cases(scope, jobs, one, scope.hosts[0], its)
            ]
    used = {pattern for one in cases for pattern in scope.left_out.naming(*one)}
    for index, pattern in enumerate(scope.profile.leave_out):
        if scope.profile.variants and not varied and pattern.startswith(VARIANTS):  # No host has models yet.
            continue
        if pattern not in used:
            message = f"`{pattern}` names no case; write it like `stop/chat/streamed`"
            scope.refuse("selector-empty", message, scope.at("leave_out", index))


def _baseline(scope: Scope) -> dict[str, Family | None]:
    name, engines = scope.profile.baseline, scope.project.engines
    if name == LAST_TAG:
        is_taken = LAST_TAG in scope.config.value.engines
        if why := "`engines` has that name too" if is_taken else scope.project.last_release.obstacle:
            scope.refuse("last-tag-unusable", f"the last release cannot be used: {why}", scope.at("baseline"))
    elif name is not None and name not in engines and not scope.says_no_baseline:
        scope.findings.append(unknown_name("engine", name, engines, scope.at("baseline")))
    return {name: None} if name in engines else {}


def _without_baseline(scope: Scope, name: str, owed_by: Location) -> None:
    if scope.says_no_baseline or scope.profile.baseline == LAST_TAG:
        why = (
            "the profile says `baseline: none`" if scope.says_no_baseline else "no earlier release is tagged"
        )
        message = f"`{name}` is compared with nothing, since {why}"
        scope.findings.append(Finding("baseline-none", message, scope.at("baseline"), "warning"))
    elif scope.profile.baseline is None:
        scope.refuse("baseline-missing", f"`{name}` needs a baseline, and the profile names none", owed_by)


def _target(scope: Scope, jobs: Jobs, host: str, model: OwedModel, verbs: list[str]) -> Target:
    texts = scope.project.prompts.value.texts if scope.project.prompts else {}
    thinking = cast(tuple[Thinking, ...], model.thinking)
    subject = scope.config.value.subject
    faces = traits_of(subject.adapter_as(subject.name)).faces
    actions = list(dict.fromkeys(filter(None, map(jobs.action, verbs))))
    one_shot = jobs.one_shot(host, model) if subject.flags or "run" in actions else None
    return Target(
        model.sha256,
        scope.lane(host),
        thinking,
        model.switches_thinking,
        actions,
        scope.prompts,
        texts,
        has_server=bool(jobs.server_line) or not subject.is_plain_program,
        command_line=one_shot if subject.flags else None,
        one_shot=one_shot if "run" in faces else None,
        speaks_http=bool(jobs.server_line) or "serve" in faces,
        takes_a_projector=jobs.takes_a_projector,
        has_baseline=scope.profile.baseline in scope.project.engines,
        apis=[name for name in dict.fromkeys(scope.profile.apis) if name in api_names()],
        thinking_tokens=scope.profile.thinking_tokens,
        encoder=model.encoder,
        typed_verbs={
            verb: jobs.typed(verb, host, model)
            for verb in verbs
            if jobs.is_typed(verb) and jobs.action(verb) != "serve"
        },
    )


def _cases(jobs: Jobs, named: NamedCheck, target: Target, template: EchoTarget | None = None) -> list[_Asked]:
    def owed() -> Iterator[Case]:
        if template and template.is_random:
            yield from named.check.random_cases(target)
        else:
            yield from named.check.echo_cases(target, template) if template else named.check.cases(target)

    return _asked(jobs, named, owed())


def _asked(jobs: Jobs, named: NamedCheck, owed: Iterator[Case]) -> list[_Asked]:
    """All of the plug-in's code that planning runs."""
    name, check, _ = named
    try:
        cases = [case._replace(request=_driven(jobs, named, case.request)) for case in owed]
        files = check.files_digest if cases else None
        return [
            (
                case,
                CheckCase(
                    name=name,
                    check=check,
                    request=case.request,
                    for_comparators=check.for_comparators(case.request),
                    files=files,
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
