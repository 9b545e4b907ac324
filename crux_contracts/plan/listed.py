"""The cells that come from lists in the contract: prompts, context rungs and probes."""

from collections.abc import Iterator
from itertools import product

from crux_contracts.findings import Location
from crux_contracts.plan.cell import Cell, OwedHost, OwedModel
from crux_contracts.plan.derived import probe_cell, refuse_too_many
from crux_contracts.plan.jobs import Jobs
from crux_contracts.plan.memory import fits
from crux_contracts.plan.planned import PlannedCell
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
    prompts = [prompt for prompt in scope.prompts if jobs.action(verb) in prompt.verbs]
    if not prompts:
        scope.refuse("selector-empty", f"the profile has no prompt for `{jobs.action(verb)}`", owed_by)
    ways: list[tuple[str, str | None, bool]] = [("", None, False)]
    if jobs.action(verb) == "serve":
        ways = [
            (f"/{route.strip('/').replace('/', '-')}{'+stream' * stream}", route, stream)
            for route in dict.fromkeys(scope.profile.routes)
            for stream in (False, True)
        ]
    models = [model for host in hosts for model in host.models]
    refuse_too_many(len(ways) * sum(len(one.thinking) * (len(prompts) + len(one.rungs)) for one in models))
    for host, model in _pairs(hosts):
        for thinking, (way, route, stream) in product(model.thinking, ways):
            stem = f"{verb}/{host.name}/{model.file}/think-{thinking}"
            for prompt in prompts:
                cell = Cell(
                    f"{stem}/{prompt.id}{way}", "prompt", verb, host.name, model, thinking, generates=True
                )
                yield PlannedCell(cell, jobs.on_model(cell, prompt, route, stream), owed_by, prompt)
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


def _pairs(hosts: list[OwedHost]) -> list[tuple[OwedHost, OwedModel]]:
    return [(host, model) for host in hosts for model in host.models]
