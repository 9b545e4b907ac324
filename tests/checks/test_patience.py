"""How long a server is waited for."""

import pytest

from crux_contracts.engines.patience import Patience

LIMIT_S = 600


def after(*replies):
    """Each reply is its seconds and its tokens."""
    patience = Patience()
    for reply in replies:
        patience.note(*reply)
    return patience


def test_a_server_that_has_never_answered_gets_the_whole_limit():
    assert [after().wait_s(100, 32, limit) for limit in (50, LIMIT_S)] == [50, LIMIT_S]


def test_a_server_that_has_given_only_short_replies_gets_a_fifth_of_the_limit():
    assert after((1, 1)).wait_s(100, 32, LIMIT_S) == pytest.approx(120)


def test_a_fast_server_gets_a_short_wait_whatever_the_limit():
    fast = after((0.1, 100))
    assert 20 <= fast.wait_s(100, 32, LIMIT_S) == fast.wait_s(100, 32, 86400) < 21


def test_the_wait_grows_with_slowness_the_prompt_and_the_budget():
    usual = after((10, 100)).wait_s(100, 32, LIMIT_S)
    assert after((20, 100)).wait_s(100, 32, LIMIT_S) > usual
    assert after((10, 100)).wait_s(10_000, 32, LIMIT_S) > usual
    assert after((10, 100)).wait_s(100, 400, LIMIT_S) > usual


def test_a_slow_server_may_become_five_times_slower():
    assert after((50, 50)).wait_s(0, 400, LIMIT_S) > 5 * 400


def test_the_speed_is_that_of_all_replies_together():
    assert after((9, 10), (1, 90)).wait_s(100, 32, LIMIT_S) == after((10, 100)).wait_s(100, 32, LIMIT_S)


def test_a_reply_of_one_token_says_nothing_of_the_speed():
    assert after((1, 100), (30, 1)).wait_s(100, 32, LIMIT_S) == after((1, 100)).wait_s(100, 32, LIMIT_S)


def test_a_slow_first_reply_lengthens_the_wait_even_if_it_is_short():
    assert after((100, 1)).wait_s(100, 32, LIMIT_S) > 5 * 100


def test_the_probe_allows_for_loading_the_model_again():
    assert after().probe_s == 10
    assert after((40, 10), (1, 10)).probe_s == after((40, 10)).probe_s > 40
