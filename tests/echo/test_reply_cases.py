"""A project's own `replies`, with a `split`, a `limit`, `framing` or stop strings."""

import json

import pytest

from crux_contracts.checks.parse import Parse, _fault_of_a_cut
from crux_contracts.checks.round_trip import _stops_in_the_format
from crux_contracts.digest import digest_data
from crux_contracts.echo.model import echo_model
from crux_contracts.judge.echo_client import Line
from crux_contracts.model.echo import Said
from tests.echo.test_judging import reply
from tests.support.echo import DOUBLE, cases, llama_cpp, llama_cpp_templates, ours

CALL = {"calls": [{"arguments": {"a": 1}}]}


def file_of(**replies):
    listed = [{"name": f"my-{name}", **case} for name, case in replies.items()]
    return json.dumps({"schema": "crux-echo-cases/v1", "replies": listed}, ensure_ascii=False)


def parse_with(**replies):
    return Parse(files=["mine.yaml"]).with_files(lambda _: file_of(**replies).encode())


@pytest.fixture
def judged(cli, tmp_path):
    def check(target, *options, api="chat", **replies):
        (file := tmp_path / "mine.yaml").write_text(file_of(**replies))
        options = options or ("--template", "built-in/json")
        more = ("--api", api, "--cases", file, "--only", "parse/*/my-*", "--format", "json")
        found = cases(cli("check", target, *options, *more))
        return {
            name.partition("/my-")[2]: one["why"] or None for name, one in found.items() if "/my-" in name
        }

    return check


@pytest.mark.parametrize(
    ("split", "tokens"),
    [
        ([99], ["<think>", "Oslo", "</think>", "Oslo"]),
        ([2, 7, 11], ["<think>", "Oslo", "</think>", "Oslo"]),
        ([22, 20], ["<think>", "Oslo", "</think>", "O", "s", "l", "o"]),
    ],
)
def test_a_split_counts_from_the_start_and_never_cuts_a_special_token(split, tokens):
    model = echo_model(ours("json"))
    assert [*map(model.text_of, model.script("<think>Oslo</think>Oslo", split))] == tokens


def test_the_split_reaches_the_server(judged):
    whole = {"says": CALL, "bytewise": False}
    got = judged(
        f"ECHO_FAULT=bytes-lose-a-call {DOUBLE}", whole=whole, split=whole | {"split": [*range(1, 30)]}
    )
    assert got == {"whole": None, "split": "the call is dropped"}


def test_framing_and_limits_are_judged_where_a_case_asks(judged):
    text = {"says": {"content": "7🦊7"}, "bytewise": False}
    got = judged(
        DOUBLE,
        text=text,
        framed=text | {"framing": True},
        call={"says": CALL, "framing": True, "bytewise": False},
        cut=text | {"split": [2, 3, 4], "limit": 3},
        uncut=text | {"limit": 50},
        stop={"says": {"reasoning": "a", "content": "b"}, "sends": {"stop": ["<"]}},
        kept={"says": {"content": "a b"}, "sends": {"stop": ["x", "a "]}, "expects": {}},
    )
    assert got.pop("kept") == "the reply holds the stop string 'a ': 'a b'"  # The double ignores `stop`.
    assert got.pop("framed").startswith("the response is malformed")  # The double's replies have no `id`.
    assert "the reply ends before the limit" in got.pop("uncut")
    assert "the chat format itself writes" in got.pop("stop")
    assert got == {"text": None, "call": None, "cut": None}


@pytest.mark.parametrize(("fault", "said"), [("late", "is not what the model wrote"), ("early", "is lost")])
def test_a_limit_that_is_off_by_one_fails(judged, fault, said):
    got = judged(f"ECHO_FAULT=limit-{fault} {DOUBLE}", cut={"says": {"content": "7654321"}, "limit": 3})
    assert said in got["cut"]


@pytest.mark.parametrize(
    ("said", "written", "rest", "got", "fault"),
    [
        ({"content": "a東"}, "a\ufffd", None, reply("a\ufffd\ufffd", "", "length"), None),
        ({"content": "a <b"}, "a <", None, reply("a", "", "length"), None),
        ({"content": "a <b"}, "a <", None, reply("", "", "length"), "its text is lost"),
        ({"content": '"a" (b) c'}, '"a" (b)', None, reply("", "", "length"), "its text is lost"),
        ({"reasoning": "ab", "content": "a"}, "<t>ab</t>", "a", reply("", "ab", "length"), None),
        (
            {"reasoning": "ab", "content": "a"},
            "<t>ab</t>a",
            "",
            reply("", "ab", "length"),
            "its text is lost",
        ),
        (CALL, r'f{"a": [true, "\n"]}', "]", reply("", "", "length", ("f", {"a": [True, "\n"]})), None),
        (CALL, 'f{"a": [1, ', "2]}", reply("", "", "length", ("f", {"a": [1, 2]})), "the reply has another"),
    ],
)
def test_a_cut_may_hold_back_part_of_a_tag_or_a_character_and_no_more(said, written, rest, got, fault):
    whole = said["content"] if rest is None else written + rest
    found = _fault_of_a_cut(Line(Said.model_validate(said), whole, 0, {}), written, got)
    assert found is None if fault is None else fault in found


def test_a_stop_string_that_the_format_moves_is_not_held_against_the_server():
    said = Said(reasoning="Hm.", content="two\n\n")
    assert _stops_in_the_format(Line(said, "Hm.</think>\n\ntwo", 0, {}), said, ["\n\n"])
    assert not _stops_in_the_format(Line(said, "Hm.</think>two\n\n", 0, {}), said, ["\n\n"])


def test_only_plain_text_is_owed_where_no_template_is_applied():
    check, _ = parse_with(
        text={"says": {"content": "a b"}, "sends": {"stop": ["b"]}, "expects": {"content": "a"}},
        call={"says": CALL},
        tag={"says": {"content": "{end_token}"}},
        raw={"says": "<think></think>a", "expects": {"content": "a"}},
        switch={"says": {"content": "a"}, "sends": {"reasoning_effort": "none"}},
    )
    assert [case.name for _, case in check.owed_cases(["completions"], on_echo=True)] == ["my-text"]


def test_a_limit_cannot_go_with_expects():
    _, findings = parse_with(a={"says": {"content": "a"}, "expects": {}, "limit": 1})
    assert ["remove `expects`" in one.message for one in findings] == [True]


def test_a_limit_needs_a_message():
    _, findings = parse_with(a={"says": "a b", "limit": 1})
    assert ["needs a message" in one.message for one in findings] == [True]


def test_the_digest_of_a_file_has_the_newer_keys_only_if_they_are_set():
    says = {"reasoning": "", "content": "a", "calls": []}
    stored = {"name": "my-a", "every_api": False, "apis": None, "templates": "*", "says": says}
    stored |= {"sends": {}, "parameters": {}, "expects": None, "bytewise": True}
    assert parse_with(a={"says": says})[0].files_digest == digest_data([stored])
    assert parse_with(a={"says": says, "limit": 1})[0].files_digest == digest_data([stored | {"limit": 1}])


@pytest.mark.engines
def test_plain_text_comes_back_from_a_raw_prompt(judged):
    got = judged(
        llama_cpp(),
        api="completions",
        quote={"says": {"content": "a<|im_end|>🦊"}},
        stop={"says": {"content": "one two"}, "sends": {"stop": ["e t"]}, "expects": {"content": "on"}},
        cut={"says": {"content": "one two three"}, "limit": 2, "framing": True},
    )
    assert got == {"quote": None, "stop": None, "cut": None}


@pytest.mark.engines
def test_text_that_a_format_writes_as_reasoning_may_come_back_so(judged):
    case = {"says": {"content": " two", **CALL}, "bytewise": False}
    assert judged(llama_cpp(), *llama_cpp_templates("openai-gpt-oss-120b"), text=case) == {"text": None}
