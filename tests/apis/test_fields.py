"""Each API's tables of fields, held against the types that its maker publishes."""

import re
from typing import Required

import pytest
from openai import types
from openai.types import chat, responses
from pydantic import BaseModel
from typing_extensions import TypedDict

from crux_contracts import entry_points
from crux_contracts.apis.api import Field
from crux_contracts.apis.registry import api_named, api_names
from tests.apis.maker_types import fits, table_faults

# The type of a request, and that of a reply.
MAKER_TYPES = {
    "chat": (chat.CompletionCreateParams, chat.ChatCompletion | chat.ChatCompletionChunk),
    "completions": (types.CompletionCreateParams, types.Completion),
    "responses": (responses.ResponseCreateParams, responses.Response),
}


@pytest.mark.parametrize("name", MAKER_TYPES)
def test_every_field_has_a_case_or_a_reason(name):
    api, (request, reply) = api_named(name), MAKER_TYPES[name]
    assert table_faults(api.request_fields, request, nested=False) == []
    assert table_faults(api.reply_fields, reply, nested=True) == []


@pytest.mark.parametrize("name", api_names())
def test_a_field_names_only_installed_checks(name):
    api = api_named(name)
    fields = [*api.request_fields.values(), *api.reply_fields.values()]
    named = {check for field in fields for check in field.checks}
    assert named - set(entry_points.installed(entry_points.CHECKS)) == set()


@pytest.mark.parametrize("name", api_names())
def test_each_value_has_a_name_of_its_own_that_fits_in_a_cell(name):
    for field in api_named(name).request_fields.values():
        assert not field.legal.keys() & field.illegal.keys()
        assert all(re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", one) for one in [*field.legal, *field.illegal])


class PartDouble(TypedDict, total=False):
    text: Required[str]
    weight: float | None


class ReplyDouble(BaseModel):
    id: str
    parts: list[PartDouble] = []


JUDGED = Field(checks=["answer"])


@pytest.mark.parametrize(
    ("table", "faults"),
    [
        ({"id": JUDGED, "parts.text": JUDGED, "parts.weight": JUDGED}, []),
        ({"id": JUDGED, "parts": Field(reason="It is not read")}, []),
        ({"id": JUDGED}, ["parts has no entry"]),
        ({"id": JUDGED, "parts": JUDGED, "parts.text": JUDGED}, ["parts.weight has no entry"]),
        ({"id": Field(), "parts": Field(reason="No")}, ["id has neither a case nor a reason"]),
        ({"id": JUDGED, "id.x": JUDGED, "parts": Field(reason="No")}, ["id.x is not a field"]),
        ({"id": Field({"null": None}), "parts": Field(reason="No")}, ["id cannot be None"]),
        ({"id": JUDGED, "parts": Field(reason="No", beside={"id": 7})}, ["id cannot be 7"]),
    ],
)
def test_the_walk_finds_each_kind_of_fault(table, faults):
    assert table_faults(table, ReplyDouble, nested=True) == faults


def test_a_value_fits_only_with_no_coercion_and_no_field_too_few_or_too_many():
    assert fits({"id": "a", "parts": [{"text": "b", "weight": 1}, {"text": "", "weight": None}]}, ReplyDouble)
    for part in ({}, {"text": 7}, {"text": "b", "weight": "1"}, {"text": "b", "other": 1}, "b"):
        assert not fits({"id": "a", "parts": [part]}, ReplyDouble)
    assert not fits({"model": "a", "messages": [{"role": "user"}]}, chat.CompletionCreateParams)
