import random

import pytest

from crux_contracts.checks.interval import FEWEST_SAMPLES, median_interval


def first_verdict(draw, looks, limit=1.2):
    samples = []
    for _ in range(looks):
        samples.append(draw())
        if (verdict := median_interval(samples).is_at_most(limit)) is not None:
            return verdict
    return None


def test_it_has_no_ends_until_there_are_enough_samples():
    assert median_interval([1.0] * (FEWEST_SAMPLES - 1)) == (1.0, None, None)
    assert median_interval([1.0] * (FEWEST_SAMPLES - 1)).is_at_most(100) is None
    assert median_interval([6, 1, 5, 2, 4, 3]) == (3.5, 1, 6)


@pytest.mark.parametrize(("count", "dropped"), [(10, 0), (11, 1), (16, 2), (30, 5), (100, 31)])
def test_each_end_leaves_out_more_samples_as_there_are_more(count, dropped):
    assert median_interval(range(count))[1:] == (dropped, count - 1 - dropped)


@pytest.mark.parametrize(("limit", "verdict"), [(6, True), (5.9, None), (1, None), (0.9, False)])
def test_only_a_whole_interval_decides(limit, verdict):
    assert median_interval(range(1, 7)).is_at_most(limit) is verdict


def test_looking_after_every_sample_does_not_make_luck():
    """The true ratio is at the limit, so either verdict is an error, and each may have 2.5%."""
    chance = random.Random(1)
    verdicts = [first_verdict(lambda: 1.2 * chance.lognormvariate(0, 0.3), 120) for _ in range(2000)]
    assert 0 < verdicts.count(True) <= 50 + 20
    assert 0 < verdicts.count(False) <= 50 + 20


@pytest.mark.parametrize(("ratio", "verdict"), [(1.0, True), (1.5, False)])
def test_stalls_on_either_side_delay_the_right_verdict_and_do_not_change_it(ratio, verdict):
    chance = random.Random(2)

    def draw():
        return ratio * chance.lognormvariate(0, 0.05) * chance.choice([20, 1 / 20, *[1] * 18])

    assert {first_verdict(draw, 60) for _ in range(300)} == {verdict}
