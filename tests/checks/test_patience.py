"""How long a server is waited for."""

import math
from functools import partial

import pytest

from crux_contracts.apis.chat import Chat
from crux_contracts.apis.messages import Messages
from crux_contracts.engines.patience import EchoTimes, Patience, Size
from crux_contracts.model.check import Call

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


USUAL = Call(Chat.path, {"messages": []})
SHORT, LONG_PROMPT, LONG_REPLY = Size(600, 5), Size(4500, 36), Size(600, 600)


def on_echo(*replies, first_s=0.1, may_be_short=True):
    """Gives the wait. Each reply is its seconds and its size."""
    times = EchoTimes()
    for seconds, size in [(first_s, SHORT), *replies]:
        times.note(USUAL, size, seconds)
    return partial(times.wait_s, may_be_short=may_be_short)


def test_the_first_reply_of_the_echo_model_shows_no_speed():
    assert on_echo()(SHORT, USUAL) == math.inf


def test_a_request_with_no_token_limit_has_no_expected_time():
    assert on_echo((0.1, SHORT))(Size(600, 0), USUAL) == math.inf


def test_a_hang_on_a_long_prompt_costs_seconds_on_the_echo_model():
    assert 5 < on_echo((0.1, SHORT))(LONG_PROMPT, USUAL) < 10


def test_a_long_reply_is_timed_by_its_like_once_there_is_one():
    assert 20 < on_echo((0.1, SHORT))(LONG_REPLY, USUAL) < 21
    assert on_echo((0.1, SHORT), may_be_short=False)(LONG_REPLY, USUAL) > 60
    assert on_echo((0.1, SHORT), (0.2, Size(600, 360)))(LONG_REPLY, USUAL) < 10


@pytest.mark.parametrize(("per_character", "per_token"), [(0.01, 0), (0, 1), (0.01, 1)])
@pytest.mark.parametrize("size", [Size(1, 1), LONG_PROMPT, LONG_REPLY])
def test_a_second_try_may_be_five_times_slower_whichever_part_takes_the_time(per_character, per_token, size):
    def seconds(one):
        return 10 + per_character * one.characters + per_token * one.tokens

    wait_s = on_echo(
        *[(seconds(one), one) for one in (SHORT, Size(900, 7), Size(500, 300))], may_be_short=False
    )
    assert wait_s(size, USUAL) > 5 * seconds(size)


@pytest.mark.parametrize("call", [USUAL._replace(path=Messages.path), Call(Chat.path, {"tools": []})])
def test_a_new_kind_of_request_has_time_to_compile_a_kernel(call):
    assert 20 < on_echo((0.1, SHORT))(SHORT, call) < 21


def test_a_kind_of_request_that_was_slow_once_may_be_so_again():
    assert on_echo((0.1, SHORT), first_s=4)(SHORT, USUAL) > 4 * 4


def test_a_route_that_runs_no_model_needs_no_known_speed():
    assert on_echo()(Size(600, 0), Call("/tokenize", {})) == 20


def test_a_long_reply_that_came_in_time_does_not_lengthen_the_wait_for_short_ones():
    assert on_echo((0.1, SHORT), (3, LONG_REPLY))(SHORT, USUAL) == on_echo((0.1, SHORT))(SHORT, USUAL)


def test_a_slow_engine_may_become_five_times_slower_within_the_first_try():
    assert on_echo((2, SHORT), (40, LONG_REPLY))(LONG_REPLY, USUAL) > 5 * 40
