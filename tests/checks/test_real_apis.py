"""The checks through the other APIs of a real llama-server and ollama, and on a model that thinks."""

import shlex

import pytest

from crux_contracts.setup.check_choice import server_checks
from tests.support.cases import by_check, judged_counterexamples
from tests.support.engines import real_thinker
from tests.support.replay_faults import cases
from tests.support.servers import llama_server, ollama_serving, serving

pytestmark = pytest.mark.engines

SLOW = ("endurance", "long-prompt")
LLAMA_CPP_FAULTS = {
    "answer responses/framing": "it lacks `tools`",
    "bad-input messages/no-messages": "got status 500",
    "bad-input messages/messages-as-text": "got status 200",
    "fields chat/messages/call-cut-short": "got status 500",
    "fields responses/input/call-cut-short": "got status 500",
    "json-schema messages/": "asks for JSON",
    "logprobs responses/": "refuses `top_logprobs`",
    "max-tokens responses/": "the finish reason is `stop`",
    "sampling completions/echo": "`echo` is ignored",
    "stop messages/": "its `stop_reason` is `end_turn`",
    "stream messages/framing": "`message_start`",
    "stream responses/framing": "`sequence_number`",
    "tool-call messages/none": "`tool_choice` is `none`, and it called a tool",
}
"""By the start of a case's title. docs/engine-faults.md shows each with curl."""


@pytest.fixture(scope="module")
def results(shared):
    apis = ["chat", "completions", "messages", "responses"]
    names = [name for name in server_checks(apis=apis) if name not in (*SLOW, "thinking", "state", "images")]
    with serving(llama_server()) as url:
        return [one for found in by_check(url, names, apis).values() for one in found]


def test_llama_cpp_fails_only_the_cases_that_show_its_known_faults(results):
    unmet = {one.title: one.why for one in results if one.word != "GREEN"}
    known = {
        one.title: said
        for one in results
        for at, said in LLAMA_CPP_FAULTS.items()
        if one.title.startswith(at)
    }
    assert unmet.keys() == known.keys()
    assert [title for title, why in unmet.items() if known[title] not in why] == []


def test_each_case_that_passes_refuses_its_counterexamples_on_every_api(results):
    outcomes = {one.title: judged_counterexamples(one) for one in results if one.word == "GREEN"}
    assert len(outcomes) > 300
    assert [
        title for title, its in outcomes.items() if not its or any(one.correct for one in its.values())
    ] == []


def test_ollama_offers_all_but_rerank_and_its_own_api_is_checked(cli, tmp_path):
    only = [
        word for name in ("stop", "stream", "usage", "max-tokens", "history") for word in ("--only", name)
    ]
    with ollama_serving("small", tmp_path) as url:
        found = cli("check", url, "--only", "system-prompt", "--format", "json")
        result = cli("check", url, "--api", "ollama", *only)
    assert (found.json["apis"], result.code) == (
        ["chat", "completions", "embeddings", "messages", "ollama", "ollama-embed", "responses"],
        0,
    )


@pytest.mark.parametrize(("flags", "apart"), [((), "GREEN"), (("--reasoning-format", "none"), "RED")])
def test_thinking_is_in_a_field_of_its_own_unless_the_server_parses_none(cli, flags, apart):
    command = llama_server(flags=flags)
    command[command.index("-m") + 1] = str(real_thinker())
    found = cases(cli("check", shlex.join(command), "--only", "thinking", "--format", "json"))
    assert {name: one["verdict"] for name, one in found.items()} == {
        f"thinking/{api}/{case}": "GREEN" if case == "switch" else apart
        for api in ("chat", "messages", "responses")
        for case in ("streamed", "whole", "switch")
    }
