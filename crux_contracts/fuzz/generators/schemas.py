"""JSON Schemas for the check `grammar`, with values on both sides of their bounds.

A grammar may fix how a value is written, so a valid one is written in the way that each would choose:

- Its keys are in the order of `properties`, which is also alphabetical, and has the required ones first.
- It has no key and no item that the schema does not describe, and it has all of `prefixItems`.
- A whole number has no point, no number has an exponent, and a constant has no list or object in it.

So hypothesis-jsonschema gives the numbers and the strings, and lists and objects are put together here.
"""

import json
import math
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple

from hypothesis import assume
from hypothesis import strategies as st
from hypothesis_jsonschema import from_schema
from jsonschema import Draft202012Validator, FormatChecker

from crux_contracts.apis.api import Api
from crux_contracts.apis.content import Json
from crux_contracts.documents.json_values import loaded
from crux_contracts.echo.model import EchoModel
from crux_contracts.fuzz.generators.text import delimiters, one_in, pick, pieces, some_of, texts

_LONGEST_VALUE = 120
"""In bytes. The least delay has room for it in any format's call."""
_MOST_VALUES = 4
_LARGEST = 10**12
_BOUNDS = pick((0, 1, -1, 5, 9, 10, -10, 19, 99, 100, 101, 2**31)) | st.integers(-1200, 1200)
_OF_EACH_TYPE: tuple[object, ...] = (1, "a", None, True, 1.5, [], {})
_LETTERS = ("a", "a", "é", "🦊", '"', "\\")
_NAMES = ("a", "b", "c", "ab", "a b", "a-b", "a_b", "type", "é")
_EXTRA = "z"
"""No schema names this key."""
_ATOMS = ("a", "b", "[a-c]", "[0-9]", "(a|bc)", "(?:ab)", r"\.", "-", "é", "[^a]", ".", r"\d", r"\w")
_REPEATS = ("", "", "?", "+", "*", "{2}", "{1,2}", "{0,2}", "{2,}")
_IN_A_PATTERN = "abcx019.-é"
"""Python and JSON Schema agree on whether each atom matches these, but for `é` and `\\w`."""
_FORMATS: dict[str, tuple[st.SearchStrategy[object], Sequence[str]]] = {
    "date": (st.dates(), ("2024-13-01", "2024-00-10", "2024-01-32", "2024-01-00", "2024-1-01")),
    "uuid": (
        st.uuids(version=4),
        ("123e4567-e89b-42d3-a456-42661417400", "g23e4567-e89b-42d3-a456-426614174000"),
    ),
    "ipv4": (st.ip_addresses(v=4), ("1.2.3", "1.2.3.256")),
}


class _Tried(NamedTuple):
    """There is a `valid` value, and each `invalid` one breaks one keyword."""

    schema: Json
    valid: list[Any]
    invalid: list[Any]

    @property
    def values(self) -> list[Any]:
        return [*self.valid, *self.invalid]


def cases(model: EchoModel, api: Api) -> st.SearchStrategy[Json]:
    if not ("response_format" in api.features or api.features >= {"tools", "tool_choice"}):
        return st.nothing()
    tags = delimiters(model)
    return _case(texts(pieces(model), most=3).filter(lambda text: not any(one in text for one in tags)))


@st.composite
def _case(draw: st.DrawFn, words: st.SearchStrategy[str]) -> Json:
    schema, valid, invalid = draw(_schema(words, 2))
    if draw(one_in(8)):
        schema, valid, invalid = _referred_to(draw, _Tried(schema, valid, invalid))
    # In a format that writes a string bare, no parser can tell "1" from 1 unless the schema does.
    valid = [one for one in valid if schema.get("type") == "string" or not _reads_as_json(one)]
    assume(valid)
    case = {"schema": schema, "valid": valid[:_MOST_VALUES]}
    return case | ({"invalid": invalid[:_MOST_VALUES]} if invalid else {})


def _reads_as_json(value: object) -> bool:
    return isinstance(value, str) and (value.strip() in ("", "null") or loaded(value) is not None)


def _tried(schema: Json, values: Iterable[Any], others: Iterable[Any] = ()) -> _Tried:
    """`others` are kept only if they are invalid, since a grammar need not let them through."""
    validator = _validator(schema)
    values = _distinct(values)
    valid = [one for one in values if validator.is_valid(one)]
    assume(valid)
    invalid = [one for one in _distinct([*values, *others]) if len([*validator.iter_errors(one)]) == 1]
    return _Tried(schema, valid, invalid)


def _some(draw: st.DrawFn, tried: _Tried, inner: Sequence[Any] = ()) -> _Tried:
    """A few of its values, after those that hold an `inner` schema's.

    Each schema chooses its own, so they stay as they are when shrinking takes away what is around it.
    """
    valid, invalid = draw(some_of(tried.valid, 2)), draw(some_of(tried.invalid, 3))
    has_valid = valid or any(map(_validator(tried.schema).is_valid, inner))
    return _tried(tried.schema, [*inner, *(valid if has_valid else tried.valid[:1])], invalid)


def _validator(schema: Json) -> Draft202012Validator:
    return Draft202012Validator(schema, format_checker=FormatChecker())


def _distinct(values: Iterable[Any]) -> list[Any]:
    """By their text, since Python takes true for 1."""
    spelt = {json.dumps(one, ensure_ascii=False): one for one in values}
    return [one for text, one in spelt.items() if len(text.encode()) <= _LONGEST_VALUE]


@cache
@st.composite
def _schema(draw: st.DrawFn, words: st.SearchStrategy[str], depth: int) -> _Tried:
    kinds = [
        _plain(words),
        _integer(),
        _integer(),
        _integer(),
        _number(),
        _string(),
        _pattern(),
        _enum(words),
    ]
    if depth and draw(one_in(2 if depth > 1 else 5)):
        inner = _schema(words, depth - 1)
        tried = draw(draw(pick((_array, _array, _object, _object, _tuple, _either)))(inner))
    else:
        tried = _some(draw, draw(draw(pick(kinds))))
    if "type" in tried.schema and draw(one_in(6)):
        tried = draw(pick((_or_null, _or_null, _split, _but_one, _if_then)))(tried)
    return tried


@cache
@st.composite
def _plain(draw: st.DrawFn, words: st.SearchStrategy[str]) -> _Tried:
    kind = draw(pick(("boolean", "null", "string", "string", "format", "format")))
    if kind == "format":
        values, wrong = _FORMATS[name := draw(pick([*_FORMATS]))]
        return _tried({"type": "string", "format": name}, [str(draw(values))], wrong)
    own = [draw(words), ""] if kind == "string" else [True, False, None]
    return _tried({"type": kind}, own, [draw(pick(_OF_EACH_TYPE))])


def _bounds(draw: st.DrawFn, low: float, high: float) -> Json:
    schema: Json = {}
    for bound, names in ((low, ("minimum", "exclusiveMinimum")), (high, ("maximum", "exclusiveMaximum"))):
        if name := draw(pick((None, *names, *names))):
            schema[name] = _plainly(bound)
    return schema


def _plainly(number: float) -> float:
    return int(number) if number == int(number) else number


@cache
@st.composite
def _integer(draw: st.DrawFn) -> _Tried:
    low = draw(_BOUNDS) + 0.5 * draw(one_in(10))
    high = low + 3 + abs(draw(_BOUNDS))
    schema = {"type": "integer"} | (bounds := _bounds(draw, low, high))
    if "exclusiveMinimum" in bounds and draw(one_in(10)):
        schema["minimum"] = _plainly(low - 2)
    if draw(one_in(12)):
        schema["multipleOf"] = 2
    near = [math.floor(bound) + step for bound in bounds.values() for step in (0, 1, -1)]
    inside: Any = draw(from_schema({"minimum": -_LARGEST, "maximum": _LARGEST} | schema))
    # A grammar for a range goes by digits, so a value with one more or one fewer is near too.
    other = draw(pick((inside + 0.5, str(inside), inside * 10, inside // 10, -inside)))
    return _tried(schema, [*near, inside], [other])


@cache
@st.composite
def _number(draw: st.DrawFn) -> _Tried:
    """Quarters are exact, and short in any spelling."""
    low = draw(_BOUNDS) / 4
    bounds = _bounds(draw, low, low + 2) if draw(one_in(2)) else {}
    near = [_plainly(bound + step) for bound in bounds.values() for step in (0, 0.25, -0.25)]
    inside = _plainly(round(low + draw(st.integers(1, 1999)) / 1000, 3))
    return _tried({"type": "number"} | bounds, [*near, inside], [str(inside)])


def _sizes(draw: st.DrawFn, least: str, most: str) -> tuple[Json, list[int]]:
    """The keywords, and the sizes on both sides of each."""
    low = draw(st.integers(0, 3))
    high = low + draw(st.integers(0, 2))
    schema = {name: size for name, size in ((least, low), (most, high)) if draw(st.booleans())}
    return schema, [size for size in (low, high, low - 1, high + 1) if size >= 0]


@cache
@st.composite
def _string(draw: st.DrawFn) -> _Tried:
    bounds, sizes = _sizes(draw, "minLength", "maxLength")
    letter = draw(pick(_LETTERS))
    return _tried({"type": "string"} | bounds, [letter * size for size in sizes])


@cache
@st.composite
def _pattern(draw: st.DrawFn) -> _Tried:
    terms = st.tuples(pick(_ATOMS), pick(_REPEATS)).map("".join)
    body = "".join(draw(st.lists(terms, min_size=1, max_size=3)))
    letters = _IN_A_PATTERN.replace("é", "") if r"\w" in body else _IN_A_PATTERN
    body = body.replace("é", "x") if r"\w" in body else body
    # from_schema would also give what only Python matches, such as a line break at the end.
    text = draw(st.from_regex(body, fullmatch=True, alphabet=letters))
    at, letter = draw(st.integers(0, len(text))), draw(pick(letters))
    near = [text[:at] + text[at + 1 :], text[:at] + letter + text[at + 1 :], text + text[-1:], letter + text]
    schema: Json = {"type": "string", "pattern": f"^{body}$"}
    if draw(one_in(8)):
        schema["maxLength"] = len(text)
    return _tried(schema, [text, *near])


@cache
@st.composite
def _enum(draw: st.DrawFn, words: st.SearchStrategy[str]) -> _Tried:
    strings = words.filter(lambda one: not _reads_as_json(one))
    constants = strings | _BOUNDS | pick((True, False, None, 0.5)) if draw(one_in(3)) else strings
    values = _distinct(draw(st.lists(constants, min_size=1, max_size=3)))
    schema: Json = {"const": values[0]} if len(values) == 1 and draw(st.booleans()) else {"enum": values}
    if all(isinstance(one, str) for one in values) and draw(st.booleans()):
        schema = {"type": "string"} | schema
    first = values[0]
    near = [first + "a", first[:-1], first.swapcase()] if isinstance(first, str) else [json.dumps(first), 2]
    return _tried(schema, values, near)


@cache
@st.composite
def _array(draw: st.DrawFn, inner: st.SearchStrategy[_Tried]) -> _Tried:
    item = draw(inner)
    bounds, sizes = _sizes(draw, "minItems", "maxItems")
    schema = {"type": "array", "items": item.schema} | bounds
    lists = [(item.valid * size)[:size] for size in sizes]
    usual = lists[1] or item.valid[:1]
    if draw(one_in(10)):
        schema |= draw(pick(({"uniqueItems": True}, {"contains": item.schema})))
        lists += [[], item.valid[:1], item.valid[:1] * 2]
    return _some(draw, _tried(schema, lists), [[*usual[:-1], one] for one in item.values])


@cache
@st.composite
def _tuple(draw: st.DrawFn, inner: st.SearchStrategy[_Tried]) -> _Tried:
    items = draw(st.lists(inner, min_size=1, max_size=2))
    schema: Json = {"type": "array", "prefixItems": [one.schema for one in items]}
    usual = [one.valid[0] for one in items]
    lists = [usual]
    if draw(st.booleans()):
        schema |= {"minItems": len(items), "maxItems": len(items)}
    elif draw(one_in(4)):
        schema["items"] = {"type": "boolean"}
        lists.append([*usual, True])
    changed = [[*usual[:at], one, *usual[at + 1 :]] for at, item in enumerate(items) for one in item.values]
    return _some(draw, _tried(schema, lists, [usual[:-1], [*usual, 1]]), changed)


@cache
@st.composite
def _object(draw: st.DrawFn, inner: st.SearchStrategy[_Tried]) -> _Tried:
    parts = {draw(pick(_NAMES)): draw(inner)}
    for name in draw(st.lists(pick(_NAMES), max_size=2)):
        parts[name] = draw(inner) if draw(one_in(3)) else _Tried({"type": "null"}, [None], [])
    parts = {name: parts[name] for name in sorted(parts)}
    names = [*parts]
    schema: Json = {"type": "object", "properties": {name: one.schema for name, one in parts.items()}}
    if required := names[: draw(st.integers(0, len(names)))]:
        schema["required"] = required
    usual = {name: one.valid[0] for name, one in parts.items()}
    objects = [usual]
    objects += [{name: one for name, one in usual.items() if name != less} for less in names]
    extra = draw(pick((_EXTRA, names[-1] + _EXTRA)))
    if (more := draw(pick((None, False, False, True, {"type": "boolean"})))) is not None:
        schema["additionalProperties"] = more
        objects += [usual | {extra: True}, usual | {extra: 1}]
    if draw(one_in(10)):
        rare: list[Json] = [{"minProperties": len(names)}, {"maxProperties": len(names) - 1}]
        schema |= draw(pick([*rare, {"dependentRequired": {names[0]: names[-1:]}}]))
    changed = [usual | {name: one} for name, part in parts.items() for one in part.values]
    return _some(draw, _tried(schema, objects), changed)


@cache
@st.composite
def _either(draw: st.DrawFn, inner: st.SearchStrategy[_Tried]) -> _Tried:
    branches = [draw(inner), draw(inner)]
    schema = {draw(pick(("anyOf", "anyOf", "oneOf"))): [one.schema for one in branches]}
    valid = [value for one in branches for value in one.valid[:2]]
    return _tried(schema, valid, [value for one in branches for value in one.invalid])


def _or_null(tried: _Tried) -> _Tried:
    return _tried(
        tried.schema | {"type": [tried.schema["type"], "null"]}, [None, *tried.valid], tried.invalid
    )


def _split(tried: _Tried) -> _Tried:
    """The last keyword goes to a schema of its own. Those of lists and objects depend on their neighbours."""
    *rest, (keyword, value) = tried.schema.items()
    kind = tried.schema["type"]
    is_free = rest and kind not in ("array", "object")
    branches = [dict(rest), {"type": kind, keyword: value}] if is_free else [tried.schema]
    return _tried({"allOf": branches}, tried.valid, tried.invalid)


def _but_one(tried: _Tried) -> _Tried:
    schema = tried.schema | {"not": {"const": tried.valid[-1]}}
    return _tried(schema, tried.valid, tried.invalid) if tried.valid[1:] else tried


def _if_then(tried: _Tried) -> _Tried:
    """It forbids the last valid value too."""
    first, last = ({"const": tried.valid[at]} for at in (0, -1))
    return _tried(tried.schema | {"if": last, "then": first}, tried.valid, tried.invalid)


def _referred_to(draw: st.DrawFn, tried: _Tried) -> _Tried:
    """Only at the top, which is where a case keeps its `$defs`."""
    name = draw(pick(("a", "a-b", "string")))
    reference = {"$ref": f"#/$defs/{name}"}
    if not draw(st.booleans()):
        return _tried(reference | {"$defs": {name: tried.schema}}, tried.valid, tried.invalid)
    node = {"type": "object", "properties": {"a": tried.schema, "b": reference}, "required": ["a"]}
    first = {"a": tried.valid[0]}
    valid, invalid = ([first | {"b": {"a": one}} for one in values] for values in tried[1:])
    return _tried(reference | {"$defs": {name: node}}, [first, *valid], [first | {"b": {}}, *invalid])
