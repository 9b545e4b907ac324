"""The cells on tiny models. They start from the families that are named or claimed, not from files."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product

from crux_contracts.digest import digest_data
from crux_contracts.errors import CannotJudge
from crux_contracts.findings import Finding, Location
from crux_contracts.model.adapters import traits_of
from crux_contracts.model.criteria import CheckCase
from crux_contracts.model.inventory import ModelFile
from crux_contracts.model.placeholders import MMPROJ
from crux_contracts.model.request import Request
from crux_contracts.model.supported import Supported
from crux_contracts.model.tiny import Recipe, TinyName, tools_for
from crux_contracts.model.tiny_check import TinyCheck
from crux_contracts.model.wording import did_you_mean
from crux_contracts.plan.cell import Cell, OwedModel, SideFiles
from crux_contracts.plan.jobs import Jobs
from crux_contracts.plan.planned import PlannedCell, PlannedJob
from crux_contracts.plan.recipes import recipe_digest, recipe_named, recipes_of
from crux_contracts.plan.scope import Scope
from crux_contracts.plan.sendable import refuse_a_fixed_model
from crux_contracts.project import paths
from crux_contracts.project.source import some
from crux_contracts.project.tiny_tools import changed_files, command_digest, tracked_ids

_CONTEXT = 256


def tiny_cells(
    scope: Scope, jobs: Jobs, name: str, check: TinyCheck, owed_by: Location
) -> Iterator[PlannedCell]:
    subject = scope.config.value.subject
    traits = traits_of(subject.adapter_as(subject.name))
    if "serve" not in traits.faces and not jobs.server_line:
        scope.refuse("selector-empty", f"`{name}` has no server to work on", owed_by)
    refuse_a_fixed_model(scope, f"`{name}`", owed_by)
    owed = owed_tiny_models(scope, name, check, owed_by)
    recipes = recipes_of(scope.config.value)
    seeing = {one.family for one in owed if one.family in recipes and recipes[one.family].vision}
    needy = [one.family for one in owed if one.family in seeing and tools_for(one.quant)]
    if needy and not jobs.takes_a_projector:
        message = f"{needy[0]} has a projector for images, and the subject's command has no {MMPROJ}"
        scope.refuse("selector-empty", message, owed_by)
    tools = [
        tool for host in scope.hosts for _, made in _tiny_files(scope, host) for tool in made.tools.values()
    ]
    tracked = tracked_ids(scope.project.files.tree, (path for tool in tools for path in tool.tracked))
    for host, tiny in product(scope.hosts, owed):
        model = _held(scope, host, tiny, tracked, owed_by)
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
            with_projector=tiny.family in seeing,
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
        TinyName(family=family, quant=quant, recipe=families[family][1])
        for family, quant in product(families, dict.fromkeys(check.quants))
        if families[family][0].is_wide_enough_for(quant)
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


def _family(
    scope: Scope, name: str, at: Location, recipes: dict[str, Recipe]
) -> tuple[str, tuple[Recipe, str]] | None:
    """Its name as its recipe spells it, with the recipe and its digest."""
    if (found := recipe_named(name, recipes)) is None:
        scope.refuse("recipe-missing", f"the family `{name}` has no recipe{did_you_mean(name, recipes)}", at)
        return None
    family, recipe = found
    try:
        return family, (recipe, recipe_digest(recipe, scope.project.files.tree))
    except CannotJudge as error:
        scope.refuse("file-unreadable", error.message, scope.config.at("tiny_models", "recipes", family))
        return None


def _tiny_files(scope: Scope, host: str) -> Sequence[tuple[ModelFile, TinyName]]:
    inventory = scope.project.evidence.inventory(host)
    return [(file, file.tiny) for file in inventory.value.models if file.tiny] if inventory else []


def _why_stale(scope: Scope, made: TinyName, tracked: Mapping[str, str]) -> str | None:
    """Where crux.yaml names no command, the one that was typed stands, for as long as its files do."""
    for role in tools_for(made.quant):
        declared = getattr(scope.config.value.tiny_models, role, None)
        if (tool := made.tools.get(role)) is None:
            return f"it does not say which {role} wrote it"
        if declared and command_digest(declared) != tool.command:
            return f"it was written by another command than `tiny_models.{role}`"
        if changed := changed_files(tool, tracked):
            return f"its {role} has changed ({some(changed)})"
    return None


def _held(
    scope: Scope, host: str, tiny: TinyName, tracked: Mapping[str, str], owed_by: Location
) -> OwedModel:
    """A model that its host lacks is owed all the same, and a stale one counts as none."""
    title = f"{tiny.family} in {tiny.quant}"
    held = [
        (file, made)
        for file, made in _tiny_files(scope, host)
        if (made.family, made.quant) == (tiny.family, tiny.quant)
    ]
    reasons = [(file, _why_stale(scope, made, tracked)) for file, made in held if made.recipe == tiny.recipe]
    files = [file for file, why in reasons if why is None]
    if reasons and not files:
        message = f"the tiny model of {title} on {host} is stale: {reasons[0][1]}"
        scope.refuse("tiny-model-stale", f"{message}; run `crux-contracts models make` again", owed_by)
    elif not files and scope.project.evidence.inventory(host):
        message = f"{host} has no tiny model of {title}{' from its present recipe' * bool(held)}"
        scope.refuse("tiny-model-missing", message, owed_by)
    if len({(file.sha256, file.side_files) for file in files}) > 1:
        message = f"{host} has two tiny models of {title}: {files[0].file} and {files[1].file}"
        scope.findings.append(Finding("tiny-model-missing", message, owed_by, hint="Remove the older one."))
    if not files:
        return OwedModel(title, digest_data(title), None, (), (), is_tiny=True)
    file, side_files = files[0], SideFiles(files[0].side_files, True)
    return OwedModel(file.file, file.sha256, file.arch, (), (), side_files=side_files, is_tiny=True)
