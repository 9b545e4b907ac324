"""The recipes that a project can use: ours, and its own."""

from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from crux_contracts.digest import digest_data
from crux_contracts.documents.json_values import dig
from crux_contracts.documents.reader import read_documents
from crux_contracts.errors import CannotJudge
from crux_contracts.model.config import Config
from crux_contracts.model.tiny import Recipe, family_key
from crux_contracts.project.tree import Tree

_BUILT_IN = Path(__file__).with_name("recipes.yaml")
_VISION = Path(__file__).with_name("vision_recipes.yaml")
_MODEL_TYPES = Path(__file__).with_name("model_types.yaml")


def recipes_of(config: Config | None) -> dict[str, Recipe]:
    """By family. A project's recipe stands in for ours of the same name."""
    own = config.tiny_models.recipes if config and config.tiny_models else {}
    replaced = set(map(family_key, own))
    return {name: one for name, one in _built_in().items() if family_key(name) not in replaced} | own


def recipe_named(name: str, recipes: Mapping[str, Recipe]) -> tuple[str, Recipe] | None:
    """With the family as its recipe spells it. A model type of transformers needs no written recipe."""
    every = (*recipes.items(), *_of_model_types().items())
    return next((one for one in every if family_key(one[0]) == family_key(name)), None)


def default_recipes(model_types: Iterable[str]) -> dict[str, Recipe]:
    return {one.removesuffix("_text").replace("_", "-"): Recipe(from_defaults=one) for one in model_types}


def untested_families() -> dict[str, str]:
    """Why llama.cpp's converter makes no usable model of each."""
    return dict(_read(_MODEL_TYPES)["untested"])


def is_built_in(recipe: Recipe) -> bool:
    return recipe in _built_in().values()


def real_config(recipe: Recipe, tree: Tree) -> dict[str, Any]:
    """The language model's part of `from_config`, if the recipe has one. Raises `CannotJudge`."""
    if (path := recipe.from_config) is None:
        return {}
    documents, findings = read_documents(path, tree.read(path))
    if findings:
        raise CannotJudge(f"{findings[0].location}: {findings[0].message}")
    config = dig(documents[0].data, "text_config") or documents[0].data
    if not isinstance(config, dict) or not isinstance(config.get("model_type"), str):
        raise CannotJudge(f"{path} has no `model_type`, so it is no checkpoint's config.json")
    return config


def recipe_digest(recipe: Recipe, tree: Tree) -> str:
    """Raises `CannotJudge`."""
    return digest_data(
        [recipe.model_dump(exclude_defaults=True, exclude={"from_config"}), real_config(recipe, tree)]
    )


@cache
def _built_in() -> dict[str, Recipe]:
    return {
        name: Recipe.model_validate(recipe) for name, recipe in (_read(_BUILT_IN) | _read(_VISION)).items()
    }


@cache
def _of_model_types() -> dict[str, Recipe]:
    return default_recipes(_read(_MODEL_TYPES)["known"])


def _read(file: Path) -> Any:
    [document], _ = read_documents(file.name, file.read_bytes())
    return document.data
