"""`models make` and `models list`."""

import os
import shlex
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from queue import SimpleQueue
from typing import NamedTuple

from crux_contracts.documents.model_layout import TINY_LOCK
from crux_contracts.errors import CannotJudge
from crux_contracts.findings import Finding, Report, has_errors
from crux_contracts.model.tiny import Quant, Recipe, TinyModels, tools_for
from crux_contracts.model.tiny_check import TinyCheck
from crux_contracts.model.wording import did_you_mean
from crux_contracts.models.family import Order, Setting, make_family
from crux_contracts.models.folders import folder_of, remove_drafts, require_ours
from crux_contracts.models.identity import identify_tool
from crux_contracts.models.shrink import shrink
from crux_contracts.models.tools import NotMade, Tools
from crux_contracts.plan.architectures import owed_tiny_models
from crux_contracts.plan.recipes import family_named, is_built_in, real_config, recipe_digest, recipes_of
from crux_contracts.plan.scope import Scope
from crux_contracts.project.project import Project, open_project
from crux_contracts.project.tree import FolderTree
from crux_contracts.system.atomic import exclusive

# A converter knows a tokenizer by its hash, so every model borrows a real one.
_TOKENIZER = ("HuggingFaceTB/SmolLM2-135M-Instruct", "12fd25f77366fa6b3b4b768ec3050bf629380bac")
_MOST_JOBS = 8


class Wanted(NamedTuple):
    """What the command line asks for. What it leaves out comes from the project."""

    families: Sequence[str] = ()
    quants: Sequence[Quant] = ()
    converter: str | None = None
    quantizer: str | None = None


def list_recipes() -> Report:
    project = open_project(FolderTree(Path()))
    recipes = recipes_of(project.config.value if project.has_config and project.config else None)
    width = max(map(len, recipes))
    lines = [
        f"{name:{width}}  {one.model_type or one.from_config}, with the control {one.control}"
        for name, one in recipes.items()
    ]
    listed = [{"family": name, **one.model_dump(exclude_none=True)} for name, one in recipes.items()]
    return Report(project.files.findings, notes=lines, details={"recipes": listed})


def make_models(folder: Path, wanted: Wanted, tell: Callable[[str], None]) -> Report:
    project = open_project(FolderTree(Path()))
    config = project.config.value if project.has_config and project.config else None
    recipes, commands = recipes_of(config), _commands(config.tiny_models if config else None, wanted)
    owed, findings = _owed(project) if config else ({}, [])
    if has_errors(findings := [*project.files.findings, *([] if wanted.families else findings)]):
        return Report(findings)
    orders = list(_orders(recipes, wanted, owed, "F32" if commands.converter else "safetensors"))
    _refuse_impossible(folder, orders, commands)
    folder.mkdir(parents=True, exist_ok=True)
    roles = {role for order in orders for quant in order.quants for role in tools_for(quant)}
    identities = {role: identify_tool(getattr(commands, role), FolderTree(Path())) for role in roles}
    setting = Setting(folder.absolute(), _tokenizer(), commands, identities)
    made: list[str] = []
    with exclusive(folder / TINY_LOCK), closing(_in_parallel(orders, setting)) as results:
        remove_drafts(folder)
        for order, found in results:
            findings += found
            if not has_errors(found):
                made += [folder_of(folder, order.family, one).name for one in order.quants]
            tell(f"{order.family}: {'failed' if has_errors(found) else ', '.join(order.quants)}")
    return Report(findings, notes=[f"{len(made)} made in {folder}"], details={"made": made})


def _commands(declared: TinyModels | None, wanted: Wanted) -> TinyModels:
    commands = declared or TinyModels()
    for role, typed in (("converter", wanted.converter), ("quantizer", wanted.quantizer)):
        try:
            commands = commands.but(**{role: shlex.split(typed)}) if typed else commands
        except ValueError as error:
            raise CannotJudge(f"--{role}: {error}") from error
        line = " ".join(getattr(commands, role) or ())
        if line and (absent := [name for name in ("{input}", "{output}") if name not in line]):
            raise CannotJudge(f"the {role}'s command lacks {' and '.join(absent)}")
    return commands


def _owed(project: Project) -> tuple[dict[str, list[Quant]], list[Finding]]:
    """By family, the types that any profile owes."""
    owed: dict[str, list[Quant]] = {}
    findings: list[Finding] = []
    config, readiness = project.config, project.readiness
    if config is None or readiness is None:
        return owed, findings
    for profile in readiness.value.profiles:
        scope = Scope(project, config, readiness, profile, None)
        for name, check, at in scope.checks:
            for tiny in owed_tiny_models(scope, name, check, at) if isinstance(check, TinyCheck) else ():
                owed.setdefault(tiny.family, []).append(tiny.quant)
        findings += scope.findings
    return owed, findings


def _orders(
    recipes: dict[str, Recipe], wanted: Wanted, owed: dict[str, list[Quant]], default: Quant
) -> Iterator[Order]:
    named = []
    for name in wanted.families:
        if (known := family_named(name, recipes)) is None:
            message = f"the family `{name}` has no recipe{did_you_mean(name, recipes)}"
            raise CannotJudge(message, "`crux-contracts models list` names them.")
        named.append(known)
    fitted: set[Quant] = set()
    for family in dict.fromkeys(named or owed or recipes):
        recipe, asked = recipes[family], wanted.quants or owed.get(family) or [default]
        if quants := list(filter(recipe.is_wide_enough_for, dict.fromkeys(asked))):
            fitted.update(quants)
            yield _order(family, recipe, quants)
    if unfit := [quant for quant in wanted.quants if quant not in fitted]:
        raise CannotJudge(f"none of these families is wide enough for {unfit[0]}", "Add --arch llama-wide.")


def _order(family: str, recipe: Recipe, quants: Sequence[Quant]) -> Order:
    tree, typed = FolderTree(Path()), [] if is_built_in(recipe) else list(recipe.config)
    digest = recipe_digest(recipe, tree)
    if real := real_config(recipe, tree):
        recipe = recipe.but(model_type=real["model_type"], config=shrink(real) | recipe.config)
    return Order(family, recipe, digest, quants, typed)


def _refuse_impossible(folder: Path, orders: Sequence[Order], commands: TinyModels) -> None:
    for order in orders:
        for quant in order.quants:
            if role := next((role for role in tools_for(quant) if getattr(commands, role) is None), None):
                hint = f"Name its command with --{role}, or as `tiny_models.{role}` in crux.yaml."
                raise CannotJudge(f"{quant} needs a {role}", hint)
            require_ours(folder_of(folder, order.family, quant))


def _tokenizer() -> Path:
    from huggingface_hub import hf_hub_download

    repo, revision = _TOKENIZER
    try:
        files = [
            hf_hub_download(repo, name, revision=revision)
            for name in ("tokenizer.json", "tokenizer_config.json")
        ]
    except Exception as error:  # The client's errors have no common base.
        raise CannotJudge(f"cannot get the tokenizer of {repo}: {error}") from error
    return Path(files[0]).parent


def _in_parallel(
    orders: Sequence[Order], setting: Setting
) -> Generator[tuple[Order, list[Finding]], None, None]:
    workers = [Tools() for _ in range(min(os.cpu_count() or 1, _MOST_JOBS))]
    idle: SimpleQueue[Tools] = SimpleQueue()
    for worker in workers:
        idle.put(worker)

    def make(order: Order) -> tuple[Order, list[Finding]]:
        worker = idle.get()
        try:
            unknown = make_family(order, setting, worker)
        except NotMade as error:
            return order, [Finding("tiny-model-failed", f"{order.family}: {error}")]
        finally:
            idle.put(worker)
        said = (f"{order.family}: transformers has no setting `{key}` for it" for key in unknown)
        return order, [Finding("recipe-setting-unknown", one, severity="warning") for one in said]

    with ThreadPoolExecutor(len(workers)) as pool:
        try:
            yield from pool.map(make, orders)
        finally:
            for worker in workers:
                worker.stop()
