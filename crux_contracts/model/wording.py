"""A mistake in a document, said in plain English."""

import re
from collections.abc import Iterable, Sequence

from pydantic_core import ErrorDetails

from crux_contracts.documents.document import Document, Step, shorten, spell_path
from crux_contracts.documents.scalars import as_typed
from crux_contracts.findings import Finding
from crux_contracts.model.base import PATTERN_MEANINGS
from crux_contracts.model.mistakes import Mistake, closest

_EXPECTED = {
    "string_type": "text",
    "int_type": "a whole number",
    "float_type": "a number",
    "finite_number": "a finite number",
    "bool_type": "`true` or `false`",
    "none_required": "empty",
    "list_type": "a list",
    "tuple_type": "a list",
    "dict_type": "a mapping",
    "model_type": "a mapping",
    "model_attributes_type": "a mapping",
    "greater_than": "more than {gt}",
    "greater_than_equal": "at least {ge}",
    "less_than": "less than {lt}",
    "less_than_equal": "at most {le}",
}
_DECIMAL_COMMA = re.compile(r"[-+]?[0-9]+,[0-9]+")


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """`; did you mean ...?`, to end a message with, or nothing."""
    meant = closest(word, choices)
    return f"; did you mean `{meant}`?" if meant else ""


def either(words: Sequence[str]) -> str:
    return words[0] if len(words) == 1 else f"{', '.join(words[:-1])} or {words[-1]}"


def describe(mistake: Mistake, document: Document) -> Finding:
    if mistake.kind == "missing":
        return _missing(mistake, document)
    if mistake.kind == "extra_forbidden":
        return _unknown(mistake, document)
    if mistake.kind in ("union_tag_invalid", "union_tag_not_found"):
        return _bad_tag(mistake, document)
    error = mistake.errors[0]
    value, place = error["input"], _place(mistake.path)
    location = document.locate(*mistake.path, key=mistake.in_key or isinstance(value, dict))
    if mistake.path == ("schema",) and mistake.choices:
        message = f"the schema is {_shown(value)}, but this file must be {either(_quoted(mistake.choices))}"
        return Finding("schema-unknown", message, location)
    if mistake.in_key:
        place = f"a key of {_place(mistake.path[:-1])}"
    return Finding("value-invalid", _complaint(mistake, place), location, hint=_hint(mistake.errors, value))


def _place(path: Sequence[Step]) -> str:
    return f"`{shorten(spell_path(path), 120)}`" if path else "the document"


def _quoted(words: Iterable[str]) -> list[str]:
    return [f"`{word}`" for word in words]


def _shown(value: object) -> str:
    if isinstance(value, dict | list):
        return "a mapping" if isinstance(value, dict) else "a list"
    if isinstance(value, str):
        return f'"{shorten(value)}"'
    if value is None:
        return "null"
    return f"`{str(value).lower() if isinstance(value, bool) else shorten(str(as_typed(value)))}`"


def _missing(mistake: Mistake, document: Document) -> Finding:
    *parent, key = mistake.path
    present = mistake.errors[0]["input"]
    strangers = [name for name in present if name not in mistake.choices] if isinstance(present, dict) else []
    typed = closest(str(key), strangers)
    message = f"{_place(parent)} has no `{key}`" + (f"; is `{typed}` meant to be that?" if typed else "")
    location = document.locate(*parent, *([typed] if typed else []), key=True)
    return Finding("key-missing", message, location, cause=f"no `{key}`")


def _unknown(mistake: Mistake, document: Document) -> Finding:
    *parent, key = mistake.path
    suggestion = did_you_mean(str(key), mistake.choices)
    message = f"{_place(parent)} has an unknown key `{shorten(str(key))}`{suggestion}"
    hint = None if suggestion else f"The keys here are {', '.join(_quoted(mistake.choices))}."
    if hint and mistake.errors[0]["input"] is None:
        hint += " Between `{` and `}`, a value that holds a comma needs quotes."
    return Finding("key-unknown", message, document.locate(*mistake.path, key=True), hint=hint)


def _bad_tag(mistake: Mistake, document: Document) -> Finding:
    error = mistake.errors[0]
    context = error.get("ctx", {})
    key = re.fullmatch(r"'(\w+)'", context["discriminator"])
    allowed = either(_quoted(mistake.choices))
    if key is None:
        message = f"{_place(mistake.path)} must have the form {allowed}"
        return Finding("value-invalid", message, document.locate(*mistake.path))
    path = (*mistake.path, key[1])
    if mistake.kind == "union_tag_not_found":
        message = f"{_place(mistake.path)} has no `{key[1]}`, which must be {allowed}"
        return Finding("key-missing", message, document.locate(*path))
    tag = context["tag"]
    message = f"{_place(path)} must be {allowed}, not {_shown(tag)}{did_you_mean(tag, mistake.choices)}"
    hint = "If it is a plug-in, install its package." if mistake.path[-1:] == ("oracle",) else None
    return Finding("value-invalid", message, document.locate(*path), hint=hint)


def _complaint(mistake: Mistake, place: str) -> str:
    error = mistake.errors[0]
    value, context = error["input"], error.get("ctx", {})
    if error["type"] in ("too_short", "string_too_short") and context["min_length"] == 1:
        return f"{place} must not be empty"
    if error["type"] == "string_pattern_mismatch" and context["pattern"] == r"\S":
        return f"{place} must not be blank"
    expected = [*_quoted(mistake.choices), *filter(None, map(_expected, mistake.errors))]
    if not expected:
        return f"{place}: {context.get('error', error['msg'])}"
    suggestion = did_you_mean(value, mistake.choices) if isinstance(value, str) else ""
    return f"{place} must be {either(list(dict.fromkeys(expected)))}, not {_shown(value)}{suggestion}"


def _expected(error: ErrorDetails) -> str | None:
    context = error.get("ctx", {})
    if error["type"] == "string_pattern_mismatch":
        return PATTERN_MEANINGS.get(context["pattern"], f"text that matches `{context['pattern']}`")
    return _EXPECTED[error["type"]].format_map(context) if error["type"] in _EXPECTED else None


def _hint(errors: list[ErrorDetails], value: object) -> str | None:
    kinds = {error["type"] for error in errors}
    if isinstance(value, str) and kinds & {"int_type", "float_type"}:
        if _DECIMAL_COMMA.fullmatch(value):
            return "Write a decimal point, not a comma, and no separator between thousands."
        return "Write the number in digits alone, without quotes, units or separators."
    if "string_type" in kinds and value is not None and not isinstance(value, list):
        return "If this is meant as text, put it in quotes."
    if "list_type" in kinds and isinstance(value, str):
        return f"A list of one is written `[{shorten(value)}]`."
    return None
