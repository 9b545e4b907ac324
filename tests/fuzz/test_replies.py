"""What the generator of `replies` gives has one right answer, and its API can ask for it."""

from functools import cache

import pytest
from jsonschema import validate

from crux_contracts.checks.parse import Parse
from crux_contracts.echo.cases import offered_tools
from crux_contracts.echo.model import echo_model
from crux_contracts.fuzz.generating import generate
from crux_contracts.fuzz.generators.replies import _has_one_answer
from crux_contracts.model.echo import ReplyCase
from crux_contracts.plugin import api_named
from tests.support.echo import ours


@cache
def generated(api, count):
    found = []
    generate("replies", echo_model(ours("xml")), api, 1, count, found.append)
    return [ReplyCase.model_validate({"name": "a", **one}) for one in found]


@pytest.mark.parametrize("api", ["completions", "responses", "ollama"])
def test_a_case_needs_only_what_its_api_has(api):
    needs = [one.needs for case in generated(api, 25) for one in Parse().cases_of(case, is_built_in=False)]
    assert needs
    assert set().union(*needs) <= api_named(api).features


def test_an_api_that_writes_nothing_gets_no_case():
    assert generated("embeddings", 5) == []


def test_each_call_fits_the_tool_that_it_is_offered():
    called = [(case, call) for case in generated("chat", 80) for call in case.says.calls]
    assert called
    for case, call in called:
        [tool] = [one["function"] for one in offered_tools(case) if one["function"]["name"] == call.name]
        validate(call.arguments, tool["parameters"] | {"additionalProperties": False})


def test_the_text_is_expected_up_to_the_stop_string_that_is_complete_first():
    stopped = [case for case in generated("completions", 80) if case.sends.get("stop")]
    assert {case.expects is None for case in stopped} == {True, False}
    for case in stopped:
        text, stops = case.says.content, case.sends["stop"]
        starts = (text[:end] for end in range(len(text) + 1))
        ends = (start.removesuffix(one) for start in starts for one in stops if start.endswith(one))
        assert (case.expects or case.says).content == next(ends, text)


@pytest.mark.parametrize(
    ("stops", "has_one"),
    [(["bcd", "c"], False), (["bc", "c"], False), (["cd", "bc"], True), (["b", "bc"], True)],
)
def test_a_stop_string_inside_another_leaves_the_answer_in_doubt(stops, has_one):
    assert _has_one_answer("abcde", stops) == has_one
