"""The families that transformers and a converter both know, and which of them are tested."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from crux_contracts.errors import CannotJudge
from crux_contracts.model.tiny import Recipe, TinyModels
from crux_contracts.model.wording import did_you_mean
from crux_contracts.models.tools import NotMade, Tools
from crux_contracts.plan.recipes import default_recipes, recipe_named, untested_families

ALL = "all"


class Family(NamedTuple):
    """`why_not` is None for one that is tested."""

    name: str
    recipe: Recipe
    why_not: str | None = None


def catalogue(written: Mapping[str, Recipe], converter: Sequence[str], tools: Tools) -> list[Family]:
    """The written recipes, and the other model types that both know. Raises `CannotJudge`."""
    classes, known = _classes(tools), tools.supported_by(converter)
    spellings = {name.lower(): name for name in known}

    def why_not(name: str, recipe: Recipe) -> str | None:
        if (kind := recipe.origin) is None or recipe.vision:
            return None
        if kind not in classes:
            return "this transformers does not have it"
        if classes[kind] in known:
            return untested_families().get(name)
        if other := spellings.get(classes[kind].lower()):
            return f"the converter takes {other}, and transformers writes {classes[kind]}"
        return "the converter does not know it"

    covered = {classes.get(one.origin or "") for one in written.values()}
    # A model with images has the same class as its text part, whose longer name then stands for both.
    by_class = {classes[kind]: kind for kind in sorted(classes, key=lambda one: one.endswith("_text"))}
    others = default_recipes(
        kind for name, kind in by_class.items() if name.lower() in spellings and name not in covered
    )
    recipes = {**written, **{name: others[name] for name in sorted(others) if name not in written}}
    return [Family(name, one, why_not(name, one)) for name, one in recipes.items()]


def chosen_families(
    names: Sequence[str], written: Mapping[str, Recipe], commands: TinyModels, tools: Tools
) -> tuple[dict[str, Recipe], list[Family]]:
    """Also those that `all` leaves out. One that is named is tried in any case. Raises `CannotJudge`."""
    listed = [Family(*one) for one in written.items()] if ALL in names else []
    if listed and commands.converter:
        listed = catalogue(written, commands.converter, tools)
    chosen = {one.name: one.recipe for one in listed if one.why_not is None}
    for name in (one for one in names if one != ALL):
        if (found := recipe_named(name, written) or _newer(name, tools)) is None:
            message = f"the family `{name}` has no recipe{did_you_mean(name, written)}"
            raise CannotJudge(message, "`crux-contracts models list` names them.")
        chosen[found[0]] = found[1]
    return chosen, [one for one in listed if one.name not in chosen]


def _newer(name: str, tools: Tools) -> tuple[str, Recipe] | None:
    """A model type that is newer than our list. Without transformers, a typo must still be named."""
    try:
        return recipe_named(name, default_recipes(_classes(tools)))
    except CannotJudge:
        return None


def transformers_version(tools: Tools) -> str:
    """Raises `CannotJudge`."""
    try:
        return str(tools.ask("version")["version"])
    except NotMade as error:
        raise CannotJudge(f"cannot learn the version of transformers: {error}") from error


def _classes(tools: Tools) -> dict[str, str]:
    try:
        return dict(tools.ask("classes")["classes"])
    except NotMade as error:
        raise CannotJudge(f"cannot list the model types: {error}") from error
