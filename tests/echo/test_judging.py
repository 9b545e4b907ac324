"""The die's statistics, the words for a difference, and the built-in schemas."""

import json
import math
import random

import pytest
from jsonschema import Draft202012Validator

from crux_contracts.apis.chat import written
from crux_contracts.apis.content import Choice, Content, ToolCall
from crux_contracts.apis.registry import api_names
from crux_contracts.checks import die
from crux_contracts.checks.grammar import Grammar
from crux_contracts.checks.message_difference import difference_from
from crux_contracts.checks.sampling import Sampling
from crux_contracts.checks.sampling_echo import SETTINGS
from crux_contracts.echo.cases import built_in_cases
from crux_contracts.judge.http_reply import Reply
from crux_contracts.model.echo import Said, SaidCall
from crux_contracts.model.observation import Exchange

SAMPLED = {name: one for name, one in SETTINGS.items() if one.rolls}


def rolled(parameters, count, seed):
    return random.Random(seed).choices(range(6), die.odds(parameters, die.Order()), k=count)


@pytest.mark.parametrize(
    ("parameters", "weights"),
    [
        ({}, [40, 25, 15, 10, 6, 4]),
        ({"temperature": 0.5}, [1600, 625, 225, 100, 36, 16]),
        ({"top_p": 0.7}, [40, 25, 15, 0, 0, 0]),
        ({"top_k": 4, "top_p": 0.6}, [40, 25, 0, 0, 0, 0]),
        ({"min_p": 0.3}, [40, 25, 15, 0, 0, 0]),
        ({"logit_bias": {"261": math.log(10)}}, [40, 25, 15, 10, 6, 40]),
    ],
)
def test_the_odds_are_those_worked_out_on_paper(parameters, weights):
    assert die.odds(parameters, die.Order(cuts_first=True)) == pytest.approx(
        [one / sum(weights) for one in weights]
    )


def test_the_order_of_temperature_and_top_p_shows_in_the_odds():
    both = SETTINGS["top_p-and-temperature"].parameters
    assert [sum(map(bool, die.odds(both, die.Order(first)))) for first in (True, False)] == [2, 3]


@pytest.mark.parametrize("name", SAMPLED)
def test_a_right_sampler_passes_and_one_that_ignores_the_parameters_fails(name):
    parameters, count, _ = SAMPLED[name]
    wrong = {"temperature": 0.5} if name == "temperature-1" else {}
    assert all(die.fits([rolled(parameters, count, seed)], parameters) for seed in range(200))
    assert sum(die.fits([rolled(wrong, count, seed)], parameters) for seed in range(200)) <= 1


def test_a_run_has_few_enough_statistical_cases_for_its_stated_rate():
    owed = [case for _, case in Sampling().owed_cases(api_names(), on_echo=True) if case.name in SAMPLED]
    assert 0 < len(owed) * die.FALSE_ALARMS < 1e-4


def test_penalties_give_the_sequence_worked_out_on_paper():
    rolls = [0, 0, 1, 0, 1, 2]
    assert list(die.likeliest(rolls, {"frequency_penalty": 0.35})) == [[one] for one in rolls]
    assert list(die.likeliest([0, 1, 2, 0], {"presence_penalty": 1.2})) == [[0], [1], [2], [0]]


def reply(text="", reasoning="", finish=None, *calls):
    made = [
        ToolCall(name, given if isinstance(given, str) else json.dumps(given), f"{at}")
        for at, (name, given) in enumerate(calls)
    ]
    choice = Choice(text, reasoning, finish or ("tool_calls" if calls else "stop"), made)
    body = written(Content({0: choice}), is_stream=False)
    return Reply(0, Exchange(call="", path="/v1/chat/completions", status=200, body=body))


@pytest.mark.parametrize(
    ("wanted", "got", "said"),
    [
        ({"a": 1, "b": [2.0]}, {"b": [2], "a": 1.0}, None),
        ({"a": 1e-05}, '{"a": 0.00001}', None),
        ({"a": 1e-05}, '{"a": 1e-0}', "a number changes"),
        ({"a": 9007199254740993}, {"a": 9007199254740992.0}, "a number changes"),
        ({"a": True}, {"a": 1}, "a boolean becomes a number"),
        ({"a": "null"}, {"a": None}, "a string becomes null"),
        ({"a": {"b": " x"}}, {"a": {"b": "x"}}, "the white space around a string changes"),
        ({"a": [1]}, {"a": [1, 1]}, "a list gains or loses an entry"),
        ({"a": ""}, {}, "an object gains or loses an entry"),
        ({}, "", "no JSON object"),
    ],
)
def test_another_spelling_of_an_argument_passes_and_another_value_does_not(wanted, got, said):
    found = difference_from(
        Said(calls=[SaidCall(name="f", arguments=wanted)]), reply("", "", None, ("f", got))
    )
    assert found is None if said is None else said in found


@pytest.mark.parametrize(
    ("got", "said"),
    [
        (reply("\n a < \n", " Hm.\n"), None),
        (reply("a", "Hm."), "the text loses its end"),
        (reply("a <<|eot|>", "Hm."), "the text runs on"),
        (reply("a<", "Hm."), "the text has other white space"),
        (reply("<think>Hm.</think>a <"), "the reasoning stays in the text"),
        (reply("a <"), "the reasoning is dropped"),
        (reply("a <", "Hm.", "length"), "the finish reason is `length`"),
        (reply("a <", "Hm.", None, ("f", {})), "there are more calls"),
    ],
)
def test_only_white_space_around_text_and_reasoning_may_change(got, said):
    found = difference_from(Said(reasoning="Hm.", content="a <"), got)
    assert found is None if said is None else said in found


def test_each_value_of_a_built_in_schema_is_what_its_case_calls_it():
    assert [why for case in built_in_cases("grammar").schemas if (why := Grammar().mistake_in(case))] == []


def test_each_keyword_of_json_schema_has_a_case_with_an_invalid_value():
    named = {case.name.partition("-")[0] for case in built_in_cases("grammar").schemas if case.invalid}
    # `$dynamicRef` differs from `$ref` only across several documents, which no API takes.
    assert {one.lstrip("$") for one in Draft202012Validator.VALIDATORS} - named == {"dynamicRef"}
