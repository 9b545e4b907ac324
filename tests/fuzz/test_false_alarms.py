"""Cases that have no one right answer, and failures that are easy to blame on the wrong thing."""

import re
from json import dumps

import pytest

from crux_contracts.checks.grammar_keywords import broken_keywords
from crux_contracts.checks.parse import _surely_shown
from crux_contracts.checks.render import _is_without_it, _of_the_start
from crux_contracts.echo.model import echo_model
from crux_contracts.echo.turns import CALL, tools_for, turn_of
from crux_contracts.judge.echo_client import Line
from crux_contracts.model.echo import Said, SaidCall, SchemaCase
from tests.support.echo import llama_cpp, ours, unmet


def test_a_keyword_inside_an_alternative_is_named_and_not_the_alternative():
    schema = {"anyOf": [{"type": "string"}, {"type": "integer", "if": {"const": 3}, "then": {"const": 1}}]}
    case = SchemaCase.model_validate({"name": "a", "schema": schema, "valid": [1]})
    assert [one.words for one in broken_keywords(case, 3)] == ["`if`"]


@pytest.mark.parametrize(("other", "is_written"), [("False", False), ("false", True)])
def test_a_format_with_pythons_words_cannot_write_one_both_as_a_value_and_in_a_string(other, is_written):
    xml = ours("xml")
    template = xml.but(source=xml.source.replace("tojson", "string"))
    said = Said(calls=[SaidCall(arguments={"a": other, "b": False})])
    turn = turn_of(template, said, tools_for(said))
    assert bool(turn and "False" in turn.text and "False" not in turn.in_json) == bool(turn) == is_written


@pytest.mark.parametrize(
    ("arguments", "is_written"),
    [
        ([{"a": [1]}, {"a": {"b": 2}}], True),
        ([{"a": [None]}], False),
        ([{"a": 1}, {"a": {"b": None}}], False),
    ],
)
def test_a_null_that_a_format_writes_as_an_empty_string_makes_no_case(arguments, is_written):
    json = ours("json")
    template = json.but(source=json.source.replace("| tojson", "| tojson | replace('null', '\"\"')"))
    said = Said(calls=[SaidCall(arguments=one) for one in arguments])
    assert turn_of(json, said, tools_for(said))
    assert bool(turn_of(template, said, tools_for(said))) == is_written


@pytest.mark.parametrize("is_bare", [True, False])
def test_a_start_token_is_missed_only_where_a_reply_has_no_header(is_bare):
    assert bool(_of_the_start({"start": "<s>", "is_bare": is_bare}, "<s>Alfa", "Alfa")) == is_bare


@pytest.mark.engines
def test_a_forbidden_token_is_named_rightly_after_a_character_of_several_tokens(cli, tmp_path):
    case = {"name": "mine", "says": {"calls": [{"arguments": {"a": "\u2028\u05e9", "b": 1e-05}}]}}
    (file := tmp_path / "mine.json").write_text(dumps({"schema": "crux-echo-cases/v1", "replies": [case]}))
    options = ("--template", "built-in/json", "--api", "chat", "--cases", file, "--only", "parse/chat/mine")
    result = cli("check", llama_cpp(), *options, "--format", "json")
    assert "forbids '5' inside a number" in unmet(result)["parse/json/chat/mine"]


@pytest.mark.parametrize(("content", "is_written"), [("a <", True), ("<", True), ("<t", False)])
def test_a_text_that_the_template_escapes_makes_no_case_though_its_tags_hold_that_text(content, is_written):
    json = ours("json")
    escapes = "{%- set message = dict(message, content=message.content | replace('<t', '< t')) %}"
    template = json.but(source=re.sub(r"(for message in messages %})", rf"\1{escapes}", json.source))
    assert template != json
    assert bool(turn_of(template, Said(reasoning="So it is.", content=content), None)) == is_written


def test_messages_are_not_alike_for_reasoning_that_history_leaves_out():
    json = ours("json")
    model = echo_model(json.but(source=json.source.replace("message.reasoning_content", "none")))
    first, second = (CALL.but(reasoning=one).model_dump() for one in ("Let me see.", "Let me"))
    assert model.writes_alike(first, first, None, True)
    assert not model.writes_alike(first, second, None, True)


@pytest.mark.parametrize(("schema", "is_written"), [({"type": "string"}, True), ({"enum": ["é"]}, False)])
def test_a_constant_that_the_template_escapes_makes_no_case(schema, is_written):
    json = ours("json")
    template = json.but(source=json.source.replace("| tojson", "| tojson(ensure_ascii=true)"))
    said = Said(calls=[SaidCall(arguments={"a": "é"})])
    assert turn_of(json, said, tools_for(said, {"a": schema}))
    assert bool(turn_of(template, said, tools_for(said, {"a": schema}))) == is_written


@pytest.mark.parametrize(("end", "is_ignored"), [("<think>", True), ("</think>", False)])
def test_an_argument_is_not_ignored_if_the_prompts_end_follows_it(end, is_ignored):
    turn = "<user>Alfa</user><assistant>{}Echo</assistant><user>Golf</user><assistant>{}".format
    without, expected = turn("<think></think>", "<think>"), turn("</think>", "</think>")
    assert _is_without_it(turn("<think></think>", end), without, expected) == is_ignored


@pytest.mark.parametrize(
    ("template", "kinds", "is_written"),
    [
        ("xml", ["string", "integer"], False),
        ("xml", ["string", "null"], True),
        ("json", ["string", "integer"], True),
    ],
)
def test_a_bare_string_that_spells_another_value_of_its_parameter_makes_no_case(template, kinds, is_written):
    said = Said(calls=[SaidCall(arguments={"a": "42"})])
    assert bool(turn_of(ours(template), said, tools_for(said, {"a": {"type": kinds}}))) == is_written


@pytest.mark.parametrize(("written", "owed"), [("<think>\na\ufffd", ""), ("<think>\na\ufffd\n</", "a\ufffd")])
def test_a_character_that_the_limit_cuts_is_not_taken_for_a_replacement_character(written, owed):
    said = Said(reasoning="a\ufffd", content="b")
    line = Line(said, "<think>\na\ufffd\n</think>b", 0, {})
    assert _surely_shown(line, said.reasoning, written) == owed


@pytest.mark.parametrize(("text", "is_written"), [("Oslo", True), ("42", False)])
def test_a_parameters_schema_may_be_true(text, is_written):
    said = Said(calls=[SaidCall(arguments={"a": text})])
    [tool] = tools_for(said)
    tool["function"]["parameters"]["properties"]["a"] = True
    assert bool(turn_of(ours("xml"), said, [tool])) == is_written
