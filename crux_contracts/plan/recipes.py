"""The recipes that a project can use: ours, and its own."""

from functools import cache
from pathlib import Path

from crux_contracts.documents.reader import read_documents
from crux_contracts.model.config import Config
from crux_contracts.model.tiny import Recipe, family_key

_BUILT_IN = Path(__file__).with_name("recipes.yaml")


def recipes_of(config: Config | None) -> dict[str, Recipe]:
    """By family. A project's recipe stands in for ours of the same name."""
    own = config.tiny_models.recipes if config and config.tiny_models else {}
    replaced = set(map(family_key, own))
    return {name: one for name, one in _built_in().items() if family_key(name) not in replaced} | own


def family_named(name: str, recipes: dict[str, Recipe]) -> str | None:
    return next((family for family in recipes if family_key(family) == family_key(name)), None)


def is_built_in(recipe: Recipe) -> bool:
    return recipe in _built_in().values()


@cache
def _built_in() -> dict[str, Recipe]:
    [document], _ = read_documents(_BUILT_IN.name, _BUILT_IN.read_bytes())
    return {name: Recipe.model_validate(recipe) for name, recipe in document.data.items()}
