"""Which keyword of a case's schema an invalid value breaks, and which may stop a valid one."""

import json
from collections.abc import Iterator
from copy import deepcopy
from typing import TYPE_CHECKING, Any, NamedTuple

from crux_contracts.plugin import Json, SchemaCase

if TYPE_CHECKING:
    from jsonschema import Draft202012Validator, ValidationError

_OWNERS = {
    "then": "if",
    "else": "if",
    **{name: name for name in ("dependentSchemas", "patternProperties", "propertyNames")},
}
"""A server that skips one of these skips each keyword inside it."""
_OF_NUMBERS = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_OF_ONE_VALUE = (*_OF_NUMBERS, "type", "const", "enum", "minLength", "maxLength", "pattern", "format")


class Broken(NamedTuple):
    """`alone` is a case of only that keyword, if the schema has more and the keyword needs no other."""

    words: str
    alone: SchemaCase | None = None


def validator_of(case: SchemaCase) -> "Draft202012Validator":
    from jsonschema import Draft202012Validator, FormatChecker
    from referencing import Registry

    return Draft202012Validator(case.whole_schema, registry=Registry(), format_checker=FormatChecker())


def broken_keywords(case: SchemaCase, value: Any) -> list[Broken]:
    """One for each alternative through which a server could have let the value."""
    return [_broken(case, one) for one in _innermost(next(validator_of(case).iter_errors({"v": value})))]


def _broken(case: SchemaCase, error: "ValidationError") -> Broken:
    if owner := next((_OWNERS[one] for one in map(str, error.absolute_schema_path) if one in _OWNERS), None):
        return Broken(f"`{owner}`")
    if not isinstance(schema := error.schema, dict):
        return Broken("the schema `false`")
    keyword = str(error.validator)
    words = f"`format` {schema['format']}" if keyword == "format" else f"`{keyword}`"
    if keyword in _OF_NUMBERS:  # Many grammars bound only integers.
        kinds = schema.get("type", ())
        words += " of an integer" if "integer" in kinds and "number" not in kinds else " of a number"
    own = {name: schema[name] for name in ("type", keyword) if name in schema}
    if keyword not in _OF_ONE_VALUE or own == case.value_schema:
        return Broken(words)
    return Broken(words, case.model_copy(update={"value_schema": own, "invalid": [error.instance]}))


def _innermost(error: "ValidationError") -> list["ValidationError"]:
    """Of each alternative that the value is of the right kind for, the first."""
    near: dict[object, ValidationError] = {}
    for one in error.context or ():
        if one.path or one.validator not in ("type", "const", "enum") or _OWNERS.keys() & one.schema_path:
            near.setdefault(one.schema_path[0], one)
    return [inner for one in near.values() for inner in _innermost(one)] or [error]


class Relaxed(NamedTuple):
    """The `case` lacks one `keyword`, which held that `value`."""

    keyword: str
    value: Any
    case: SchemaCase

    def spells_a_part_of(self, value: Any) -> bool:
        """A grammar has one spelling of a constant, with or without the spaces of a list or an object."""
        constants = {"const": [self.value], "enum": self.value}.get(self.keyword, ())
        spaced = (one for one in constants if json.dumps(one) != json.dumps(one, separators=(",", ":")))
        return any(json.dumps(one, sort_keys=True) in json.dumps(value, sort_keys=True) for one in spaced)


def relaxed(case: SchemaCase) -> Iterator[Relaxed]:
    """The innermost first. With no `type` a server may skip all the rest, so that keyword stays."""
    whole = json.loads(json.dumps(case.value_schema))  # YAML's anchors share their objects.
    for schema in _schemas_in(whole):
        for keyword in [one for one in reversed(schema) if one not in ("type", "$defs")]:
            before = dict(schema)
            del schema[keyword]
            yield Relaxed(keyword, before[keyword], case.model_copy(update={"value_schema": deepcopy(whole)}))
            schema.clear()
            schema.update(before)


def _schemas_in(schema: Any) -> Iterator[Json]:
    from referencing.jsonschema import DRAFT202012

    if isinstance(schema, dict):
        for keyword, value in [*schema.items()]:  # The library's own order differs from run to run.
            for inner in DRAFT202012.subresources_of({keyword: value}):
                yield from _schemas_in(inner)
        yield schema
