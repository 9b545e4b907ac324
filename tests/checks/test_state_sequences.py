"""Cases in `sequences`, on the test double of an engine with a cache, and their generator."""

import json
import re
from pathlib import Path

import pytest

from crux_contracts.checks.state import State
from crux_contracts.echo.model import echo_model
from crux_contracts.fuzz.generating import generate
from crux_contracts.model.check import Attempt, EchoTarget
from crux_contracts.model.observation import Observation
from crux_contracts.setup.check_choice import Choice, needs_a_long_delay
from tests.checks.test_state import TARGET, Served
from tests.support.echo import ours

KINDS = ("echo", "random")
MANUAL = Path(__file__).parents[2] / "docs" / "state.md"


def read(steps, name="mine"):
    text = f"schema: crux-echo-cases/v1\nsequences: [{{name: {name}, steps: [{steps}]}}]"
    return State(files=["cases.yaml"]).with_files(lambda _: text.encode())


def request_of(kind, check):
    owed = check.random_cases(TARGET) if kind == "random" else check.echo_cases(TARGET, EchoTarget("json"))
    [request] = [one.request for one in owed if "data" in next(iter(one.request.options.values()))]
    return request.but(options=check.request_options(request))


def run(check, kind, server):
    """As a worker measures it and the gate judges it, neither of which has the file."""
    request = request_of(kind, check)
    seen = Observation.model_validate_json(State.of_request(request).drive(request, server).model_dump_json())
    return State.of_request(request).judge(Attempt(request, "server", seen, {})), seen


def outcome(kind, steps, fault="", **habits):
    check, mistakes = read(steps)
    assert mistakes == []
    return run(check, kind, Served(kind, fault, **habits))[0]


@pytest.mark.parametrize("kind", KINDS)
def test_the_example_of_the_manual_passes_and_refuses_its_counterexample(kind):
    [text] = re.findall(r"```yaml\n(# cases/mine.yaml.*?)```", MANUAL.read_text(), re.S)
    check, mistakes = State(files=["cases.yaml"]).with_files(lambda _: text.encode())
    found, seen = run(check, kind, Served(kind))
    request = request_of(kind, check)
    [bad] = State().counterexamples_of(request, seen).values()
    refused = State().judge(Attempt(request, "server", bad, {}))
    assert (mistakes, found.correct, refused.measured, refused.correct) == ([], True, True, False)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("fault", "steps", "place"),
    [
        ("same-end", "ask: 1 a40, ask: 2 a40", "step 2: 2 a40"),
        ("same-end", "ask: a9 / 1 b40, ask: a9 / 2 b40", "step 2: a9 / 2 b40"),
        ("batch", "together: [a8 1, b8 2]", "step 1: a8 1, b8 2"),
        ("choice", "{ask: a40 1, n: 2}", "step 1: a40 1"),
        ("eviction", "ask: a40 1, others: 6, ask: a40 1", "step 3: a40 1"),
        ("cancel", "leave: a8 1", "the end: a8 1"),
        ("error", "ask: a8 1, {send: a8 2, with: {temperature: hot}}", "the end: a8 2"),
    ],
)
def test_each_kind_of_step_can_fail(kind, fault, steps, place):
    found = outcome(kind, steps, fault)
    assert (found.measured, found.correct) == (True, False)
    assert found.why.startswith(f"at '{place}', ")
    assert outcome(kind, steps).correct


def test_settings_that_stay_behind_show_in_their_own_case():
    assert "the end: a8 1" in outcome("random", "{send: a8 1, with: {frequency_penalty: 2}}", "settings").why


def test_a_run_ends_at_the_token_that_it_names():
    check, _ = read("ask: b3 a@300 7")
    server = Served("random")
    run(check, "random", server)
    places = {tokens.index(seven) for tokens, _ in server.engine._cache if (seven := chr(0x3437)) in tokens}
    assert places == {300}


def test_the_next_turn_holds_the_reply_of_the_model():
    check, _ = read("ask: a8 1, ask: a8 1 / b8 2, ask: a8 3 / b8 2")
    *_, first, second, third = run(check, "echo", Served("echo"))[1].exchanges
    said = [json.loads(one.sent[0])["messages"][1]["content"] for one in (second, third)]
    assert said == [json.loads(first.body)["choices"][0]["message"]["content"], "OK"]


@pytest.mark.parametrize("kind", KINDS)
def test_a_case_leaves_no_damage_for_the_next(kind):
    server = Served(kind, "cancel")
    found = [run(read(steps)[0], kind, server)[0].correct for steps in ("leave: a8 1", "ask: a8 1")]
    assert found == [False, True]


def test_a_prompt_with_a_part_cut_out_may_shift_the_cache():
    steps = "ask: a40 b77 c40 1, ask: a40 c40 1"
    assert outcome("echo", steps, "counts-too-many").correct
    assert not outcome("echo", steps, "shift").correct
    assert outcome("random", steps).obstacle == "not-applicable"
    assert "tokens as cached" in outcome("echo", "ask: a40 1, ask: a40 2", "counts-too-many").why


class Small(Served):
    """It states a context of 1,000 tokens, and fails every request that comes beside another."""

    def _exchange(self, call, beside):
        exchange = super()._exchange(call, beside)
        if call.path == "/props":
            return exchange.but(status=200, body='{"default_generation_settings": {"n_ctx": 1000}}')
        return exchange.but(status=500, body='{"error": "Context size exceeded"}') if beside else exchange


@pytest.mark.parametrize(("run_of", "fits"), [("a8", True), ("a400", False)])
def test_prompts_may_overflow_a_context_that_they_share(run_of, fits):
    found, _ = run(read(f"together: [{run_of} 1, {run_of} 2]")[0], "echo", Small("echo"))
    assert (found.correct, found.measured, found.obstacle == "not-applicable") == (False, fits, not fits)


@pytest.mark.parametrize(
    ("steps", "said"),
    [
        ("ask: Hello there", "`Hello` is no word of a prompt"),
        ("ask: a8 12", "`12` is no word"),
        ("ask: a0", "`a0` is no word"),
        ("ask: a8 /", "`/` needs a turn on each side"),
        ("ask: a8 / b@64", "must be in the first turn"),
        ("ask: a600 b@512", "600 tokens come before it"),
        ("ask: a999999", "999,999 tokens"),
        ("{ask: a8, leave: a8}", "`ask` and `leave` are two steps"),
        ("{}", "a step needs `ask`"),
        ("{leave: a8, n: 2}", "`n` goes only with `ask`"),
        ("{ask: a8, with: {seed: 1}}", "`with` goes only with `send`"),
        ("send: a8", "`send` needs settings"),
        ("{send: a8, with: {max_tokens: -1}}", "cannot set `max_tokens`"),
        ("{send: a8, with: {response_format: 5}}", "add `apis: [chat]`"),
        ("leave: a8 / b8", "one turn"),
        ("ask: a8, others: 2", "must follow it"),
    ],
)
def test_a_mistake_is_named(steps, said):
    [mistake] = read(steps)[1]
    assert said in mistake.message


def test_a_case_cannot_take_the_name_of_ours():
    assert "already a case `cut-middle`" in read("ask: a8", "cut-middle")[1][0].message


def test_losing_a_sequence_is_a_weakening():
    check, _ = read("ask: a8")
    assert (State().weaker_than(check), check.weaker_than(State())) == (True, False)


def test_generated_sequences_are_valid_and_pass_a_healthy_engine():
    cases, model = [], echo_model(ours("json"))
    generate("sequences", model, "chat", 1, 8, cases.append)
    assert len(cases) >= 8
    for case in cases:
        assert outcome("echo", json.dumps(case["steps"])[1:-1]).correct, case


LONG = "word " * 300


@pytest.mark.parametrize(
    ("more", "is_long"),
    [
        ("", False),
        ("replies: [{name: a, says: {content: a}}, {name: b, says: b, expects: {}}]", False),
        ("replies: [{name: a, says: {reasoning: a, calls: [{}]}, sends: {stop: [<]}}]", False),
        ("prompts: [{name: a, sends: {messages: [{role: user, content: Alfa}]}}]\nrolls: [name: a]", False),
        ("schemas: [{name: a, schema: {}, valid: [1]}]", False),
        (f"replies: [{{name: a, says: {{content: {LONG}}}}}]", True),
        (f"replies: [{{name: a, says: {LONG}, expects: {{}}}}]", True),
        (f"prompts: [{{name: a, sends: {{messages: [{{role: user, content: {LONG}}}]}}}}]", True),
        (f"schemas: [{{name: a, schema: {{}}, valid: [{LONG}]}}]", True),
    ],
    ids=lambda one: str(one)[:30],
)
def test_a_sequence_keeps_the_delay_with_which_fuzz_found_it_if_the_other_cases_fit(more, is_long):
    text = f"schema: crux-echo-cases/v1\nsequences: [{{name: a, steps: [ask: a8]}}]\n{more}"
    choice = Choice({}, {}, {"a.yaml": text.encode()}, ["a.yaml"])
    assert needs_a_long_delay(choice, [ours("json"), ours("list")]) == is_long


@pytest.mark.parametrize(("templates", "idle"), [("*", []), ("jsno", ["a"])])
def test_the_random_model_hides_no_mistake_in_templates(templates, idle):
    text = f"schema: crux-echo-cases/v1\nsequences: [{{name: a, templates: '{templates}', steps: [ask: a8]}}]"
    check, _ = State(files=["cases.yaml"]).with_files(lambda _: text.encode())
    assert check.idle_cases([*check.random_cases(TARGET)]) == idle
