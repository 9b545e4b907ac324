"""The cells that come from lists in the contract: prompts, context rungs and probes."""

from collections.abc import Iterator
from itertools import product, repeat

from crux_contracts.findings import Location
from crux_contracts.model.prompts import Prompt
from crux_contracts.plan.cell import Cell, OwedHost, OwedModel
from crux_contracts.plan.derived import probe_cell, refuse_too_many
from crux_contracts.plan.jobs import Jobs
from crux_contracts.plan.memory import fits
from crux_contracts.plan.planned import PlannedCell, PlannedJob
from crux_contracts.plan.scope import Scope


def probe_cells(scope: Scope, jobs: Jobs, verb: str, owed_by: Location) -> Iterator[PlannedCell]:
    for host in scope.hosts:
        cell = probe_cell(verb, host)
        yield PlannedCell(cell, jobs.probe(cell), owed_by)


def model_cells(jobs: Jobs, verb: str, hosts: list[OwedHost], owed_by: Location) -> Iterator[PlannedCell]:
    """A verb that takes a model and answers no prompt runs once on each model."""
    for host, model in _pairs(hosts):
        cell = Cell(f"{verb}/{host.name}/{model.file}/-/-/-/defaults", "matrix", verb, host.name, model)
        yield PlannedCell(cell, jobs.on_model(cell, None), owed_by)


def prompt_cells(
    scope: Scope, jobs: Jobs, verb: str, hosts: list[OwedHost], owed_by: Location
) -> Iterator[PlannedCell]:
    """Each prompt written for the verb, and the needle at each rung; for `serve`, by each route and mode."""
    prompts, ways = _prompts(scope, jobs, verb), _ways(scope, jobs, verb)
    if not prompts:
        scope.refuse("selector-empty", f"the profile has no prompt for `{jobs.action(verb)}`", owed_by)
    refuse_too_many(prompt_cell_count(scope, jobs, hosts))
    alike: dict[tuple[object, ...], list[PlannedJob]] = {}
    made: dict[tuple[object, ...], list[PlannedJob]] = {}
    for host, model in _pairs(hosts):
        traits = scope.lane(host.name), model.arch, model.thinking, model.switches_thinking, model.rungs
        for thinking, (way, route, stream) in product(model.thinking, ways):
            stem = f"{verb}/{host.name}/{model.file}/think-{thinking}"
            cells = [
                Cell(f"{stem}/{prompt.id}{way}", "prompt", verb, host.name, model, thinking, generates=True)
                for prompt in prompts
            ]
            # Models that are alike are asked the same, so a request is made once and not for each of them.
            key = traits, thinking, way
            if key not in alike:
                alike[key] = [
                    jobs.on_model(*pair, route, stream) for pair in zip(cells, prompts, strict=True)
                ]
            if (key, model.sha256) not in made:
                made[key, model.sha256] = [job.on(model.sha256) for job in alike[key]]
            yield from map(PlannedCell, cells, made[key, model.sha256], repeat(owed_by), prompts)
            for rung in model.rungs:
                cell = Cell(
                    f"{stem}/needle@{rung.id}{way}",
                    "prompt",
                    verb,
                    host.name,
                    model,
                    thinking,
                    rung,
                    generates=True,
                    fits=fits(host, model, rung),
                )
                yield PlannedCell(cell, jobs.on_model(cell, None, route, stream), owed_by)


def _prompts(scope: Scope, jobs: Jobs, verb: str) -> list[Prompt]:
    action = jobs.action(verb)
    return [prompt for prompt in scope.prompts if action in prompt.verbs]


def _ways(scope: Scope, jobs: Jobs, verb: str) -> list[tuple[str, str | None, bool]]:
    """The end of a cell's id, its route, and whether it streams."""
    if jobs.action(verb) != "serve":
        return [("", None, False)]
    return [
        (f"/{route.strip('/').replace('/', '-')}{'+stream' * stream}", route, stream)
        for route in dict.fromkeys(scope.profile.routes)
        for stream in (False, True)
    ]


def prompt_cell_count(scope: Scope, jobs: Jobs, hosts: list[OwedHost]) -> int:
    """The cells of every verb that answers prompts, so that too many are refused before one is made."""
    listed, leaves = scope.profile.verbs, scope.surface.leaves if scope.surface else []
    verbs = [leaf.key for leaf in leaves] if listed == "surface" else dict.fromkeys(listed)
    models = [model for host in hosts for model in host.models]
    modes = sum(len(model.thinking) for model in models)
    needles = sum(len(model.thinking) * len(model.rungs) for model in models)
    return sum(
        len(_ways(scope, jobs, verb)) * (modes * len(_prompts(scope, jobs, verb)) + needles)
        for verb in verbs
        if jobs.action(verb)
    )


def _pairs(hosts: list[OwedHost]) -> list[tuple[OwedHost, OwedModel]]:
    return [(host, model) for host in hosts for model in host.models]
