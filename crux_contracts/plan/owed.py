"""The one list of what a release owes in the native layout, for `plan`, `measure`, `validate` and `gate`."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from crux_contracts.errors import CannotJudge
from crux_contracts.findings import Finding, Location
from crux_contracts.model.context_rungs import ContextRungs
from crux_contracts.model.prompts import Prompts
from crux_contracts.model.readiness import Profile
from crux_contracts.model.surface import Surface
from crux_contracts.parity.cells import account_for_supported, drift_cells, parity_cells
from crux_contracts.plan.cell import Cell, OwedHost
from crux_contracts.plan.checks import check_cells
from crux_contracts.plan.derived import derived_cells, within_limit
from crux_contracts.plan.host_models import owed_hosts, unselected_files
from crux_contracts.plan.jobs import ACTIONS, Jobs
from crux_contracts.plan.listed import model_cells, probe_cells, prompt_cell_count, prompt_cells
from crux_contracts.plan.planned import PlannedCell, PlannedJob
from crux_contracts.plan.scope import Scope, listing, unknown_name
from crux_contracts.plan.sendable import refuse_stray_placeholders, refuse_unsendable_verb
from crux_contracts.plan.unused_names import refuse_unused_names
from crux_contracts.project import paths
from crux_contracts.project.project import Project


@dataclass(frozen=True)
class Plan:
    """`findings` say where the contract cannot be followed. Without a usable contract there is no `profile`.

    `unselected` lists, by host, the model files that are present but owe nothing.
    """

    profile_name: str | None = None
    profile: Profile | None = None
    hosts: list[str] = field(default_factory=list)
    cells: list[PlannedCell] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    unselected: dict[str, list[str]] = field(default_factory=dict)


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
    return Plan(name, scope.profile, scope.hosts, cells, findings, unselected_files(scope))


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
        for host in (one for one in self._all_hosts if one.echo_models and not one.models):
            message = (
                f"only checks run on an echo model, and {host.name} has no other for the profile's verbs"
            )
            self._scope.refuse("selector-empty", message, self._scope.at())
        return self._all_hosts

    def cells(self) -> Iterator[PlannedCell]:
        scope = self._scope
        refuse_stray_placeholders(scope)
        for axis in ("verbs", "probes"):
            for verb, owed_by in self._verbs(axis).items():
                refuse_unsendable_verb(scope, self._jobs, verb, owed_by, is_probe=axis == "probes")
        probed: set[str] = set()
        for planned in self._surface_cells() if scope.profile.verbs == "surface" else self._listed_cells():
            if planned.cell.kind == "probe":
                probed.add(planned.cell.verb)
            yield planned
        for verb, owed_by in self._verbs("probes").items():
            if verb not in probed:
                yield from probe_cells(scope, self._jobs, verb, owed_by)
        if scope.checks:
            verbs: list[str] = list(dict.fromkeys(filter(None, map(self._jobs.action, self._verbs("verbs")))))
            needs_models = any(one.check.takes_model for one in scope.checks)
            yield from check_cells(scope, self._jobs, self._all_hosts if needs_models else [], verbs)
        yield from parity_cells(scope)
        if scope.profile.drift:
            yield from drift_cells(scope, self._hosts)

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
                yield from self._prompt_cells(verb, self._hosts, owed_by)
            elif verb in ACTIONS or verb in scope.config.value.subject.answers:
                message = f"`{verb}` has no argument of role `model`, so it cannot be asked anything"
                scope.refuse("verb-takes-no-model", message, owed_by)
            elif self._leaves[verb].takes_model if self._leaves else verb in declared:
                yield from model_cells(jobs, verb, self._hosts, owed_by)
            else:
                yield from probe_cells(scope, jobs, verb, owed_by)

    def _surface_cells(self) -> Iterator[PlannedCell]:
        """The derived cells, after the prompts of each verb that answers any. The matrix has the rungs."""
        scope, verbs = self._scope, self._verbs("verbs")
        if scope.surface is None:
            return
        if any(leaf.takes_model for leaf in scope.surface.leaves):
            hosts = self._hosts
        else:
            hosts = [OwedHost(name, ()) for name in scope.hosts]
        rungless = [
            host._replace(models=tuple(one._replace(rungs=()) for one in host.models)) for host in hosts
        ]
        derived = derived_cells(scope.surface, hosts, prompt_cell_count(scope, self._jobs, rungless))
        for verb, owed_by in verbs.items():
            if self._jobs.action(verb):
                yield from self._prompt_cells(verb, rungless, owed_by)
        for cell in derived:
            yield self._derived(cell, verbs[cell.verb])

    def _derived(self, cell: Cell, owed_by: Location) -> PlannedCell:
        if cell.model is None:
            return PlannedCell(cell, self._jobs.probe(cell), owed_by)
        action = self._jobs.action(cell.verb)
        fitting = [prompt for prompt in self._scope.prompts if action in prompt.verbs and not prompt.refused]
        prompt = max(fitting, key=lambda prompt: prompt.control, default=None) if cell.rung is None else None
        route = self._scope.profile.routes[0] if action == "serve" else None
        return PlannedCell(cell, self._jobs.on_model(cell, prompt, route), owed_by, prompt)

    def _prompt_cells(self, verb: str, hosts: list[OwedHost], owed_by: Location) -> Iterator[PlannedCell]:
        corroboration = self._scope.profile.corroboration
        if corroboration != "oracle":
            why = f"corroboration `{corroboration}` needs another engine that does `{verb}`"
            self._need_comparator(list(self._jobs.comparators(verb)), why, owed_by)
        return prompt_cells(self._scope, self._jobs, verb, hosts, owed_by)

    def _need_comparator(self, engines: list[str], why: str, location: Location) -> None:
        if not engines:
            self._scope.refuse("comparator-missing", f"{why}, and the profile has none", location)
