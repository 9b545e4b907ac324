"""`check --families`: the check `architectures`, on tiny models that are made for it."""

import shlex
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from crux_contracts.errors import CannotJudge
from crux_contracts.model.check import ECHO
from crux_contracts.model.listing import first_few
from crux_contracts.model.placeholders import MODEL
from crux_contracts.model.tiny import TinyModels
from crux_contracts.models.cached import cached_models
from crux_contracts.models.make import Wanted, with_typed
from crux_contracts.models.tools import LLAMA_CPP_CONVERTER
from crux_contracts.plan.recipes import recipe_named, recipes_of
from crux_contracts.setup.check_options import CheckOptions
from crux_contracts.setup.draft import Settings
from crux_contracts.setup.targets import PROJECTOR_HINT, Target

_CHECK = "architectures"


class Families(NamedTuple):
    """What they add to a run. `tiny_models` is that block of crux.yaml."""

    checks: dict[str, Settings] = {}
    tiny_models: Settings | None = None
    folders: Sequence[Path] = ()
    passed_over: Sequence[str] = ()
    notes: Sequence[str] = ()


def without_families(names: Sequence[str], given: CheckOptions, target: Target) -> list[str]:
    """The other checks that --only names. `echo` stays, to show that the server works at all.

    A mistake in the flags shows now, before a server is started.
    """
    if given.families and not target.takes_a_model:
        raise CannotJudge(f"--families needs a command with {MODEL} or {{checkpoint}}, to give it each model")
    if not given.families and (given.converter is not None or _CHECK in names):
        what = f"`{_CHECK}`" if _CHECK in names else "--converter"
        raise CannotJudge(f"{what} needs --families", "Name some, or `all`.")
    if given.families:
        _commands(given, target)
    return list(dict.fromkeys(ECHO if name == _CHECK else name for name in names))


def made_families(given: CheckOptions, target: Target, say: Callable[[str], None]) -> Families:
    if not given.families:
        return Families()
    names = [name.strip() for typed in given.families for name in typed.split(",")]
    commands = _commands(given, target)
    sees = target.takes_a_projector or not commands.converter
    for name in () if sees else names:
        if (found := recipe_named(name, recipes_of(None))) and found[1].vision:
            raise CannotJudge(f"the family `{name}` has a projector for images", PROJECTOR_HINT)
    made = cached_models(names, commands, say, sees=sees)
    failed = [f"the family {name} could not be made: {why}" for name, why in made.failed.items()]
    if not made.recipes:
        raise CannotJudge(first_few(failed, 3) or "the converter knows no family that transformers has")
    ours = recipes_of(None)
    newer = {name: one for name, one in made.recipes.items() if recipe_named(name, ours) is None}
    notes = []
    if left_out := [one.name for one in made.left_out]:
        notes.append(f"not tested, for reasons that `models list` gives: {first_few(left_out, 5)}")
    if made.unseen:
        notes.append(
            f"not tested, since they need a projector: {first_few(made.unseen, 5)}. {PROJECTOR_HINT}"
        )
    if given.save:
        notes.append(f"later, `measure` needs {shlex.join(['--models', str(made.folder)])}")
    return Families(
        {_CHECK: {"families": list(made.recipes), "quants": [made.quant]}},
        {"recipes": {name: one.model_dump(exclude_defaults=True) for name, one in newer.items()}},
        [made.folder],
        failed,
        notes,
    )


def _commands(given: CheckOptions, target: Target) -> TinyModels:
    if not (target.is_ollama or any(MODEL in word for word in target.command)):
        if given.converter is not None:
            raise CannotJudge("--converter writes GGUF files, and this command takes a checkpoint")
        return TinyModels()
    found = shutil.which(LLAMA_CPP_CONVERTER)
    if not (typed := given.converter or (found and shlex.quote(found))):
        hint = f"Name yours with --converter, or put llama.cpp's {LLAMA_CPP_CONVERTER} on the PATH."
        raise CannotJudge("--families needs a converter, to write the GGUF files", hint)
    return with_typed(None, Wanted(converter=typed))
