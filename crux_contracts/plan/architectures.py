"""The cells on tiny models. They start from the families that are named or claimed, not from files."""

from collections.abc import Iterator
from itertools import product

from crux_contracts.digest import digest_data
from crux_contracts.errors import CannotJudge
from crux_contracts.findings import Finding, Location
from crux_contracts.model.adapters import traits_of
from crux_contracts.model.criteria import CheckCase
from crux_contracts.model.request import Request
from crux_contracts.model.supported import Supported
from crux_contracts.model.tiny import Recipe, TinyName
from crux_contracts.model.tiny_check import TinyCheck
from crux_contracts.model.wording import did_you_mean
from crux_contracts.plan.cell import Cell, OwedModel, SideFiles
from crux_contracts.plan.jobs import Jobs
from crux_contracts.plan.planned import PlannedCell, PlannedJob
from crux_contracts.plan.recipes import family_named, recipe_digest, recipes_of
from crux_contracts.plan.scope import Scope
from crux_contracts.project import paths

_CONTEXT = 256


def tiny_cells(
    scope: Scope, jobs: Jobs, name: str, check: TinyCheck, owed_by: Location
) -> Iterator[PlannedCell]:
    subject = scope.config.value.subject
    traits = traits_of(subject.adapter_as(subject.name))
    if "serve" not in traits.faces and not jobs.server_line:
        scope.refuse("selector-empty", f"`{name}` has no server to work on", owed_by)
    if subject.url or ("{port}" in (line := " ".join(subject.command or ())) and "{model}" not in line):
        message = f"`{name}` must give the server a model, so its `command` needs {{model}}"
        scope.refuse("selector-empty", message, owed_by)
    owed = owed_tiny_models(scope, name, check, owed_by)
    for host, tiny in product(scope.hosts, owed):
        model = _held(scope, host, tiny, owed_by)
        request = Request(
            action="serve",
            lane=scope.lane(host),
            model=model.sha256,
            route="/v1/completions",
            context=_CONTEXT,
            exercise=name,
            options={"quant": tiny.quant, "route": traits.logprobs_route},
            revision=check.revision,
            with_reference=True,
            command_line=jobs.server_line,
        )
        case = CheckCase(name=name, check=check, request=request, for_comparators=request)
        criteria = scope.criteria(owes="check", check=case, lane=request.lane)
        cell = Cell(f"{name}/{host}/{tiny.family}/{tiny.quant}", "check", name, host, model)
        yield PlannedCell(cell, PlannedJob(request, criteria), owed_by)


def owed_tiny_models(scope: Scope, name: str, check: TinyCheck, owed_by: Location) -> list[TinyName]:
    recipes = recipes_of(scope.config.value)
    wanted = dict.fromkeys(check.families, owed_by) | _claimed(scope)
    if not wanted:
        message = f"`{name}` names no `families`, and {paths.SUPPORTED} claims none"
        scope.refuse("selector-empty", message, owed_by)
    families = dict(filter(None, (_family(scope, *one, recipes) for one in wanted.items())))
    owed = [
        TinyName(family=family, quant=quant, recipe=families[family])
        for family, quant in product(families, dict.fromkeys(check.quants))
        if recipes[family].is_wide_enough_for(quant)
    ]
    for quant in check.quants if families else ():
        if not any(one.quant == quant for one in owed):
            message = f"none of the families is wide enough for {quant}; `llama-wide` is"
            scope.refuse("selector-empty", message, owed_by)
    for family in families if owed else ():
        if not any(one.family == family for one in owed):
            message = f"{family} is too narrow for a K-quant, and `quants` has no other type"
            scope.refuse("selector-empty", message, owed_by)
    return owed


def _claimed(scope: Scope) -> dict[str, Location]:
    if (loaded := scope.project.files.load(paths.SUPPORTED, Supported)) is None:
        return {}
    claimed: dict[str, Location] = {}
    for index, model in enumerate(loaded.value.models):
        claimed.setdefault(model.family or model.name, loaded.at("models", index))
    return claimed


def _family(scope: Scope, name: str, at: Location, recipes: dict[str, Recipe]) -> tuple[str, str] | None:
    """Its name as its recipe spells it, and the recipe's digest."""
    if (family := family_named(name, recipes)) is None:
        scope.refuse("recipe-missing", f"the family `{name}` has no recipe{did_you_mean(name, recipes)}", at)
        return None
    try:
        return family, recipe_digest(recipes[family], scope.project.files.tree)
    except CannotJudge as error:
        scope.refuse("file-unreadable", error.message, scope.config.at("tiny_models", "recipes", family))
        return None


def _held(scope: Scope, host: str, tiny: TinyName, owed_by: Location) -> OwedModel:
    """A model that its host lacks is owed all the same."""
    inventory, title = scope.project.evidence.inventory(host), f"{tiny.family} in {tiny.quant}"
    held = [file for file in inventory.value.models if file.tiny] if inventory else []
    files = [file for file in held if file.tiny == tiny]
    if inventory and not files:
        is_old = any(file.tiny and file.tiny.but(recipe=tiny.recipe) == tiny for file in held)
        message = f"{host} has no tiny model of {title}{' from its present recipe' * is_old}"
        scope.refuse("tiny-model-missing", message, owed_by)
    if len({(file.sha256, file.side_files) for file in files}) > 1:
        message = f"{host} has two tiny models of {title}: {files[0].file} and {files[1].file}"
        scope.findings.append(Finding("tiny-model-missing", message, owed_by, hint="Remove the older one."))
    if not files:
        return OwedModel(title, digest_data(title), None, (), ())
    file = files[0]
    return OwedModel(file.file, file.sha256, file.arch, (), (), side_files=SideFiles(file.side_files, True))
