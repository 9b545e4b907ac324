"""`state` on a test double of an engine with a cache, in one process."""

import json
from functools import partial

import pytest

from crux_contracts.checks.state import State
from crux_contracts.echo.model import echo_model
from crux_contracts.model.check import ECHO, Attempt, EchoTarget, Target
from crux_contracts.model.observation import Exchange, Observation
from tests.support import state_double
from tests.support.cases import cells, gated
from tests.support.echo import ours
from tests.support.state_double import Engine

KINDS = ("real", "random", "echo")
TARGET = Target("0" * 64, "cpu", ["off"], False, [], [], {})


class Served:
    """Each new token takes `token_s`."""

    def __init__(self, kind, fault="", token_s=0, **habits):
        echo = echo_model(ours("json"))
        models = {"random": state_double.random_model, "echo": state_double.echo_model(echo.delay)}
        tail = 3 if kind == "real" else echo.count(echo.tail(False))
        self.engine = Engine(fault, models.get(kind, state_double.dog_model), tail, **habits)
        self.memo, self._token_s = {ECHO: echo}, token_s

    def send(self, calls):
        return [
            self._exchange(one, calls[at - 1] if len(calls) > 1 else None) for at, one in enumerate(calls)
        ]

    def _exchange(self, call, beside):
        if call.body is None:
            return Exchange(call=call.digest(), path=call.path, status=404)
        self.engine.beside = beside and beside.body
        status, body, kind = self.engine.answer(call.body)
        return Exchange(
            call=call.digest(),
            path=call.path,
            sent=[json.dumps(call.body)],
            status=status,
            body=body,
            content_type=kind,
            broke="left" if call.leave_after else None,
            seconds=self.engine.fresh_tokens * self._token_s,
        )


def requests(kind, check=None):
    check = check or State()
    owed = {
        "real": check.cases,
        "random": check.random_cases,
        "echo": partial(check.echo_cases, template=EchoTarget("json")),
    }
    return {one.name.removeprefix("chat/"): one.request for one in owed[kind](TARGET)}


def measured(kind, case, fault="", **habits):
    """As a receipt gives it back."""
    seen = State().drive(requests(kind)[case], Served(kind, fault, **habits))
    return Observation.model_validate_json(seen.model_dump_json())


def judged(kind, case, seen, **others):
    return State().judge(Attempt(requests(kind)[case], "server", seen, others))


def outcome(kind, case, fault="", **habits):
    return judged(kind, case, measured(kind, case, fault, **habits))


@pytest.mark.parametrize("kind", KINDS)
def test_each_case_passes_a_healthy_engine_and_refuses_its_counterexamples(kind):
    for case, request in requests(kind).items():
        seen = measured(kind, case)
        assert judged(kind, case, seen).why is None, case
        [bad] = State().counterexamples_of(request, seen).values()
        refused = judged(kind, case, bad)
        assert (refused.correct, refused.measured or kind == "real") == (False, True), case


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("fault", "case", "said"),
    [
        ("off-by-one", "same-start", "after a prompt with the same start"),
        ("same-end", "same-end", "after a prompt with the same end"),
        ("same-end", "one-token", "differs in one token at its start"),
        ("batch", "batch", "beside other requests"),
        ("choice", "choices", "choices for a"),
        ("cancel", "after-cancel", "after a client left"),
        ("error", "after-error", "after a request that failed"),
        ("eviction", "after-eviction", "after 6 other conversations"),
        ("counts-too-many", "same-end", "tokens as cached, and at most"),
    ],
)
def test_a_fault_is_red_on_each_model(kind, fault, case, said):
    found = outcome(kind, case, fault, counts=fault == "counts-too-many")
    assert (found.measured, found.correct, said in found.why) == (True, False, True), found.why


@pytest.mark.parametrize(
    ("kind", "fault", "case", "said"),
    [
        ("echo", "chunk", "length/512", "the text changes"),
        ("echo", "error-with-200", "after-error", "after a request that failed"),
        ("echo", "shift", "cut-middle", "the text changes"),
        ("echo", "counts-too-many", "reuse/same-start", "tokens as cached, and at most"),
        ("real", "same-end", "turns", "after a change to the first turn"),
        ("random", "same-end", "turns", "after a change to the first turn"),
        ("random", "chunk", "length/512", "has the logprob"),
        ("random", "drift", "same-start", "has the logprob"),
        ("random", "settings", "after-another", "after a request with `frequency_penalty`"),
        ("random", "penalty", "penalties", "as in each of 6 tries"),
        ("random", "no-logprobs-if-cached", "same-start", "it has no logprobs"),
        ("real", "settings", "after-another", "after a request with `stop`"),
        ("real", "counts-only-new", "same-start", "its prompt has 1 tokens"),
    ],
)
def test_a_fault_that_needs_one_model_is_red_on_it(kind, fault, case, said):
    found = outcome(kind, case, fault, counts=fault == "counts-too-many")
    assert (found.measured, found.correct, said in found.why) == (True, False, True), found.why


@pytest.mark.parametrize("kind", ["real", "random"])
@pytest.mark.parametrize(
    "habits", [{"has_switch": False}, {"has_switch": False, "counts": False, "weighs": False}]
)
def test_it_needs_no_switch_no_count_and_no_logprobs(kind, habits):
    healthy, stale = (outcome(kind, "one-token", fault, **habits) for fault in ("", "same-end"))
    assert (healthy.correct, stale.measured, stale.correct) == (True, True, False)
    assert any("opposite order" in one for one in healthy.notes) == (kind == "real")
    assert any("no logprobs" in one for one in healthy.notes) == ("weighs" in habits)


def test_a_server_that_refuses_the_switches_and_logprobs_is_asked_without():
    assert outcome("real", "batch", "refuses-more").correct


def test_settings_that_the_server_refuses_show_nothing_of_what_they_leave_behind():
    assert outcome("real", "after-another", "refuses-stop").obstacle == "not-applicable"


@pytest.mark.parametrize("weighs", [True, False])
def test_rounding_is_no_fault(weighs):
    assert outcome("random", "same-end", noise=0.05 if not weighs else 0.2, weighs=weighs).correct


@pytest.mark.parametrize("kind", ["real", "random"])
def test_a_model_that_ignores_its_prompt_is_no_pass(kind):
    assert outcome(kind, "same-start", "deaf").obstacle == "cannot-tell"


def test_a_second_run_on_one_server_sends_nothing_that_is_cached():
    server, request = Served("echo"), requests("echo")["reuse/same-start"]
    assert all(judged("echo", "reuse/same-start", State().drive(request, server)).correct for _ in range(2))


@pytest.mark.parametrize(
    ("case", "fault", "habits"),
    [
        ("reuse/same-start", "no-cache", {}),
        ("reuse/next-turn", "no-cache", {}),
        ("reuse/after-others", "small-cache", {}),
        ("reuse/same-start", "no-cache", {"counts": False, "token_s": 0.01}),
    ],
)
def test_a_cache_that_only_the_baseline_uses_is_red(case, fault, habits):
    good, lost = (measured("real", case, one, **habits) for one in ("", fault))
    assert judged("real", case, lost).obstacle == "not-applicable"
    assert judged("real", case, lost, old=lost).obstacle == "not-applicable"
    assert judged("real", case, good, old=lost).correct
    assert judged("real", case, lost, old=good).why.startswith("the cache is lost")


def test_times_that_are_too_short_show_no_lost_cache():
    case = "reuse/same-start"
    old, new = (measured("real", case, counts=False, token_s=one) for one in (0.01, 0.0001))
    assert "too quickly to be timed" in judged("real", case, new, old=old).why


@pytest.mark.parametrize(
    ("old", "new", "is_weaker"),
    [
        ({}, {"tolerance": 0.5}, True),
        ({}, {"gentle": True}, True),
        ({}, {"others": 2}, True),
        ({}, {"sizes": [64]}, True),
        ({"sizes": [8192]}, {}, True),
        ({"sizes": [64], "gentle": True}, {"sizes": [64, 128], "tolerance": 0.1}, False),
    ],
)
def test_asking_for_less_is_a_weakening(old, new, is_weaker):
    assert State(**new).weaker_than(State(**old)) == is_weaker


def test_a_contract_owes_only_the_safe_cases_of_a_server_in_use(served):
    served.config["subject"]["gentle"] = {"requests_per_minute": 1e6}
    served.profile["checks"] = [{"state": {"gentle": True}}]
    assert gated(served).code == 0
    owed = [name for name in cells(served) if name.startswith("state/")]
    assert (len(owed), any("batch" in name for name in owed)) == (7, False)
    served.profile["checks"] = ["state"]
    served.save()
    assert "not safe on a server in use" in served.run("gate").stdout
