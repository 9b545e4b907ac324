"""What a contract names and no cell uses. Each would make a release test less than it seems to."""

from collections import Counter

from crux_contracts.plan.expectations import refuse_stray_expectations
from crux_contracts.plan.planned import PlannedCell
from crux_contracts.plan.scope import Scope, unknown_name


def refuse_unused_names(scope: Scope, cells: list[PlannedCell]) -> None:
    _refuse_stray_names(scope)
    _refuse_shared_ids(scope, cells)
    # Until a host's models are known, or the mistakes so far are fixed, much that is named owes nothing.
    if not scope.findings and all(map(scope.project.evidence.inventory, scope.hosts)):
        _refuse_idle_names(scope, cells)
    _refuse_unread_replies(scope, cells)


def _refuse_stray_names(scope: Scope) -> None:
    refuse_stray_expectations(scope)
    readiness, config = scope.readiness, scope.config
    profiles = readiness.value.profiles
    named = [(readiness.value.default, readiness.at("default"))]
    named += [
        (rule.profile, readiness.at("tags", i, "profile")) for i, rule in enumerate(readiness.value.tags)
    ]
    scope.findings += [
        unknown_name("profile", name, profiles, at) for name, at in named if name not in profiles
    ]
    if scope.surface:
        verbs = {leaf.key for leaf in scope.surface.leaves}
        scope.findings += [
            unknown_name("verb", verb, verbs, config.at("subject", table, verb, key=True))
            for table in ("probes", "arguments")
            for verb in getattr(config.value.subject, table)
            if verb not in verbs
        ]
        scope.findings += [
            unknown_name("verb", verb, verbs, config.at("subject", "answers", index))
            for index, verb in enumerate(config.value.subject.answers)
            if verb not in verbs
        ]


def _refuse_shared_ids(scope: Scope, cells: list[PlannedCell]) -> None:
    """Two model files of one name would make one receipt stand for two cells."""
    for cell_id, count in Counter(planned.cell.id for planned in cells).items():
        if count > 1:
            scope.refuse("cell-id-shared", f"{count} cells would have the id {cell_id}", scope.at())


def _refuse_idle_names(scope: Scope, cells: list[PlannedCell]) -> None:
    profile = scope.profile
    on_model = [one for one in cells if one.cell.model]
    used = {
        "prompts": {one.prompt.id for one in on_model if one.prompt},
        "engines": {name for one in on_model for name in one.job.criteria.comparators},
        "contexts": {one.cell.rung.id for one in on_model if one.cell.rung},
        "models": set(profile.models or ()) if on_model else set(),
    }
    for axis, names in used.items():
        for index, name in enumerate(getattr(profile, axis) or ()):
            if name not in names:
                scope.refuse("selector-empty", f"no cell of the profile uses `{name}`", scope.at(axis, index))


def _refuse_unread_replies(scope: Scope, cells: list[PlannedCell]) -> None:
    subject = scope.config.value.subject
    if not (subject.is_plain_program and scope.surface):
        return
    excused = [host for host in scope.hosts if "replies" in scope.readiness.value.unproven_on(host)]
    by_status = {
        one.cell.verb: one.owed_by for one in cells if one.cell.model and one.cell.host not in excused
    }
    answering = {one.cell.verb for one in cells if one.job.criteria.owes == "answer"}
    for verb, owed_by in by_status.items():
        if verb not in answering and (command := scope.surface.command(verb)) and command.generates:
            message = f"`{verb}` generates text, and only its exit status is judged"
            scope.refuse("reply-unread", message, owed_by)
