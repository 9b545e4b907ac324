"""Stalls, retries and the luck of one start all count in a time."""

import pytest

from crux_contracts.checks.slowdown import Pair, over_starts, with_stalls


def pairs(*seconds, start=None):
    return [Pair(one, 0.1, one, start) for one in seconds]


@pytest.mark.parametrize(
    ("seconds", "is_within"),
    [
        ([0.1] * 6, True),
        ([0.1, 0.7] * 3, None),
        ([0.1, 0.7] * 10, False),
        ([*[0.1] * 4, 0.7] * 6, False),
        ([*[0.1] * 19, 0.9], True),
        ([*[0.1] * 19, 5], None),
    ],
)
def test_the_total_must_be_within_the_limit_but_for_one_short_delay(seconds, is_within):
    assert with_stalls(pairs(*seconds), 1.2).is_within is is_within


@pytest.mark.parametrize(
    ("ratios", "is_within"),
    [
        ([1.15], None),
        ([1.3], None),
        ([1.1, 1.3, 1.2], None),
        ([1.3, 1.32, 1.28], False),
        ([1.1, 1.12, 1.08], True),
    ],
)
def test_near_the_limit_three_starts_must_agree(ratios, is_within):
    timed = [pair for start, ratio in enumerate(ratios) for pair in pairs(*[ratio / 10] * 6, start=start)]
    assert over_starts(timed, 1.2).is_within is is_within


@pytest.mark.parametrize("ratio", [1, 2])
def test_far_from_it_one_start_is_enough(ratio):
    assert over_starts(pairs(*[ratio / 10] * 6, start=1), 1.2) is None


def test_near_the_limit_both_programs_are_restarted(pair):
    pair.owe("speed", measures=["first-token-short"], max_slowdown=2, max_pairs=18)
    pair.build("old", first_s=0.06, token_s=0)
    pair.build("new", first_s=0.125, token_s=0)
    pair.gate()
    assert sorted(one["build"] for one in pair.log("start")) == ["new"] * 3 + ["old"] * 3


def test_a_stall_in_one_request_of_five_is_red(pair):
    pair.owe("speed", measures=["first-token-short"], max_slowdown=1.5, max_pairs=60)
    pair.build("new", factors=[1, 1, 1, 1, 15])
    [error] = pair.gate().errors
    assert (error["rule"], "requests stalled" in error["message"]) == ("cell-failed", True)


def test_the_wait_after_a_429_counts(pair):
    pair.owe("speed", measures=["first-token-short"], max_slowdown=2)
    pair.build("new", busy_every=2)
    assert pair.gate().rules == {"cell-failed"}
