"""Pydantic's errors sifted to the mistakes that a person made.

Pydantic reports a failure for every branch of a union, with the branch's name mixed into the path, and a
misspelt key as two errors. Walking the model's own schema beside the errors tells keys from branch names,
keeps the branch that the writer came closest to, and knows which keys each place allows.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import lru_cache
from typing import Any
from unicodedata import normalize

from pydantic import BaseModel
from pydantic_core import ErrorDetails

from crux_contracts.documents.document import Step

Schema = Mapping[str, Any]
Path = tuple[Step, ...]


@dataclass
class Mistake:
    """`errors` are several where no branch of a union fits. `choices` are the keys or values allowed."""

    path: Path
    errors: list[ErrorDetails]
    choices: list[str] = field(default_factory=list)
    in_key: bool = False

    @property
    def kind(self) -> str:
        return self.errors[0]["type"]


def closest(word: str, choices: Iterable[str]) -> str | None:
    """The choice that `word` is probably a misspelling of."""
    return _closest(word[:100], tuple(choices))


@lru_cache(maxsize=256)
def _closest(word: str, choices: tuple[str, ...]) -> str | None:
    """A generated file makes the same mistake in every row."""
    by_folded = {_folded(choice): choice for choice in choices}
    matches = get_close_matches(_folded(word), by_folded, n=1, cutoff=0.7)
    return by_folded[matches[0]] if matches else None


def _folded(word: str) -> str:
    return normalize("NFKC", word).casefold().replace("-", "_")


def find_mistakes(model: type[BaseModel], errors: list[ErrorDetails]) -> list[Mistake]:
    return _Sifter().sift(model.__pydantic_core_schema__, errors, 0, ())


class _Sifter:
    def __init__(self) -> None:
        self._definitions: dict[str, Schema] = {}

    def sift(self, schema: Schema, errors: list[ErrorDetails], depth: int, path: Path) -> list[Mistake]:
        """`depth` is how much of each error's `loc` leads to `schema`, and `path` is the same in the data."""
        schema = self._unwrap(schema)
        below: dict[Step, list[ErrorDetails]] = defaultdict(list)
        found = []
        for error in errors:
            if len(error["loc"]) > depth:
                below[error["loc"][depth]].append(error)
            else:
                found.append(Mistake(path, [error], _values_allowed(schema)))
        if not below:
            return found
        if schema["type"] == "union":
            # Every branch failed, and they are reported in order.
            choices = [choice[0] if isinstance(choice, tuple) else choice for choice in schema["choices"]]
            branches = zip(choices, below.values(), strict=False)
            return found + _likeliest([self.sift(*branch, depth + 1, path) for branch in branches], path)
        if schema["type"] == "model-fields":
            return found + self._fields(schema, below, depth, path)
        for step, group in below.items():
            found += self._member(schema, step, group, depth, path)
        return found

    def _member(
        self, schema: Schema, step: Step, errors: list[ErrorDetails], depth: int, path: Path
    ) -> list[Mistake]:
        if plugins := schema.get("metadata", {}).get("plugins"):
            return self.sift(plugins.schema_of(step), errors, depth + 1, path)
        if schema["type"] == "tagged-union":
            return self.sift(schema["choices"].get(step, {}), errors, depth + 1, path)
        of_key = [error for error in errors if error["loc"][depth + 1 : depth + 2] == ("[key]",)]
        found = self.sift(schema.get("keys_schema", {}), of_key, depth + 2, (*path, step)) if of_key else []
        for mistake in found:
            mistake.in_key = True
        inner = schema.get("values_schema") or schema.get("items_schema")
        of_value = [error for error in errors if error["loc"][depth + 1 : depth + 2] != ("[key]",)]
        return found + self.sift(
            inner if isinstance(inner, Mapping) else {}, of_value, depth + 1, (*path, step)
        )

    def _fields(
        self, schema: Schema, below: Mapping[Step, list[ErrorDetails]], depth: int, path: Path
    ) -> list[Mistake]:
        fields = {key: spec for name, spec in schema["fields"].items() for key in _keys_of(name, spec)}
        found = []
        for step, group in below.items():
            inner = fields.get(str(step)) or schema.get("extras_schema") or {}
            found += self.sift(inner, group, depth + 1, (*path, step))
        own = [mistake for mistake in found if len(mistake.path) == len(path) + 1]
        meant = set()
        for mistake in own:
            if mistake.kind == "extra_forbidden":
                mistake.choices = list(fields)
                meant.add((*path, closest(str(mistake.path[-1]), fields)))
            elif mistake.kind == "missing":
                mistake.choices = list(fields)
        return [mistake for mistake in found if not (mistake.kind == "missing" and mistake.path in meant)]

    def _unwrap(self, schema: Schema) -> Schema:
        """Past defaults, validators, references and all else that adds nothing to an error's `loc`."""
        while True:
            if on_demand := schema.get("metadata", {}).get("on_demand"):
                schema = on_demand.schema()
            self._definitions.update({entry["ref"]: entry for entry in schema.get("definitions", ())})
            inner = (
                self._definitions.get(schema.get("schema_ref", ""))
                or schema.get("schema")
                or schema.get("strict_schema")
                or schema.get("python_schema")
                or next(iter(schema.get("steps", ())), None)
            )
            if inner is None:
                return schema or {"type": "any"}
            schema = inner


def _keys_of(name: str, spec: Schema) -> list[str]:
    alias = spec.get("validation_alias", name)
    return (
        [alias]
        if isinstance(alias, str)
        else [str(path[0] if isinstance(path, list) else path) for path in alias]
    )


def _values_allowed(schema: Schema) -> list[str]:
    if plugins := schema.get("metadata", {}).get("plugins"):
        return list(plugins.names())
    values = schema["choices"] if schema["type"] == "tagged-union" else schema.get("expected", ())
    return [value if isinstance(value, str) else str(value).lower() for value in values]


def _likeliest(branches: Sequence[list[Mistake]], path: Path) -> list[Mistake]:
    """The mistakes of the branch that was meant, or one mistake that names all that would do."""

    def is_other_kind(branch: list[Mistake]) -> bool:
        return all(m.path == path and m.kind.endswith(("_type", "literal_error")) for m in branch)

    def distance(branch: list[Mistake]) -> tuple[int, int]:
        strange = [
            mistake
            for mistake in branch
            if len(mistake.path) == len(path) + 1
            and mistake.kind in ("extra_forbidden", "missing", "literal_error")
            and not (mistake.kind == "extra_forbidden" and closest(str(mistake.path[-1]), mistake.choices))
        ]
        return len(strange), len(branch)

    same_kind = [branch for branch in branches if not is_other_kind(branch)]
    if same_kind:
        return min(same_kind, key=distance)
    mistakes = [mistake for branch in branches for mistake in branch]
    errors = [error for mistake in mistakes for error in mistake.errors]
    return [Mistake(path, errors, [choice for mistake in mistakes for choice in mistake.choices])]
