import math
from decimal import Decimal

import numpy as np
import pytest

from crux_contracts.errors import CannotJudge
from crux_contracts.model.observation import ReplyDrift
from crux_contracts.parity.drift import ScoredToken, bucketed_kl, drift_of, token_drift
from crux_contracts.parity.logits import compare_logits


def exact_kl(p, q):
    """By the definition, in 28-digit decimals, sharing no code with the product."""
    return float(sum(Decimal(a) * (Decimal(a) / Decimal(b)).ln() for a, b in zip(p, q, strict=True)))


def softmax(logits):
    weights = [Decimal(float(logit)).exp() for logit in logits]
    return [float(weight / sum(weights)) for weight in weights]


def logs(**probabilities):
    return {token.encode(): math.log(value) for token, value in probabilities.items()}


def test_logit_figures_agree_with_the_definitions():
    subject, reference = np.random.default_rng(1).normal(0, 4, (2, 3, 50)).astype(np.float32)
    for one, a, b in zip(compare_logits([0, 1, 2], subject, reference), subject, reference, strict=True):
        chord = math.dist(a / math.hypot(*a), b / math.hypot(*b))
        assert one.cosine == pytest.approx(1 - chord**2 / 2, abs=1e-6)
        assert one.kl == pytest.approx(exact_kl(softmax(b), softmax(a)), abs=1e-8)


def test_a_shift_moves_the_cosine_and_nothing_else():
    (one,) = compare_logits([0], [[1001.0, 999.0]], [[1.0, -1.0]])
    assert (one.kl, one.same_top1) == (0, True)
    assert one.cosine < 0.01


def test_logits_that_are_nan_or_zero_have_no_cosine():
    nan, zero = compare_logits([0, 1], [[math.nan, 1.0], [0.0, 0.0]], [[1.0, 2.0]] * 2)
    assert (nan.cosine, nan.kl, zero.cosine) == (None, None, None)


def test_logits_of_two_vocabularies_are_not_compared():
    with pytest.raises(CannotJudge):
        compare_logits([0], [[1.0, 2.0]], [[1.0, 2.0, 3.0]])


def test_drift_kl_has_one_bucket_for_the_rest():
    kl = bucketed_kl(logs(a=0.5, b=0.3), logs(a=0.6, b=0.1))
    assert kl == pytest.approx(exact_kl([0.5, 0.3, 0.2], [0.6, 0.1, 0.3]))


def test_a_token_that_the_engine_left_out_is_no_likelier_than_its_last():
    kl = bucketed_kl(logs(a=0.1, b=0.05, c=0.8), logs(a=0.6, b=0.1))
    assert kl == pytest.approx(exact_kl([0.1, 0.05, 0.8, 0.05], [0.6, 0.1, 0.1, 0.2]))


@pytest.mark.parametrize("noise", [0.0, 0.05, 0.5, 3.0])
def test_top_16_gives_most_of_the_true_kl_and_never_more(noise):
    random = np.random.default_rng(2)
    logits = random.normal(0, 4, 200)
    p, q = softmax(logits), softmax(logits + random.normal(0, noise, 200))
    listed = np.argsort(q)[-16:]
    engine = {bytes([token]): math.log(q[token]) for token in listed}
    reference = {bytes([token]): math.log(p[token]) for token in (*listed, *np.argsort(p)[-16:])}
    true = exact_kl(p, q)
    assert 0.7 * true - 1e-12 <= bucketed_kl(reference, engine) <= true + 1e-12


def test_drift_over_a_reply():
    same = ScoredToken(b"a", logs(a=0.5, b=0.25), logs(a=0.5, b=0.25))
    apart = ScoredToken(b"a", logs(a=0.8, b=0.1), logs(a=0.2, b=0.7))
    reply = ReplyDrift(prompt_tokens=9, template_tokens=9, tokens=[token_drift(same), token_drift(apart)])
    assert drift_of([reply]) == pytest.approx((2, exact_kl([0.2, 0.7], [0.8, 0.1]) / 2, 2.0, 0.5))


@pytest.mark.parametrize(
    "scored",
    [
        ScoredToken(b"a", {}, logs(a=0.5)),
        ScoredToken(b"a", logs(a=0.5, b=0.1), logs(a=0.5)),
        ScoredToken(b"a", {b"a": math.nan}, logs(a=0.5)),
    ],
)
def test_absent_logprobs_are_unmeasured(scored):
    with pytest.raises(CannotJudge):
        token_drift(scored)
