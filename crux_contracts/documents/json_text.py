"""Strict JSON at the speed of `json.loads`. The slow search for a fault runs only after one is met."""

import json
import math
import re

from crux_contracts.documents.document import Document
from crux_contracts.documents.json_positions import JsonPositions
from crux_contracts.documents.malformed import (
    Malformed,
    duplicate_key,
    false_space,
    half_character,
    position_of,
    refuse_conflict,
    shorten,
    too_deep,
)
from crux_contracts.limits import MAX_JSON_VALUES, MAX_NESTING

_MAX_DIGITS = 4300  # Python converts no longer integer.

_TOKEN = re.compile(
    r'(?P<text>"[^"\\]*+(?:\\.[^"\\]*+)*+"?)(?P<colon>\s*+:)?'
    r"|(?P<open>[\[{])|(?P<close>[\]}])"
    r"|(?P<number>NaN|-?Infinity|-?[0-9]++(?:\.[0-9]++)?(?:[eE][-+]?[0-9]++)?)",
    re.DOTALL,
)
_SURROGATE_ESCAPE = re.compile(r"\\(?:\\|ud[89ab]..\\ud[c-f]..|(?P<half>ud[89a-f]..))", re.IGNORECASE)
_SQUARE = bytes.maketrans(b"{}", b"[]")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{},'))
_LATER_DOCUMENT = re.compile(r"^(?:\{|\[\s*(?:$|\{))", re.MULTILINE)


class _NotStrict(ValueError):
    """A repeated key, or a number that is not finite."""


def _unique_keys(pairs: list[tuple[str, object]]) -> dict[str, object]:
    mapping = dict(pairs)
    if len(mapping) != len(pairs):
        raise _NotStrict
    return mapping


def _finite(text: str) -> float:
    number = float(text)
    if not math.isfinite(number):
        raise _NotStrict
    return number


_decode = json.JSONDecoder(object_pairs_hook=_unique_keys, parse_float=_finite, parse_constant=_finite).decode


def read_json(file: str, text: str) -> Document:
    try:
        return load_json(file, text)
    except json.JSONDecodeError as error:
        refuse_conflict(text)
        raise explain_syntax(error) from error


def load_json(file: str, text: str, first_line: int = 1) -> Document:
    """Raises `JSONDecodeError` for bad syntax, and `Malformed` for what only a lax reader would take."""
    try:
        too_nested = _too_nested(text)
        data = _decode(text)
    except json.JSONDecodeError:
        raise
    except (ValueError, RecursionError) as error:
        raise _first_fault(text, first_line) from error
    if too_nested:
        raise _first_fault(text, first_line)
    if "\\ud" in text or "\\uD" in text:
        for escape in _SURROGATE_ESCAPE.finditer(text):
            if escape["half"]:
                raise half_character(position_of(text, escape.start(), first_line))
    return Document(file, data, JsonPositions(text, first_line))


def _too_nested(text: str) -> bool:
    """Exact for valid JSON. It works on the brackets and commas alone, and refuses too many values."""
    if len(text) < MAX_JSON_VALUES and text.count("[") + text.count("{") <= MAX_NESTING:
        return False
    unescaped = text.encode()
    if "\\" in text:
        unescaped = unescaped.replace(b"\\\\", b"").replace(b'\\"', b"")
    structure = unescaped.translate(_SQUARE, _NOT_STRUCTURE).replace(b'""', b"")
    structure = re.sub(rb'"[^"]*+"?', b"", structure)
    refuse_too_many(structure.count(b",") + structure.count(b"["))
    brackets = structure.replace(b",", b"")
    for _ in range(MAX_NESTING):
        brackets = brackets.replace(b"[]", b"")
    return bool(brackets)


def refuse_too_many(values: int) -> None:
    if values > MAX_JSON_VALUES:
        raise Malformed("limit-exceeded", f"the file holds more than the limit of {MAX_JSON_VALUES} values")


def _first_fault(text: str, first_line: int) -> Malformed:
    open_keys: list[dict[str, int]] = []
    for token in _TOKEN.finditer(text):
        if token["colon"] and open_keys:
            key = json.loads(token["text"]) if "\\" in token["text"] else token["text"][1:-1]
            first = open_keys[-1].setdefault(key, token.start())
            if first != token.start():
                places = (position_of(text, offset, first_line) for offset in (first, token.start()))
                return duplicate_key(key, *places)
        elif token["open"]:
            open_keys.append({})
            if len(open_keys) > MAX_NESTING:
                return too_deep(position_of(text, token.start(), first_line))
        elif token["close"]:
            del open_keys[-1:]
        elif token["number"] and not _is_usable(token["number"]):
            message = f"`{shorten(token['number'])}` is not a finite number"
            return Malformed("number-not-finite", message, position_of(text, token.start(), first_line))
    return too_deep((first_line, 1))


def _is_usable(number: str) -> bool:
    digits = number.removeprefix("-")
    return len(digits) <= _MAX_DIGITS if digits.isdigit() else math.isfinite(float(number))


def explain_syntax(error: json.JSONDecodeError, first_line: int = 1) -> Malformed:
    text, offset = error.doc, error.pos
    position = position_of(text, offset, first_line)
    rest = text[offset : offset + 100].partition("\n")[0]
    cause = "JSON has no comments" if rest.startswith(("//", "/*", "#")) else false_space(rest[:1])
    if cause:
        return Malformed("json-syntax", f"not valid JSON: {cause}", position)
    later = _LATER_DOCUMENT.search(text, offset + 1)
    if later and not text[: later.start()].lstrip().startswith(("{", "[\n", "[{")):
        first = shorten(text[: later.start()].strip().partition("\n")[0])
        message = f"a log line or other text comes before the JSON: `{first}`"
        return Malformed("text-outside-json", message, (first_line, 1))
    if not text[:offset].strip() or (
        error.msg == "Extra data" and not rest.startswith(("{", "[", "]", "}", ","))
    ):
        return Malformed(
            "text-outside-json", f"this is a log line or other text, not JSON: `{shorten(rest)}`", position
        )
    if error.msg == "Extra data" and rest.startswith(("{", "[")):
        return Malformed("document-second", "a second JSON document starts here", position)
    return Malformed("json-syntax", f"not valid JSON: {_syntax_cause(error, rest)}", position)


def _syntax_cause(error: json.JSONDecodeError, rest: str) -> str:
    before = error.doc[: error.pos].rstrip()
    if ends_early(error):
        return "the text ends before the document does, so it was probably cut short"
    if "trailing comma" in error.msg or (before.endswith(",") and rest.startswith(("]", "}"))):
        return "a comma follows the last item"
    if rest.startswith(("'", "\u201c", "\u2018")):
        return "text needs straight double quotes"
    if before.endswith(",") and before[-2:-1].isdigit() and rest[:1].isdigit():
        return "a number takes a decimal point, not a comma"
    problem = error.msg.removesuffix(" at")
    return f"{problem[0].lower()}{problem[1:]} at `{shorten(rest, 20)}`"


def ends_early(error: json.JSONDecodeError) -> bool:
    """Whether the text is the start of a valid document."""
    rest = error.doc[error.pos :].rstrip()
    if error.msg.startswith("Unterminated string") or not rest:
        return True
    if error.msg.startswith("Invalid \\u"):
        return re.fullmatch(r"\\?u[0-9a-fA-F]{0,4}", rest) is not None
    if error.msg == "Expecting value":
        return any(word.startswith(rest) for word in ("true", "false", "null", "-"))
    return error.doc[error.pos - 1].isdigit() and re.fullmatch(r"\.|[eE][-+]?", rest) is not None
