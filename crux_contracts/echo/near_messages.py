"""Messages that differ little from one. If a template writes the two alike, no parser can tell them apart."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from crux_contracts.documents.json_values import dig
from crux_contracts.echo.template import Json
from crux_contracts.model.echo import Said

PYTHON_WORDS = {"True": "true", "False": "false", "None": "null"}


def near_messages(said: Said, tools: Sequence[Json] | None) -> Iterator[Said]:
    yield from _with_less(said)
    yield from _with_a_string_read(said, tools)


def _with_less(said: Said) -> Iterator[Said]:
    """Some templates write only the first call, or nothing for a value that is null or empty."""
    if len(said.calls) > 1:
        yield said.but(calls=said.calls[:-1])
    for at, call in enumerate(said.calls):
        for less in _with_one_empty_less(call.arguments):
            yield said.but(calls=[*said.calls[:at], call.but(arguments=less), *said.calls[at + 1 :]])


def _with_a_string_read(said: Said, tools: Sequence[Json] | None) -> Iterator[Said]:
    """With 42 for "42", where the tool takes both. A format with bare strings has one text for the two."""
    schemas = {
        dig(one, "function", "name"): dig(one, "function", "parameters", "properties") for one in tools or ()
    }
    for at, call in enumerate(said.calls):
        for key, text in call.arguments.items():
            schema = dig(schemas, call.name, key) or {}
            if isinstance(text, str) and dig(schema, "type") != "string":
                for value in _values_spelt(text, schema):
                    other = call.but(arguments=call.arguments | {key: value})
                    yield said.but(calls=[*said.calls[:at], other, *said.calls[at + 1 :]])


def _values_spelt(text: str, schema: Json) -> list[Any]:
    try:
        value = json.loads(PYTHON_WORDS.get(text, text))
    except ValueError:
        return []
    from jsonschema import Draft202012Validator

    is_taken = "$ref" not in json.dumps(schema) and Draft202012Validator(schema).is_valid(value)
    return [value] if is_taken else []


def _with_one_empty_less(value: Any) -> Iterator[Any]:
    """At any depth, it is left out, or is an empty string."""
    if not isinstance(value, dict | list):
        return
    entries = value if isinstance(value, dict) else dict(enumerate(value))
    for key, one in entries.items():
        others = _with_one_empty_less(one) if one else [""] * (one != "")
        lacking = [] if one else [{its: kept for its, kept in entries.items() if its != key}]
        for less in (*lacking, *(entries | {key: other} for other in others)):
            yield less if isinstance(value, dict) else list(less.values())
