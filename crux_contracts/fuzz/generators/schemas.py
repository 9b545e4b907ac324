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
from typing import Any, NamedTuple

from hypothesis import assume
from hypothesis import strategies as st
from hypothesis_jsonschema import from_schema
from jsonschema import Draft202012Validator, FormatChecker

from crux_contracts.apis.api import Api
from crux_contracts.apis.content import Json
from crux_contracts.documents.json_values import loaded
from crux_contracts.echo.model import EchoModel
from crux_contracts.fuzz.generators.chance import one_in, some_of
from crux_contracts.fuzz.generators.text import delimiters, pieces, texts

_LONGEST_VALUE = 120
"""In bytes. The least delay has room for it in any format's call."""
_LARGEST = 10**12
_BOUNDS = st.sampled_from((0, 1, -1, 5, 9, 10, -10, 19, 99, 100, 101, 2**31)) | st.integers(-1200, 1200)
_OF_EACH_TYPE = (1, "a", None, True, 1.5, [], {})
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
    case = {"schema": schema, "valid": draw(some_of(valid, 2)) or valid[:1]}
    return case | ({"invalid": chosen} if (chosen := draw(some_of(invalid, 3))) else {})


def _reads_as_json(value: object) -> bool:
    return isinstance(value, str) and (value.strip() in ("", "null") or loaded(value) is not None)


def _tried(schema: Json, values: Iterable[Any], others: Iterable[Any] = ()) -> _Tried:
    """`others` are kept only if they are invalid, since a grammar need not let them through."""
    validator = Draft202012Validator(schema, format_checker=FormatChecker())
    values = _distinct(values)
    valid = [one for one in values if validator.is_valid(one)]
    assume(valid)
    invalid = [one for one in _distinct([*values, *others]) if len([*validator.iter_errors(one)]) == 1]
    return _Tried(schema, valid, invalid)


def _distinct(values: Iterable[Any]) -> list[Any]:
    """By their text, since Python takes true for 1."""
    spelt = {json.dumps(one, ensure_ascii=False): one for one in values}
    return [one for text, one in spelt.items() if len(text.encode()) <= _LONGEST_VALUE]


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
    if depth:
        inner = _schema(words, depth - 1)
        nested = [_array(inner), _array(inner), _object(inner), _object(inner), _tuple(inner), _either(inner)]
        kinds += nested if depth > 1 else nested[::2]
    tried = draw(draw(st.sampled_from(kinds)))
    if "type" in tried.schema and draw(one_in(6)):
        tried = draw(st.sampled_from((_or_null, _or_null, _split, _but_one, _if_then)))(tried)
    return tried


@st.composite
def _plain(draw: st.DrawFn, words: st.SearchStrategy[str]) -> _Tried:
    kind = draw(st.sampled_from(("boolean", "null", "string", "string", "format", "format")))
    if kind == "format":
        values, wrong = _FORMATS[name := draw(st.sampled_from([*_FORMATS]))]
        return _tried({"type": "string", "format": name}, [str(draw(values))], wrong)
    own = [draw(words), ""] if kind == "string" else [True, False, None]
    return _tried({"type": kind}, own, [draw(st.sampled_from(_OF_EACH_TYPE))])


def _bounds(draw: st.DrawFn, low: float, high: float) -> Json:
    schema: Json = {}
    for bound, names in ((low, ("minimum", "exclusiveMinimum")), (high, ("maximum", "exclusiveMaximum"))):
        if name := draw(st.sampled_from((None, *names, *names))):
            schema[name] = _plainly(bound)
    return schema


def _plainly(number: float) -> float:
    return int(number) if number == int(number) else number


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
    inside = draw(from_schema({"minimum": -_LARGEST, "maximum": _LARGEST} | schema))
    # A grammar for a range goes by digits, so a value with one more or one fewer is near too.
    other = draw(st.sampled_from((inside + 0.5, str(inside), inside * 10, inside // 10, -inside)))  # type: ignore[operator]
    return _tried(schema, [*near, inside], [other])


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


@st.composite
def _string(draw: st.DrawFn) -> _Tried:
    bounds, sizes = _sizes(draw, "minLength", "maxLength")
    letter = draw(st.sampled_from(_LETTERS))
    return _tried({"type": "string"} | bounds, [letter * size for size in sizes])


@st.composite
def _pattern(draw: st.DrawFn) -> _Tried:
    terms = st.tuples(st.sampled_from(_ATOMS), st.sampled_from(_REPEATS)).map("".join)
    body = "".join(draw(st.lists(terms, min_size=1, max_size=3)))
    letters = _IN_A_PATTERN.replace("é", "") if r"\w" in body else _IN_A_PATTERN
    body = body.replace("é", "x") if r"\w" in body else body
    # from_schema would also give what only Python matches, such as a line break at the end.
    text = draw(st.from_regex(body, fullmatch=True, alphabet=letters))
    at, letter = draw(st.integers(0, len(text))), draw(st.sampled_from(letters))
    near = [text[:at] + text[at + 1 :], text[:at] + letter + text[at + 1 :], text + text[-1:], letter + text]
    schema: Json = {"type": "string", "pattern": f"^{body}$"}
    if draw(one_in(8)):
        schema["maxLength"] = len(text)
    return _tried(schema, [text, *near])


@st.composite
def _enum(draw: st.DrawFn, words: st.SearchStrategy[str]) -> _Tried:
    strings = words.filter(lambda one: not _reads_as_json(one))
    constants = strings | _BOUNDS | st.sampled_from((True, False, None, 0.5)) if draw(one_in(3)) else strings
    values = _distinct(draw(st.lists(constants, min_size=1, max_size=3)))
    schema: Json = {"const": values[0]} if len(values) == 1 and draw(st.booleans()) else {"enum": values}
    if all(isinstance(one, str) for one in values) and draw(st.booleans()):
        schema = {"type": "string"} | schema
    first = values[0]
    near = [first + "a", first[:-1], first.swapcase()] if isinstance(first, str) else [json.dumps(first), 2]
    return _tried(schema, values, near)


@st.composite
def _array(draw: st.DrawFn, inner: st.SearchStrategy[_Tried]) -> _Tried:
    item = draw(inner)
    bounds, sizes = _sizes(draw, "minItems", "maxItems")
    schema = {"type": "array", "items": item.schema} | bounds
    lists = [(item.valid * size)[:size] for size in sizes]
    usual = lists[1] or item.valid[:1]
    if draw(one_in(10)):
        schema |= draw(st.sampled_from(({"uniqueItems": True}, {"contains": item.schema})))
        lists += [[], item.valid[:1], item.valid[:1] * 2]
    lists += [[*usual[:-1], one] for one in item.valid[:3]]
    return _tried(schema, lists, [[*usual[:-1], one] for one in item.invalid])


@st.composite
def _tuple(draw: st.DrawFn, inner: st.SearchStrategy[_Tried]) -> _Tried:
    items = draw(st.lists(inner, min_size=1, max_size=2))
    schema: Json = {"type": "array", "prefixItems": [one.schema for one in items]}
    usual = [one.valid[0] for one in items]
    lists = [usual, [one.valid[-1] for one in items]]
    if draw(st.booleans()):
        schema |= {"minItems": len(items), "maxItems": len(items)}
    elif draw(one_in(4)):
        schema["items"] = {"type": "boolean"}
        lists.append([*usual, True])
    wrong = [[*usual[:at], one, *usual[at + 1 :]] for at, item in enumerate(items) for one in item.invalid]
    return _tried(schema, lists, [usual[:-1], [*usual, 1], *wrong])


@st.composite
def _object(draw: st.DrawFn, inner: st.SearchStrategy[_Tried]) -> _Tried:
    names = sorted(draw(st.lists(st.sampled_from(_NAMES), min_size=1, max_size=3, unique=True)))
    parts = {name: draw(inner) for name in names}
    schema: Json = {"type": "object", "properties": {name: one.schema for name, one in parts.items()}}
    if required := names[: draw(st.integers(0, len(names)))]:
        schema["required"] = required
    usual = {name: one.valid[0] for name, one in parts.items()}
    objects = [usual, {name: one.valid[-1] for name, one in parts.items()}]
    objects += [{name: one for name, one in usual.items() if name != less} for less in names]
    extra = draw(st.sampled_from((_EXTRA, names[-1] + _EXTRA)))
    if (more := draw(st.sampled_from((None, False, False, True, {"type": "boolean"})))) is not None:
        schema["additionalProperties"] = more
        objects += [usual | {extra: True}, usual | {extra: 1}]
    if draw(one_in(10)):
        rare: list[Json] = [{"minProperties": len(names)}, {"maxProperties": len(names) - 1}]
        schema |= draw(st.sampled_from([*rare, {"dependentRequired": {names[0]: names[-1:]}}]))
    wrong = [usual | {name: one} for name, part in parts.items() for one in part.invalid[:3]]
    return _tried(schema, objects, wrong)


@st.composite
def _either(draw: st.DrawFn, inner: st.SearchStrategy[_Tried]) -> _Tried:
    branches = draw(st.lists(inner, min_size=2, max_size=3))
    schema = {draw(st.sampled_from(("anyOf", "anyOf", "oneOf"))): [one.schema for one in branches]}
    valid = [value for one in branches for value in one.valid[:2]]
    return _tried(schema, valid, [value for one in branches for value in one.invalid[:3]])


def _or_null(tried: _Tried) -> _Tried:
    return _tried(
        tried.schema | {"type": [tried.schema["type"], "null"]}, [*tried.valid, None], tried.invalid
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
    name = draw(st.sampled_from(("a", "a-b", "string")))
    reference = {"$ref": f"#/$defs/{name}"}
    if not draw(st.booleans()):
        return _tried(reference | {"$defs": {name: tried.schema}}, tried.valid, tried.invalid)
    node = {"type": "object", "properties": {"a": tried.schema, "b": reference}, "required": ["a"]}
    first = {"a": tried.valid[0]}
    valid, invalid = ([first | {"b": {"a": one}} for one in values] for values in tried[1:])
    return _tried(reference | {"$defs": {name: node}}, [first, *valid], [first | {"b": {}}, *invalid])
