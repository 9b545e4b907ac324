"""Each case of `embeddings` and `rerank`, on a test double that is asked with no socket."""

import json
from functools import cache

import pytest

from crux_contracts.checks.embeddings import Embeddings
from crux_contracts.checks.rerank import Rerank
from crux_contracts.encoder.model import TinyEncoder
from crux_contracts.encoder.texts import COMPARED
from crux_contracts.judge.api_check import settled
from crux_contracts.judge.client import Client
from crux_contracts.judge.replay import Replay, recorded
from crux_contracts.model.observation import Exchange
from tests.support.encoder_double import EncoderDouble, reference_of

CHECKS = {"embeddings": Embeddings, "ollama-embed": Embeddings, "rerank": Rerank}


def cases_of(check, api, *, is_tiny=True):
    owed = check.owed_encoder_cases([api]) if is_tiny else check.owed_cases([api])
    return {case.name: case for _, case in owed}


def asked(api, case, double):
    def send(calls):
        double.is_crowded = len(calls) > 1
        answers = [(call, *double.answer(call.path, call.body)) for call in calls]
        return [
            Exchange(path=call.path, call=call.digest(), status=status, body=json.dumps(body))
            for call, status, body in answers
        ]

    client = Client(send, api=api)
    outcome = settled(lambda: case.run(client))
    return outcome, recorded([one.exchange for one in client.replies], {})


def outcome_of(api, name, fault, check=None, *, is_tiny=True):
    check = check or CHECKS[api]()
    double = EncoderDouble(check.task, fault=fault, is_tiny=is_tiny or bool(check.reference))
    return asked(api, cases_of(check, api, is_tiny=is_tiny)[name], double)[0]


@cache
def with_reference(task):
    check = (Embeddings if task == "embed" else Rerank)(reference="reference.json")
    return check.with_files(lambda _: json.dumps(reference_of(task)).encode())[0]


@pytest.mark.parametrize("is_tiny", [True, False])
@pytest.mark.parametrize("api", CHECKS)
def test_a_healthy_server_passes_each_case_and_no_counterexample_does(api, is_tiny):
    check = CHECKS[api]()
    for name, case in cases_of(check, api, is_tiny=is_tiny).items():
        outcome, seen = asked(api, case, EncoderDouble(check.task, is_tiny=is_tiny))
        assert outcome.correct, (name, outcome.why)
        examples = case.counterexamples(seen)
        assert examples
        for kind, bad in examples.items():
            judged = settled(lambda: case.run(Client(Replay(bad), api=api)))  # noqa: B023
            assert not judged.correct and "receipt" not in judged.why, (name, kind)


@pytest.mark.parametrize(
    ("api", "fault", "case", "why"),
    [
        ("embeddings", "first-for-all", "batch", "gets the result of 'The train"),
        ("embeddings", "constant", "alone", "all get the same result"),
        ("embeddings", "nan", "alone", "no finite number"),
        ("embeddings", "one-index", "reversed", "no result has the `index` 1"),
        ("embeddings", "unsorted", "batch", "not in the order of `index`"),
        ("embeddings", "drops-duplicates", "duplicates", "6 inputs got 3 results"),
        ("embeddings", "no-duplicates", "duplicates", "a valid request got status 400"),
        ("embeddings", "ascii-only", "unicode", "a valid request got status 400"),
        ("embeddings", "padded", "mixed-lengths", "another result than alone"),
        ("embeddings", "wraps-at-32", "many", "among 40 texts"),
        ("embeddings", "keeps-the-start", "after-others", "after a text with its start"),
        ("embeddings", "crossed-when-crowded", "concurrent", "with 8 requests at once"),
        ("embeddings", "miscounts", "usage", "in a batch"),
        ("embeddings", "miscounts", "token-count", "its usage says"),
        ("embeddings", "not-normalized", "unit-length", "has the length 3"),
        ("embeddings", "base64-of-halves", "base64", "has 32 values, and not 64"),
        ("embeddings", "ignores-options", "base64", "was ignored"),
        ("embeddings", "short-vector-not-normalized", "dimensions", "at the same length"),
        ("embeddings", "tokens-reversed", "reference-tokens", "against transformers"),
        ("embeddings", "other-pooling", "reference", "against transformers"),
        ("embeddings", "lacks-a-layer", "reference", "against transformers"),
        ("embeddings", "keeps-accents", "unicode", "the result of 'Café"),
        ("embeddings", "cuts", "length/257", "against transformers"),
        ("embeddings", "cuts-at-the-context", "too-long", "was not refused"),
        ("ollama-embed", "first-for-all", "batch", "gets the result of"),
        ("ollama-embed", "cuts-at-the-context", "too-long", "was not refused"),
        ("ollama-embed", "keeps-the-end", "truncate", "its first 512 tokens"),
        ("rerank", "first-for-all", "batch", "gets the result of"),
        ("rerank", "index-is-the-rank", "batch", "gets the result of"),
        ("rerank", "unsorted", "batch", "highest score first"),
        ("rerank", "ignores-options", "top-n/some", "5 documents got 5 results"),
        ("rerank", "cuts-before-sorting", "top-n/some", "is left out"),
        ("rerank", "documents-unsorted", "return-documents", "has the document"),
        ("rerank", "ignores-the-query", "other-query", "the same scores"),
        ("rerank", "one-segment", "segments", "every token type 0"),
        ("rerank", "lacks-a-layer", "reference", "against transformers"),
        ("rerank", "cuts", "length/257", "against transformers"),
    ],
)
def test_a_fault_is_red_in_its_case(api, fault, case, why):
    outcome = outcome_of(api, case, fault)
    assert outcome.measured and why in outcome.why


@pytest.mark.parametrize(
    ("api", "fault", "case"),
    [
        ("embeddings", "not-normalized", "reference"),
        ("embeddings", "not-normalized", "dimensions"),
        ("embeddings", "keeps-accents", "reference"),
        ("rerank", "one-segment", "reference"),
        ("rerank", "sigmoid", "reference"),
        ("rerank", "sigmoid", "segments"),
    ],
)
def test_what_another_case_judges_or_a_server_may_do_is_not_held_against_it(api, fault, case):
    assert outcome_of(api, case, fault).correct


@pytest.mark.parametrize(("api", "case"), [("embeddings", "dimensions"), ("rerank", "return-documents")])
def test_an_optional_field_that_is_ignored_is_unsupported(api, case):
    assert outcome_of(api, case, "ignores-options").obstacle == "refused"


def test_the_pooling_is_the_one_that_is_named():
    check = Embeddings(pooling="cls")
    passes = [outcome_of("embeddings", "reference", one, check).correct for one in ("other-pooling", None)]
    assert passes == [True, False]


@pytest.mark.parametrize("api", ["embeddings", "rerank"])
def test_a_real_model_must_read_a_long_input_and_know_the_answer(api):
    assert "their ends are lost" in outcome_of(api, "long-input", "cuts", is_tiny=False).why
    assert outcome_of(api, "long-input", "cuts-and-drifts", is_tiny=False).obstacle == "cannot-tell"
    assert outcome_of(api, "meaning", "knows-nothing", is_tiny=False).obstacle == "cannot-tell"


def test_a_model_that_chats_need_not_know_the_answer():
    case = cases_of(Embeddings(), "embeddings", is_tiny=False)["meaning"]
    outcome, _ = asked("embeddings", case, EncoderDouble("embed", fault="knows-nothing", chat=200))
    assert outcome.obstacle == "not-applicable"


@pytest.mark.parametrize(("api", "task"), [("embeddings", "embed"), ("rerank", "rerank")])
def test_a_stored_reference_tells_a_model_from_its_control_or_says_that_it_cannot(api, task):
    check = with_reference(task)
    assert outcome_of(api, "reference", None, check, is_tiny=False).correct
    assert "against transformers" in outcome_of(api, "reference", "lacks-a-layer", check, is_tiny=False).why
    stored = reference_of(task)
    stored["results"] = [one | {"control": one["values"]} for one in stored["results"]]
    blind = check.with_files(lambda _: json.dumps(stored).encode())[0]
    assert outcome_of(api, "reference", None, blind, is_tiny=False).obstacle == "cannot-tell"
    assert blind.weaker_than(check)


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"task": "rerank"}, "its `task` is rerank"),
        ({"results": [{"text": "a", "ids": [], "values": [1, 0], "control": [0, 1]}]}, "other texts"),
        ({"results": [{"text": one, "ids": [], "values": [1], "control": [1]} for one in COMPARED]}, "size"),
    ],
)
def test_a_reference_that_does_not_fit_is_refused(change, why):
    content = json.dumps(reference_of("embed") | change).encode()
    [finding] = Embeddings(reference="reference.json").with_files(lambda _: content)[1]
    assert why in finding.message


def test_only_a_wider_limit_or_a_lost_reference_asks_for_less():
    plain, held = Embeddings(), with_reference("embed")
    pairs = [
        (plain.but(max_error=0.1), plain),
        (plain, held),
        (plain.but(max_error=0.01), plain),
        (held, plain),
    ]
    assert [new.weaker_than(old) for new, old in pairs] == [True, True, False, False]


def test_an_option_that_drops_cases_asks_for_less():
    plain, decoder, unscaled = Embeddings(), Embeddings(decoder=True), Embeddings(normalized=False)
    assert [any(one.owed_cases(["embeddings"], on_random=True)) for one in (plain, decoder)] == [False, True]
    assert cases_of(plain, "embeddings").keys() - cases_of(unscaled, "embeddings").keys() == {"unit-length"}
    assert (plain.weaker_than(decoder), unscaled.weaker_than(plain)) == (True, True)


def test_the_tiny_models_are_those_that_stored_receipts_were_made_with():
    """After a change to their weights, raise `_REVISION`."""
    embedder, reranker = TinyEncoder("embed"), TinyEncoder("rerank")
    assert (embedder.digest[:8], reranker.digest[:8]) == ("7f4ef636", "5b62b19e")
    assert [one.expected("Snow").values[0] for one in (embedder, reranker)] == pytest.approx(
        [-0.0454, 0.0933], abs=1e-3
    )
