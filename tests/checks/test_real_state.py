"""`state` on llama.cpp. tests/echo/test_real.py runs all of its cases on the echo and random models."""

import shlex

import pytest

from tests.support.echo import cases, llama_cpp, llama_cpp_templates, only, unmet
from tests.support.servers import llama_server

pytestmark = pytest.mark.engines
QUICK = ("--api", "chat", "--format", "json")
JSON = ("--template", "built-in/json")


def test_a_build_whose_cache_is_off_is_red_only_beside_one_that_has_it(cli):
    words = ["check", f"{llama_cpp()} --no-cache-prompt", *JSON, *QUICK, *only("state/chat/reuse/next-turn")]
    alone, compared = cli(*words), cli(*words, "--against", llama_cpp())
    assert (alone.code, compared.code) == (0, 1)
    assert [why[:17] for why in unmet(compared).values()] == ["the cache is lost"]


def test_a_format_whose_parser_refuses_bare_text_raises_no_false_alarm(cli):
    named = only("state/chat/length/512", "state/chat/reuse/same-start")
    result = cli("check", llama_cpp(), *llama_cpp_templates("openai-gpt-oss-120b"), *QUICK, *named)
    assert (unmet(result), len(cases(result))) == ({}, 4)


def test_a_saved_project_owes_the_random_model_and_passes_its_gate(cli, tmp_path):
    assert cli("check", llama_cpp(), *JSON, *QUICK, *only("state"), "--save", tmp_path / "saved").code == 0
    gate = cli("-C", tmp_path / "saved", "gate")
    assert (gate.code, "ran the random model" in gate.stdout) == (0, True)


def test_real_weights_tell_prompts_apart_and_are_shown_to_be_cold(cli):
    result = cli("check", shlex.join(llama_server(flags=())), *QUICK, *only("state/chat/one-token"))
    assert [(one["verdict"], one.get("notes") or []) for one in cases(result).values()] == [("GREEN", [])]


def test_a_sequence_from_a_file_runs_on_both_models(cli, tmp_path):
    steps = "[ask: a8 1, ask: a8 1 / b9 2, together: [a8 2, a@512 3], {send: a8 4, with: {temperature: hot}}]"
    file = tmp_path / "mine.yaml"
    file.write_text(f"schema: crux-echo-cases/v1\nsequences: [{{name: mine, steps: {steps}}}]")
    result = cli("check", llama_cpp(), *JSON, *QUICK, "--cases", file, *only("state/chat/mine"))
    assert (unmet(result), [name for name in cases(result) if name.startswith("state/")]) == (
        {},
        ["state/json/chat/mine", "state/random-json/chat/mine"],
    )
