"""A message's calls, with the schemas that their arguments fit."""

import json
from functools import cache
from typing import Any, NamedTuple

from hypothesis import strategies as st
from hypothesis_jsonschema import from_schema

from crux_contracts.apis.content import Json
from crux_contracts.echo.model import EchoModel
from crux_contracts.echo.turns import tools_for
from crux_contracts.fuzz.generators.text import sometimes
from crux_contracts.model.echo import Said, SaidCall

_NAMES = ("look_up", "ask", "look_up_all", "look", "my-Server_read2", "function", "F")
_KEYS = ("a", "b", "ab", "city", "name", "arguments", "type", "file-path", "max_n", "N2")
_LIKE_VALUES = ("", "42", "007", "1.0", "true", "False", "null", "None", "[1]", "{}", '"q"', '{"x": 1}')
_NULL = {"type": "null"}
# JSON lets a reader round a number that a double cannot hold.
_INTEGERS = {"type": "integer", "minimum": -(2**53), "maximum": 2**53}
_NUMBERS = {"type": "number", "minimum": -(10**6), "maximum": 10**6}
_DIGITS = 6


class Parameter(NamedTuple):
    schema: Json
    values: st.SearchStrategy[Any]


class Calls(NamedTuple):
    """`parameters` has the schemas that the arguments' types do not give, unless the `tools` are given."""

    calls: list[SaidCall]
    parameters: dict[str, Json] = {}
    tools: list[Json] | None = None


class _Argument(NamedTuple):
    """The calls take its `values` in turn. The tool at the place `lacking` does not have it."""

    key: str
    schema: Json
    values: list[Any]
    lacking: int | None


@st.composite
def calls(draw: st.DrawFn, model: EchoModel, strings: st.SearchStrategy[str], most: int) -> Calls:
    """A grammar may demand the arguments in the schema's order, and the required ones first. Some templates
    sort them. So here those three orders are the same.
    """
    names = [draw(st.sampled_from(_NAMES))]
    if most > 1:
        more = draw(sometimes(2, st.lists(st.sampled_from(_NAMES), min_size=1, max_size=most - 1)))
        names += more or []
    drawn = draw(st.lists(_arguments(model, strings), min_size=1, max_size=3, unique_by=lambda one: one.key))
    table = sorted(drawn[: 2 if names[1:] else 3], key=lambda one: one.key.lower())
    made = []
    for at, name in enumerate(names):
        own = (one for one in table if one.lacking != names.index(name))
        made.append(SaidCall(name=name, arguments={one.key: one.values[at % len(one.values)] for one in own}))
    said, schemas = Said(calls=made), {one.key: one.schema for one in table}
    if tools := draw(sometimes(6, _tools_with_more(said, schemas))):
        return Calls(made, tools=tools)
    return Calls(made, {k: one for k, one in schemas.items() if tools_for(said, {k: one}) != tools_for(said)})


@st.composite
def _arguments(draw: st.DrawFn, model: EchoModel, strings: st.SearchStrategy[str]) -> _Argument:
    """All of one is drawn in one place, so that it can shrink away."""
    key, kind = draw(st.sampled_from(_KEYS)), draw(_parameters(model, strings))
    values = draw(st.lists(kind.values, min_size=1, max_size=2))
    return _Argument(key, kind.schema, values, draw(sometimes(6, st.integers(0, 1))))


@st.composite
def _tools_with_more(draw: st.DrawFn, said: Said, schemas: dict[str, Json]) -> list[Json]:
    """With optional parameters, given or not, and a tool that is not called."""
    tools = tools_for(said, schemas)
    for schema in (tool["function"]["parameters"] for tool in tools):
        optional = draw(st.integers(0, len(schema["required"])))
        schema["required"] = schema["required"][: len(schema["required"]) - optional]
        if draw(st.booleans()):
            schema["properties"]["z"] = {"description": "Its value.", "type": "string"}
    if draw(st.booleans()):
        idle = draw(st.sampled_from([one for one in _NAMES if all(one != call.name for call in said.calls)]))
        tools.insert(draw(st.integers(0, len(tools))), *tools_for(Said(calls=[SaidCall(name=idle)])))
    return tools


def _quotes_strings(model: EchoModel) -> bool:
    """If not, only a parameter's schema tells 7 from "7"."""
    both = [Said(calls=[SaidCall(arguments={"a": one})]) for one in (7, "7")]
    return not model.writes_alike(both[0].model_dump(), both[1].model_dump(), tools_for(both[0]), False)


@cache
def _parameters(model: EchoModel, texts: st.SearchStrategy[str]) -> st.SearchStrategy[Parameter]:
    strings = st.sampled_from([texts, texts, st.sampled_from(_LIKE_VALUES)]).flatmap(lambda one: one)
    quotes_strings = _quotes_strings(model)
    text = Parameter({"type": "string"}, strings)
    integer = Parameter({"type": "integer"}, _fitting(_INTEGERS))
    rounded = _fitting(_NUMBERS).map(lambda one: round(one, _DIGITS))
    number = Parameter({"type": "number"}, rounded | st.sampled_from([0.5, -0.25, 2.0, 1e-05, 2.5e20]))
    boolean = Parameter({"type": "boolean"}, st.booleans())
    # Where a string has no quotes, one that spells null is null.
    not_null = strings.filter(lambda one: quotes_strings or one.strip().lower() not in ("null", "none"))
    word = text._replace(values=not_null)
    plain = st.sampled_from([text, integer, text, boolean, number])
    listed = st.one_of(_enums("string", strings), _enums("integer", st.integers(-2, 12)), _ranges())
    nullable = st.sampled_from([word, integer, word, boolean, word]).flatmap(_or_null)
    mixed = _either(text if quotes_strings else boolean, integer)
    inner = plain | nullable | listed | _arrays(plain) | _objects(plain)
    kinds = [
        plain,
        nullable,
        plain,
        listed,
        nullable,
        plain,
        nullable,
        _arrays(inner),
        _objects(inner),
        mixed,
    ]
    return st.sampled_from(kinds).flatmap(lambda one: one)


def _fitting(schema: Json) -> st.SearchStrategy[Any]:
    return _from_text(json.dumps(schema))


@cache
def _from_text(schema: str) -> st.SearchStrategy[Any]:
    return from_schema(json.loads(schema))


def _enums(kind: str, values: st.SearchStrategy[Any]) -> st.SearchStrategy[Parameter]:
    lists = st.lists(values, min_size=1, max_size=3, unique=True)
    return lists.map(lambda found: Parameter({"type": kind, "enum": found}, st.sampled_from(found)))


def _ranges() -> st.SearchStrategy[Parameter]:
    schemas = [{"type": "integer", "minimum": low, "maximum": high} for low, high in ((0, 10), (-15, 120))]
    return st.sampled_from([Parameter(one, _fitting(one)) for one in schemas])


def _or_null(kind: Parameter) -> st.SearchStrategy[Parameter]:
    return _either(kind, Parameter(_NULL, st.none()))


def _either(first: Parameter, second: Parameter) -> st.SearchStrategy[Parameter]:
    both = [first.schema, second.schema]
    spelt = [{"type": [one["type"] for one in both]}, {"anyOf": both}, {"anyOf": both[::-1]}]
    return st.sampled_from([Parameter(one, second.values | first.values) for one in spelt])


def _arrays(kinds: st.SearchStrategy[Parameter]) -> st.SearchStrategy[Parameter]:
    return kinds.map(
        lambda one: Parameter({"type": "array", "items": one.schema}, st.lists(one.values, max_size=2))
    )


@st.composite
def _objects(draw: st.DrawFn, kinds: st.SearchStrategy[Parameter]) -> Parameter:
    keys = draw(st.lists(st.sampled_from(_KEYS), max_size=2, unique=True))
    table = {key: draw(kinds) for key in sorted(keys, key=str.lower)}
    schema = {"type": "object", "properties": {key: one.schema for key, one in table.items()}}
    values = st.tuples(*(one.values for one in table.values()))
    return Parameter(
        schema | {"required": list(table)}, values.map(lambda found: dict(zip(table, found, strict=True)))
    )
