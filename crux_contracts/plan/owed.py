"""The one list of what a release owes in the native layout, for `plan`, `measure`, `validate` and `gate`."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from crux_contracts.errors import CannotJudge
from crux_contracts.findings import Finding, Location
from crux_contracts.model.check import ECHO, FLAGS
from crux_contracts.model.context_rungs import ContextRungs
from crux_contracts.model.prompts import ACTIONS, Prompts
from crux_contracts.model.readiness import Profile
from crux_contracts.model.surface import Command, Surface
from crux_contracts.parity.cells import account_for_supported, drift_cells, parity_cells
from crux_contracts.plan.cell import Cell, OwedHost, Setting
from crux_contracts.plan.derived import cells_of_verbs, within_limit
from crux_contracts.plan.expectations import expected_of, why_untested
from crux_contracts.plan.host_models import owed_hosts, unselected_files
from crux_contracts.plan.jobs import Jobs
from crux_contracts.plan.listed import model_cells, probe_cells, prompt_cell_count, prompt_cells
from crux_contracts.plan.planned import PlannedCell, PlannedJob
from crux_contracts.plan.probes import refuse_unjudged_verb, verbs_run_by
from crux_contracts.plan.scope import Scope, listing, unknown_name
from crux_contracts.plan.sendable import refuse_stray_placeholders, refuse_unsendable_verb
from crux_contracts.plan.unused_names import refuse_unused_names
from crux_contracts.project import paths
from crux_contracts.project.project import Project


@dataclass(frozen=True)
class Plan:
    """`findings` say where the contract cannot be followed. Without a usable contract there is no `profile`.

    `unselected` lists, by host, the model files that are present but owe nothing. `untested` gives the reason
    for each verb and argument of the surface that has no cell.
    """

    profile_name: str | None = None
    profile: Profile | None = None
    hosts: list[str] = field(default_factory=list)
    cells: list[PlannedCell] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    unselected: dict[str, list[str]] = field(default_factory=dict)
    untested: dict[str, str] = field(default_factory=dict)


def plan_release(project: Project, profile: str | None = None, *, surface: Surface | None = None) -> Plan:
    """What a profile owes, by default the contract's own. `surface` stands in for the snapshot."""
    config, readiness = project.config, project.readiness
    if config is None or readiness is None:
        return Plan(findings=_absent(project, paths.CONFIG, paths.READINESS))
    profiles = readiness.value.profiles
    if profile is not None and profile not in profiles:
        raise CannotJudge(f"there is no profile `{profile}` (known: {listing(profiles)})")
    name = profile or readiness.value.default
    if name not in profiles:
        return Plan(findings=[unknown_name("profile", name, profiles, readiness.at("default"))])
    # What is wrong with these is reported where it is. Planning without them would only add false faults.
    inputs = ((paths.PROMPTS, Prompts), (paths.CONTEXT_RUNGS, ContextRungs))
    if any(project.files.is_malformed(path, model) for path, model in inputs):
        return Plan()
    surface = surface or (project.surface.value if project.surface else None)
    if surface is None and config.value.subject.surface:
        return Plan(name, profiles[name], findings=_absent(project, paths.SURFACE))

    scope = Scope(project, config, readiness, name, surface)
    cells = within_limit(_with_unproven(scope, _Planner(scope).cells()))
    refuse_unused_names(scope, cells)
    if any(planned.cell.model and not planned.job.request.with_reference for planned in cells):
        account_for_supported(scope)
    findings = list(dict.fromkeys(scope.findings))
    return Plan(name, scope.profile, scope.hosts, cells, findings, unselected_files(scope), scope.untested)


def _with_unproven(scope: Scope, cells: Iterator[PlannedCell]) -> Iterator[PlannedCell]:
    readiness = scope.readiness.value
    for index, entry in enumerate(readiness.unproven):
        for number, host in enumerate(entry.hosts or ()):
            if host not in (hosts := scope.config.value.hosts):
                at = scope.readiness.at("unproven", index, "hosts", number)
                scope.findings.append(unknown_name("host", host, hosts, at))
    by_host = {host: readiness.unproven_on(host) for host in scope.config.value.hosts}
    for planned in cells:
        if unproven := by_host.get(planned.cell.host):
            criteria = planned.job.criteria.but(unproven=unproven)
            planned = planned._replace(job=PlannedJob(planned.job.request, criteria))
        yield planned


def _absent(project: Project, *needed: str) -> list[Finding]:
    return [
        Finding(
            "file-missing",
            f"the project has no {path}",
            Location(path),
            hint="crux-contracts derive" if path == paths.SURFACE else None,
        )
        for path in needed
        if project.files.find(path) is None
    ]


class _Planner:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._jobs = Jobs(scope)
        self._leaves = {leaf.key: leaf for leaf in scope.surface.leaves} if scope.surface else None

    @cached_property
    def _all_hosts(self) -> list[OwedHost]:
        return owed_hosts(self._scope)

    @cached_property
    def _hosts(self) -> list[OwedHost]:
        """For the cells that need real weights."""
        return self._with_models(self._all_hosts)

    @cached_property
    def _hosts_on_any_weights(self) -> list[OwedHost]:
        return self._with_models([host.on_any_weights for host in self._all_hosts])

    def _with_models(self, hosts: list[OwedHost]) -> list[OwedHost]:
        for host in (one for one in hosts if one.has_only_small_models):
            kind = "an echo" if host.echo_models else "a random" if host.random_models else None
            kind = kind or ("a tokenizer's" if host.tokenizer_models else None)
            has = f"only checks run on {kind} model" if kind else "a tiny model answers no prompt"
            message = f"{has}, and {host.name} has no other for the profile's verbs"
            self._scope.refuse("selector-empty", message, self._scope.at())
        return hosts

    def cells(self) -> Iterator[PlannedCell]:
        scope = self._scope
        refuse_stray_placeholders(scope)
        for axis in ("verbs", "probes"):
            for verb, owed_by in self._verbs(axis).items():
                refuse_unsendable_verb(scope, self._jobs, verb, owed_by, is_probe=axis == "probes")
        checks = within_limit(self._check_cells())
        probed: set[str] = set()
        for planned in (
            self._surface_cells(checks) if scope.profile.verbs == "surface" else self._listed_cells()
        ):
            if planned.cell.kind == "probe":
                probed.add(planned.cell.verb)
            yield planned
        for verb, owed_by in self._verbs("probes").items():
            if verb not in probed:
                yield from probe_cells(scope, self._jobs, verb, owed_by)
        yield from checks
        yield from parity_cells(scope)
        if scope.profile.drift:
            yield from drift_cells(scope, self._hosts)

    def _check_cells(self) -> Iterator[PlannedCell]:
        if self._scope.checks or self._scope.profile.variants:
            from crux_contracts.plan.checks import check_cells  # it loads the client, APIs and echo cases

            verbs = [verb for verb in self._verbs("verbs") if self._jobs.action(verb)]
            needs_models = self._scope.profile.variants or any(
                one.check.takes_model for one in self._scope.checks
            )
            yield from check_cells(self._scope, self._jobs, self._all_hosts if needs_models else [], verbs)

    def _verbs(self, axis: str) -> dict[str, Location]:
        """The verbs on an axis of the profile, each with the place that names it."""
        scope, leaves = self._scope, self._leaves
        chosen = getattr(scope.profile, axis)
        if chosen == "surface":
            if not leaves:
                scope.refuse(
                    "selector-empty", f"`{axis}: surface` needs a surface with verbs", scope.at(axis)
                )
            return dict.fromkeys(leaves or {}, scope.at(axis))
        found = {}
        for index, verb in enumerate(chosen):
            if leaves is not None and verb == "serve" and verb not in leaves and "serve run" in leaves:
                verb = "serve run"
            if leaves is None or verb in leaves:
                found[verb] = scope.at(axis, index)
            else:
                scope.findings.append(unknown_name("verb", verb, leaves, scope.at(axis, index)))
        return found

    def _listed_cells(self) -> Iterator[PlannedCell]:
        scope, jobs = self._scope, self._jobs
        declared = scope.config.value.subject.arguments
        for verb, owed_by in self._verbs("verbs").items():
            if jobs.action(verb):
                yield from self._prompt_cells(verb, self._hosts_for_prompts([verb]), owed_by)
            elif verb in ACTIONS or verb in scope.config.value.subject.answers:
                message = f"`{verb}` has no argument of role `model`, so it cannot be asked anything"
                scope.refuse("verb-takes-no-model", message, owed_by)
            elif self._leaves[verb].takes_model if self._leaves else verb in declared:
                yield from model_cells(jobs, verb, self._hosts_on_any_weights, owed_by)
            else:
                yield from probe_cells(scope, jobs, verb, owed_by)

    def _surface_cells(self, checks: list[PlannedCell]) -> Iterator[PlannedCell]:
        """The derived cells, after the prompts of each verb that answers any.

        The matrix has the rungs, unless the check `flags` takes its place.
        """
        scope, verbs = self._scope, self._verbs("verbs")
        if scope.surface is None:
            return
        answering = [verb for verb in verbs if self._jobs.action(verb)]
        hosts = self._hosts_for_prompts(answering) if answering else []
        if FLAGS not in scope.profile.check_names:
            hosts = [
                host._replace(models=tuple(one._replace(rungs=()) for one in host.models)) for host in hosts
            ]
        run = verbs_run_by(scope, checks)
        derived = cells_of_verbs(
            scope.surface,
            [self._placed(leaf, leaf.key in run, verbs[leaf.key]) for leaf in scope.surface.leaves],
            prompt_cell_count(scope, self._jobs, hosts),
            self._is_untested,
        )
        for verb in answering:
            yield from self._prompt_cells(verb, hosts, verbs[verb])
        for cell in derived:
            yield self._derived(cell, verbs[cell.verb])

    def _placed(self, leaf: Command, is_run: bool, owed_by: Location) -> tuple[Command, list[OwedHost]]:
        """The hosts on which a verb has derived cells, each with the cheapest models that can show them."""
        scope = self._scope
        if self._jobs.action(leaf.key):
            has_flag_cells = FLAGS in scope.profile.check_names and self._jobs.is_typed(leaf.key)
            return leaf, [] if has_flag_cells else self._hosts
        if not is_run and any(scope.config.value.models[name].tiny for name in scope.selectors):
            refuse_unjudged_verb(scope, leaf, owed_by)
        if reason := why_untested(scope.readiness.value.expectations, leaf.key):
            scope.untested[f"the flags of {leaf.key}" if is_run else leaf.key] = reason
        elif leaf.takes_model:
            return leaf, self._hosts_on_any_weights
        return leaf.but(args=[]), [] if is_run else [OwedHost(name, ()) for name in scope.hosts]

    def _is_untested(self, verb: str, setting: Setting) -> bool:
        expected = expected_of(self._scope.readiness.value.expectations, verb, (setting,)).get("untested")
        if expected:
            self._scope.untested[f"{verb} {setting}"] = expected.reason
        return expected is not None

    def _hosts_for_prompts(self, verbs: list[str]) -> list[OwedHost]:
        """With no prompt for them, the verbs are there for the checks on the echo model."""
        actions = {self._jobs.action(verb) for verb in verbs}
        has_prompts = any(actions.intersection(prompt.verbs) for prompt in self._scope.prompts)
        is_typed = all(map(self._jobs.is_typed, verbs))
        is_for_checks = is_typed and not has_prompts and ECHO in self._scope.profile.check_names
        only_echo = is_for_checks and all(host.echo_models and not host.models for host in self._all_hosts)
        return [] if only_echo and self._all_hosts else self._hosts

    def _derived(self, cell: Cell, owed_by: Location) -> PlannedCell:
        if cell.model is None:
            return PlannedCell(cell, self._jobs.probe(cell), owed_by)
        action = self._jobs.action(cell.verb)
        fitting = [prompt for prompt in self._scope.prompts if action in prompt.verbs and not prompt.refused]
        prompt = max(fitting, key=lambda prompt: prompt.control, default=None) if cell.rung is None else None
        route = self._scope.profile.routes[0] if action == "serve" else None
        return PlannedCell(cell, self._jobs.on_model(cell, prompt, route), owed_by, prompt)

    def _prompt_cells(self, verb: str, hosts: list[OwedHost], owed_by: Location) -> Iterator[PlannedCell]:
        if self._all_hosts and not hosts:
            return iter(())
        corroboration = self._scope.profile.corroboration
        if corroboration != "oracle":
            why = f"corroboration `{corroboration}` needs another engine that does `{verb}`"
            self._need_comparator(list(self._jobs.comparators(verb)), why, owed_by)
        return prompt_cells(self._scope, self._jobs, verb, hosts, owed_by)

    def _need_comparator(self, engines: list[str], why: str, location: Location) -> None:
        if not engines:
            self._scope.refuse("comparator-missing", f"{why}, and the profile has none", location)
