"""The cells that come from lists in the contract: prompts, context rungs, probes and checks."""

from collections.abc import Iterator
from itertools import product

from crux_contracts.findings import Location
from crux_contracts.model.prompts import Prompt
from crux_contracts.model.readiness import Check
from crux_contracts.plan.cell import Cell, OwedHost, OwedModel
from crux_contracts.plan.derived import probe_cell, refuse_too_many
from crux_contracts.plan.jobs import Jobs
from crux_contracts.plan.memory import fits
from crux_contracts.plan.obligation import Obligation
from crux_contracts.plan.scope import Scope


def probe_cells(scope: Scope, jobs: Jobs, verb: str, owed_by: Location) -> Iterator[Obligation]:
    for host in scope.hosts:
        cell = probe_cell(verb, host)
        yield Obligation(cell, jobs.probe(cell), owed_by)


def model_cells(jobs: Jobs, verb: str, hosts: list[OwedHost], owed_by: Location) -> Iterator[Obligation]:
    """A verb that takes a model and answers no prompt runs once on each model."""
    for host, model in _pairs(hosts):
        cell = Cell(f"{verb}/{host.name}/{model.file}/-/-/-/defaults", "matrix", verb, host.name, model)
        yield Obligation(cell, jobs.on_model(cell, None), owed_by)


def prompt_cells(
    scope: Scope, jobs: Jobs, verb: str, hosts: list[OwedHost], owed_by: Location
) -> Iterator[Obligation]:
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
                yield Obligation(cell, jobs.on_model(cell, prompt, route, stream), owed_by, prompt)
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
                yield Obligation(cell, jobs.on_model(cell, None, route, stream), owed_by)


def comparison_cells(scope: Scope, jobs: Jobs, check: Check, hosts: list[OwedHost]) -> Iterator[Obligation]:
    """`tok` and `tok-server` on each text, and `tmpl` and `greedy` on each prompt of one turn."""
    texts = scope.project.prompts.value.texts if scope.project.prompts else {}
    prompts = [prompt for prompt in scope.prompts if len(prompt.asked) == 1]
    owed_by = scope.at("checks", scope.profile.checks.index(check))
    on_texts = check in ("tok", "tok-server")
    if not (texts if on_texts else prompts):
        needed = "entry in `texts`" if on_texts else "prompt of one turn"
        scope.refuse("selector-empty", f"`{check}` has no {needed} to work on", owed_by)
    for host, model in _pairs(hosts):
        stem = f"{check}/{host.name}/{model.file}"
        blank = Cell(stem, check, check, host.name, model)
        if on_texts:
            for name, text in texts.items():
                cell = blank._replace(id=f"{stem}/{name}")
                yield Obligation(cell, jobs.tokens(cell, text), owed_by)
        else:
            yield from _prompt_checks(jobs, blank, model, prompts, owed_by)


def _prompt_checks(
    jobs: Jobs, blank: Cell, model: OwedModel, prompts: list[Prompt], owed_by: Location
) -> Iterator[Obligation]:
    make_job = jobs.template if blank.kind == "tmpl" else jobs.greedy
    for thinking, prompt in product(model.thinking, prompts):
        cell = blank._replace(id=f"{blank.id}/think-{thinking}/{prompt.id}", thinking=thinking)
        yield Obligation(cell, make_job(cell, prompt), owed_by, prompt)


def _pairs(hosts: list[OwedHost]) -> list[tuple[OwedHost, OwedModel]]:
    return [(host, model) for host in hosts for model in host.models]
