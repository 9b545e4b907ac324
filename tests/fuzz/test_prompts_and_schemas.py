"""The generators of `prompts` and `schemas`, and the judges on what only such cases reach."""

import json
from itertools import permutations
from unittest.mock import MagicMock

import pytest

from crux_contracts.checks import grammar
from crux_contracts.checks.grammar import Grammar
from crux_contracts.checks.grammar_keywords import broken_keywords, relaxed, validator_of
from crux_contracts.checks.render import Render, _of_the_characters
from crux_contracts.echo.model import echo_model
from crux_contracts.echo.prompts import Part, parts_of
from crux_contracts.echo.turns import PLAIN, tools_for
from crux_contracts.fuzz.generating import generate
from crux_contracts.judge.http_reply import Reply
from crux_contracts.model.echo import PromptCase, SchemaCase
from crux_contracts.model.observation import Exchange
from tests.support.echo import DOUBLE, cases, llama_cpp, llama_cpp_templates, only, ours, unmet

USER, LAST = {"role": "user", "content": "Alfa1"}, {"role": "user", "content": "Zulu1"}
THINKS = {"role": "assistant", "content": "Echo1", "reasoning_content": "Golf1"}
CALL = {"id": "call00001", "type": "function", "function": {"name": "kilo1", "arguments": "{}"}}
CALLED = [THINKS | {"tool_calls": [CALL]}, {"role": "tool", "tool_call_id": CALL["id"], "content": "Lima1"}]


def generated(section, api, count):
    made = []
    generate(section, echo_model(ours("xml")), api, 1, count, made.append)
    return [one | {"name": f"case-{at}"} for at, one in enumerate(made)]


def schema_case(schema):
    return SchemaCase.model_validate({"name": "a", "schema": schema, "valid": [0]})


@pytest.fixture
def check(cli, tmp_path):
    def run(target, template, glob, api="chat", **sections):
        (file := tmp_path / "mine.json").write_text(json.dumps({"schema": "crux-echo-cases/v1", **sections}))
        options = ("--template", template, "--api", api, "--cases", file, *only(glob))
        return cli("check", target, *options, "--format", "json")

    return run


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_a_conversation_has_distinct_texts_and_only_what_its_api_has(api):
    made = [PromptCase.model_validate(one) for one in generated("prompts", api, 20)]
    assert len(made) == 20
    for case in made:
        assert Render().mistake_in(case) is None
        texts = [one.text for one in parts_of(case.sends) if one.role]
        assert not any(first in second for first, second in permutations(texts, 2))
        assert api == "responses" or "instructions" not in case.sends
        assert api == "chat" or "chat_template_kwargs" not in case.sends
        assert api != "messages" or case.stands_for is None


def test_an_api_with_no_messages_and_no_schemas_gets_no_case():
    assert generated("prompts", "completions", 5) == generated("schemas", "completions", 5) == []


def test_each_invalid_value_breaks_one_keyword_and_each_valid_one_none():
    made = [SchemaCase.model_validate(one) for one in generated("schemas", "chat", 30)]
    assert [why for case in made if (why := Grammar().mistake_in(case))] == []
    errors = {len([*validator_of(case).iter_errors({"v": one})]) for case in made for one in case.invalid}
    assert errors == {1}


@pytest.mark.parametrize(
    ("schema", "value", "words", "alone"),
    [
        ({"type": "integer", "minimum": 0}, -1, "`minimum` of an integer", None),
        ({"type": "number", "minimum": 0}, -1, "`minimum` of a number", None),
        ({"items": {"maxLength": 1}}, ["ab"], "`maxLength`", ({"maxLength": 1}, ["ab"])),
        ({"anyOf": [{"type": "null"}, {"pattern": "a"}]}, "b", "`pattern`", ({"pattern": "a"}, ["b"])),
        ({"anyOf": [{"type": "null"}, {"const": 1}]}, 2, "`anyOf`", None),
        ({"if": {"const": 1}, "then": {"const": 2}}, 1, "`if`", None),
        ({"properties": {"a": False}}, {"a": 1}, "the schema `false`", None),
    ],
)
def test_the_keyword_that_a_value_breaks_is_named(schema, value, words, alone):
    [broken] = broken_keywords(schema_case(schema), value)
    assert (broken.words, broken.alone and (broken.alone.value_schema, broken.alone.invalid)) == (
        words,
        alone,
    )


def test_keywords_are_left_out_one_at_a_time_from_the_inside():
    case = schema_case({"type": "array", "items": {"minimum": 1, "maximum": 2}})
    assert [one.case.value_schema.get("items") for one in relaxed(case)] == [
        {"minimum": 1},
        {"maximum": 2},
        None,
    ]


def test_a_text_counts_once_where_one_spelling_begins_another():
    assert Part("a text", "Alfa1 \\").count_in(json.dumps("Alfa1 \\")) == 1


def test_reasoning_may_be_dropped_only_from_before_the_last_question(check, monkeypatch):
    monkeypatch.setenv("ECHO_FAULT", "reasoning-dropped")
    prompts = [
        {"name": "mine-old", "sends": {"messages": [USER, THINKS, LAST]}},
        {"name": "mine-new", "sends": {"messages": [USER, *CALLED]}},
    ]
    result = check(DOUBLE, "built-in/json", "render/chat/mine-*", prompts=prompts)
    assert cases(result)["render/json/chat/mine-old"]["verdict"] == "GREEN"
    assert "earlier reasoning does not reach" in unmet(result)["render/json/chat/mine-new"]


def test_an_accent_may_be_composed_and_not_changed():
    parts = [Part("a message", "Golf1 e\u0301東", "user")]
    assert _of_the_characters(parts, "<Golf1 \u00e9東>") == (None, "<Golf1 e\u0301東>")
    assert "not ASCII" in _of_the_characters([Part("a message", "Golf1 \u00e9", "user")], "Golf1 \u00e8")[0]


def test_a_last_message_that_the_template_leaves_out_is_not_held_against_the_server(check, tmp_path):
    source = ours("json").source.replace("in messages %}", "in messages if message.role != 'tool' %}")
    (template := tmp_path / "deaf.jinja").write_text(source)
    prompts = [{"name": "mine", "sends": {"messages": [USER, *CALLED]}}]
    result = check(DOUBLE, template, "render/chat/mine", prompts=prompts)
    assert "the template leaves out the last message" in unmet(result)["render/deaf/chat/mine"]


@pytest.mark.engines
def test_two_system_messages_may_become_one(check):
    """Beside tools, this template writes the message after the first as the user's, whatever its role."""
    systems = [{"role": "system", "content": one} for one in ("Kilo1", "Lima1")]
    prompts = [{"name": "mine", "sends": {"messages": [*systems, USER], "tools": tools_for(PLAIN)}}]
    [_, template] = llama_cpp_templates("meta-llama-Llama-3.1-8B-Instruct")
    result = check(llama_cpp(), template, "render/messages/mine", api="messages", prompts=prompts)
    assert (unmet(result), len(cases(result))) == ({}, 2)


@pytest.mark.parametrize(
    ("value", "status", "is_excused"), [([1, 2], 200, True), ("a", 200, False), ([1, 2], 500, False)]
)
def test_a_constant_list_excuses_only_a_reply_that_spells_it(monkeypatch, value, status, is_excused):
    monkeypatch.setattr(grammar, "_trip", lambda *_: MagicMock(sends={}))
    monkeypatch.setattr(grammar, "_holds", lambda *_: True)
    failed = Reply(0, Exchange(call="", path="/v1/chat/completions", status=status))
    found = grammar._blamed(schema_case({"enum": [[1, 2], "a"]}), value, False, MagicMock(), failed)
    assert (found.measured, found.correct) == (not is_excused, False)


@pytest.mark.engines
def test_each_fault_of_llama_cpps_grammar_has_words_of_its_own(check):
    both = [{"type": "string"}, {"type": "string", "maxLength": 1}]
    lists = [[1, 2], [1, 3]]
    mine = {
        "against `minimum` of a number": ({"type": "number", "minimum": 1}, [1], [0]),
        "`exclusiveMinimum` of an integer, which holds only where it stands alone": (
            {"type": "integer", "minimum": 0, "exclusiveMinimum": 1},
            [2],
            [1],
        ),
        "against `multipleOf` of an integer": (
            {"anyOf": [{"type": "integer", "minimum": 5}, {"type": "integer", "multipleOf": 2}]},
            [5],
            [3],
        ),
        "only without `allOf`": ({"allOf": both}, ["a"], []),
        "may space a constant list or object in its own way": ({"enum": lists}, lists, []),
    }
    schemas = [
        {"name": f"mine-{at}", "schema": schema, "valid": valid, "invalid": invalid}
        for at, (schema, valid, invalid) in enumerate(mine.values())
    ]
    found = unmet(check(llama_cpp(), "built-in/json", "grammar/chat/format/mine-*", schemas=schemas))
    said = [found[f"grammar/json/chat/format/{one['name']}"] for one in schemas]
    assert [words for words, why in zip(mine, said, strict=True) if words not in why] == []
