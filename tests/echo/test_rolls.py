"""Cases of `sampling` that are data: right samplers pass in any order, and each planted bug fails."""

import json

import pytest

from crux_contracts.checks.sampling import Sampling
from crux_contracts.judge.api_check import settled
from crux_contracts.judge.causes import wording
from tests.support.die_double import ORDERS, DieDouble
from tests.support.echo import cases, llama_cpp, only, unmet


def read(sends):
    content = json.dumps({"schema": "crux-echo-cases/v1", "rolls": [{"name": "mine", "sends": sends}]})
    return Sampling(files=["mine.json"]).with_files(lambda _: content.encode())


def owed(sends, *apis):
    check, mistakes = read(sends)
    assert mistakes == []
    return {api: case for api, case in check.owed_cases(apis, on_echo=True) if case.data}


def outcome_of(sends, double):
    return settled(lambda: owed(sends, "chat")["chat"].run(double))


def setting(**values):
    return lambda asked: asked | {name: one(asked) if callable(one) else one for name, one in values.items()}


@pytest.mark.parametrize(
    "sends",
    [
        {"top_p": 0.65},
        {"min_p": 0.25},
        {"top_p": 0, "seed": 0, "n": 2},
        {"top_p": 0.85, "min_p": 0.3, "temperature": 2},
        {"top_p": 0.7, "top_k": 3},
        {"top_k": 1, "logit_bias": {"257": 0.47}},
        {"temperature": 1e-6, "logit_bias": {"257": 0.5}},
        {"temperature": 0, "repeat_penalty": 2, "logit_bias": {"256": 3, "257": 3}},
        {"frequency_penalty": 1, "top_k": 2, "seed": 2**63 - 1},
    ],
    ids=json.dumps,
)
def test_a_right_sampler_passes_in_any_order_on_an_edge_and_in_a_tie(sends):
    outcomes = (outcome_of(sends, DieDouble(order)) for order in ORDERS)
    assert [one.why for one in outcomes if not one.correct] == []


@pytest.mark.parametrize("scores_last", [False, True])
@pytest.mark.parametrize("samplers", [{"temperature": 0}, {"presence_penalty": 1, "top_p": 0.7}])
def test_logprobs_may_be_taken_before_the_samplers_or_after(samplers, scores_last):
    sends = samplers | {"logprobs": True, "top_logprobs": 20}
    assert outcome_of(sends, DieDouble(scores_last=scores_last)).correct


SCORED = {"logprobs": True, "top_logprobs": 2}
BUGS = {
    "`temperature` is ignored": ({"temperature": 2, "top_k": 0}, setting(temperature=1)),
    """`frequency_penalty` is ignored: with '{"temperature": 0, "frequency_penalty": 2}'""": (
        {"frequency_penalty": 2},
        setting(frequency_penalty=0),
    ),
    "the effect of `presence_penalty` is wrong": (
        {"temperature": 0, "top_p": 0.5, "presence_penalty": 1, "logit_bias": {"261": 1}},
        setting(frequency_penalty=lambda asked: asked["presence_penalty"], presence_penalty=0),
    ),
    "the effect of `top_p` is wrong": ({"top_p": 0.67}, setting(top_p=lambda asked: asked["top_p"] ** 1.2)),
    "the seed 0 rolls the die in one way": ({"seed": 0}, setting(seed=lambda asked: asked["seed"] or None)),
    "the very large seed": ({"seed": 2**32}, setting(seed=None)),
    "the seed 16 and another": ({"seed": 16}, setting(seed=lambda asked: asked["seed"] % 2**16)),
    "`n` is 2": ({"n": 2}, setting(n=1)),
    "two sampled choices are both": ({"n": 2}, setting(alike=True)),
    "a sampled token has the logprob": (SCORED | {"temperature": 0.5}, setting(scale=3)),
    "`top_logprobs` lists '⚀',": (SCORED, setting(top_logprobs=1)),
    "`top_logprobs` lists '⚀⚁⚂⚃',": (SCORED, setting(top_logprobs=4)),
    "`logprobs` is true with no `top_logprobs`": ({"logprobs": True}, setting(logprobs=False)),
}


@pytest.mark.parametrize("said", BUGS)
def test_a_planted_bug_fails_with_only_the_parameters_that_it_needs(said):
    sends, reads = BUGS[said]
    outcome = outcome_of(sends, DieDouble(reads=reads))
    assert (outcome.measured, outcome.correct, outcome.why[: len(said)]) == (True, False, said)


def test_one_bug_has_the_same_fixed_words_in_every_case():
    found = (
        outcome_of({"top_p": top_p, **more}, DieDouble(reads=setting(top_p=1))).why
        for top_p, more in ((0.5, {}), (0, {"temperature": 1.5, "min_p": 0.01}))
    )
    assert len({wording(why, is_dictated=True).fixed for why in found}) == 1


@pytest.mark.parametrize(
    ("sends", "double", "obstacle"),
    [
        ({"top_k": 4, "min_p": 0.5}, {"reads": setting(min_p=0)}, "refused"),
        ({"logit_bias": {"256": 100}}, {"opening": "<channel>"}, "cannot-tell"),
        ({"frequency_penalty": -2}, {"reads": setting(counts_the_prompt=True)}, "cannot-tell"),
    ],
)
def test_what_no_reference_decides_is_not_held_against_a_server(sends, double, obstacle):
    assert outcome_of(sends, DieDouble(**double)).obstacle == obstacle


def test_a_case_runs_only_on_the_apis_that_take_its_parameters():
    apis = ("chat", "messages", "responses")
    assert [list(owed(one, *apis)) for one in ({"top_k": 2}, {"seed": 0})] == [["chat", "messages"], ["chat"]]


@pytest.mark.parametrize(
    ("sends", "said"),
    [
        ({"temperature": 3}, "temperature"),
        ({"top_a": 1}, "top_a"),
        ({"top_logprobs": 1}, "needs `logprobs: true`"),
        ({"logit_bias": {"42": 1}}, "the die's tokens are 256 to 261"),
        ({"logit_bias": {str(token): -100 for token in range(256, 262)}}, "no face of the die stays likely"),
    ],
)
def test_a_mistake_in_a_case_is_named(sends, said):
    [mistake] = read(sends)[1]
    assert said in mistake.message


@pytest.mark.engines
def test_the_current_llama_cpp_passes_them_but_for_its_known_faults(cli, tmp_path):
    (file := tmp_path / "mine.yaml").write_text(
        """\
schema: crux-echo-cases/v1
rolls:
  - {name: my-cuts, sends: {temperature: 2, top_p: 0.8, min_p: 0.25, seed: 0, n: 2}}
  - {name: my-penalties, sends: {frequency_penalty: -2, logit_bias: {256: -100}, stream: true}}
  - {name: my-logprobs, sends: {temperature: 0.5, logprobs: true, top_logprobs: 20}}
  - {name: my-no-list, sends: {logprobs: true, top_logprobs: 0}}
  - {name: my-highest-seed, sends: {seed: 4294967295}}
"""
    )
    chosen = ("--template", "built-in/json", "--api", "chat", *only("sampling/chat/my-*"))
    result = cli("check", llama_cpp(), "--cases", file, *chosen, "--format", "json")
    failed = {name.rpartition("/")[2]: why.partition(",")[0] for name, why in unmet(result).items()}
    assert len(cases(result)) == 6
    assert failed == {
        "my-no-list": "`logprobs` is true with no `top_logprobs`",
        "my-highest-seed": "the very large seed 4294967295 rolls the die in one way",
    }
