"""`models make` and `models list`."""

import shlex
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from queue import SimpleQueue
from typing import NamedTuple

from crux_contracts.documents.model_layout import TINY_LOCK
from crux_contracts.errors import CannotJudge
from crux_contracts.findings import Finding, Report, has_errors
from crux_contracts.model.tiny import Quant, Recipe, TinyModels, ToolRole, tools_for
from crux_contracts.model.tiny_check import TinyCheck
from crux_contracts.models.catalogue import Family, catalogue, chosen_families
from crux_contracts.models.family import Order, Setting, make_family
from crux_contracts.models.folders import folder_of, remove_drafts, require_ours
from crux_contracts.models.identity import Identity, identify_tool
from crux_contracts.models.shrink import shrink
from crux_contracts.models.tools import LLAMA_CPP_CONVERTER, NotMade, Tools
from crux_contracts.models.vocabulary import borrowed_tokenizer, write_renamed, write_small
from crux_contracts.plan.architectures import owed_tiny_models
from crux_contracts.plan.recipes import is_built_in, real_config, recipe_digest, recipes_of
from crux_contracts.plan.scope import Scope
from crux_contracts.project.project import Project, open_project
from crux_contracts.project.tree import FolderTree
from crux_contracts.system.atomic import exclusive
from crux_contracts.system.capacity import usable_cores
from crux_contracts.system.locks import workspace

_MOST_JOBS = 8
_WORTH_A_JOB = 8


class Wanted(NamedTuple):
    """What the command line asks for. What it leaves out comes from the project."""

    families: Sequence[str] = ()
    quants: Sequence[Quant] = ()
    converter: str | None = None
    quantizer: str | None = None


class Result(NamedTuple):
    """`why` says why it was not made. `unknown` are the typed settings that transformers does not know."""

    order: Order
    why: str | None
    unknown: Sequence[str] = ()


def list_recipes(converter: str | None) -> Report:
    """Only with a converter does it need transformers, to add the other families that both know."""
    project = open_project(FolderTree(Path()))
    config = project.config.value if project.has_config and project.config else None
    commands = with_typed(config.tiny_models if config else None, Wanted(converter=converter))
    families = [Family(*one) for one in recipes_of(config).items()]
    last = "With --converter, this lists each family that both it and transformers know."
    if commands.converter:
        try:
            with closing(Tools()) as tools:
                families = catalogue(recipes_of(config), commands.converter, tools)
            last = f"{sum(one.why_not is None for one in families)} of {len(families)} are tested"
        except CannotJudge as error:
            if converter:
                raise
            last = f"only the written recipes are listed: {error.message}"
    width = max(len(one.name) for one in families)
    lines = [*(f"{one.name:{width}}  {_described(one)}" for one in families), last]
    listed = [
        {"family": name, **recipe.model_dump(exclude_none=True), "why_not": why_not}
        for name, recipe, why_not in families
    ]
    return Report(project.files.findings, notes=lines, details={"recipes": listed})


def _described(family: Family) -> str:
    recipe = family.recipe
    if family.why_not:
        return f"not tested: {family.why_not}"
    origin = (
        f"the defaults of {recipe.origin}" if recipe.from_defaults else recipe.origin or recipe.from_config
    )
    return f"{origin}" + f", with the control {recipe.control}" * (recipe.control != "auto")


def make_models(folder: Path, wanted: Wanted, tell: Callable[[str], None]) -> Report:
    project = open_project(FolderTree(Path()))
    config = project.config.value if project.has_config and project.config else None
    recipes, commands = recipes_of(config), with_typed(config.tiny_models if config else None, wanted)
    owed, findings = _owed(project) if config else ({}, [])
    if has_errors(findings := [*project.files.findings, *([] if wanted.families else findings)]):
        return Report(findings)
    made: list[str] = []
    with closing(Tools()) as tools:
        # Ours `from_defaults` need a recent converter, so they are made only when asked for.
        plain = [name for name, one in recipes.items() if not (one.from_defaults and is_built_in(one))]
        chosen, left_out = chosen_families(wanted.families or [*owed] or plain, recipes, commands, tools)
        orders = list(_orders(chosen, wanted, owed, "F32" if commands.converter else "safetensors"))
        _refuse_impossible(folder, orders, commands)
        roles = {role for order in orders for quant in order.quants for role in tools_for(quant)}
        identities = {role: identify_tool(getattr(commands, role), FolderTree(Path())) for role in roles}
        with closing(make_all(folder, orders, commands, identities, tools)) as results:
            for order, why, unknown in results:
                said = (f"{order.family}: transformers has no setting `{key}` for it" for key in unknown)
                findings += [Finding("recipe-setting-unknown", one, severity="warning") for one in said]
                if why:
                    findings.append(Finding("tiny-model-failed", f"{order.family}: {why}"))
                else:
                    made += [folder_of(folder, order.family, one).name for one in order.quants]
                tell(f"{order.family}: {'failed' if why else ', '.join(order.quants)}")
    notes = [*(f"{one.name}: {_described(one)}" for one in left_out), f"{len(made)} made in {folder}"]
    return Report(findings, notes=notes, details={"made": made})


def make_all(
    folder: Path,
    orders: Sequence[Order],
    commands: TinyModels,
    identities: Mapping[ToolRole, Identity],
    tools: Tools,
) -> Generator[Result, None, None]:
    """`tools` may be warm, and is closed with the others."""
    if not orders:
        return
    folder.mkdir(parents=True, exist_ok=True)
    with exclusive(folder / TINY_LOCK), workspace() as scratch:
        remove_drafts(folder)
        borrowed = borrowed_tokenizer()
        tokenizers = [write_small(scratch / "small")]
        if any(one.recipe.from_defaults for one in orders):
            tokenizers.append(write_renamed(borrowed, scratch / "borrowed"))
        yield from _in_parallel(
            orders, Setting(folder.absolute(), borrowed, tokenizers, commands, identities), tools
        )


def with_typed(declared: TinyModels | None, wanted: Wanted) -> TinyModels:
    commands = declared or TinyModels()
    for role, typed in (("converter", wanted.converter), ("quantizer", wanted.quantizer)):
        try:
            commands = commands.but(**{role: _words(typed)}) if typed else commands
        except ValueError as error:
            raise CannotJudge(f"--{role}: {error}") from error
        line = " ".join(getattr(commands, role) or ())
        if line and (absent := [name for name in ("{input}", "{output}") if name not in line]):
            raise CannotJudge(f"the {role}'s command lacks {' and '.join(absent)}")
    return commands


def _words(typed: str) -> list[str]:
    """The path of llama.cpp's converter stands for its usual command."""
    words = shlex.split(typed)
    if len(words) != 1 or (script := Path(words[0]).expanduser()).name != LLAMA_CPP_CONVERTER:
        return words
    if not script.is_file():
        raise ValueError(f"there is no file {script}")
    return ["{python}", str(script), "{input}", "--outfile", "{output}", "--outtype", "f32"]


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
    fitted: set[Quant] = set()
    for family, recipe in recipes.items():
        asked = wanted.quants or owed.get(family) or [default]
        if quants := list(filter(recipe.is_wide_enough_for, dict.fromkeys(asked))):
            fitted.update(quants)
            yield order_for(family, recipe, quants)
    if unfit := [quant for quant in wanted.quants if quant not in fitted]:
        raise CannotJudge(f"none of these families is wide enough for {unfit[0]}", "Add --arch llama-wide.")


def order_for(family: str, recipe: Recipe, quants: Sequence[Quant]) -> Order:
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


def _in_parallel(orders: Sequence[Order], setting: Setting, first: Tools) -> Iterator[Result]:
    # Each further worker imports torch, which takes as long as making a few models.
    jobs = min(usable_cores(), _MOST_JOBS, 1 + len(orders) // _WORTH_A_JOB)
    workers = [first, *(Tools() for _ in range(jobs - 1))]
    idle: SimpleQueue[Tools] = SimpleQueue()
    for worker in workers:
        idle.put(worker)

    def make(order: Order) -> Result:
        worker = idle.get()
        try:
            return Result(order, None, make_family(order, setting, worker))
        except NotMade as error:
            return Result(order, str(error))
        finally:
            idle.put(worker)

    with ThreadPoolExecutor(len(workers)) as pool:
        try:
            yield from pool.map(make, orders)
        finally:
            for worker in workers:
                worker.close()
