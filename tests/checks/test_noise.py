"""Telling rounding from a real difference between two greedy replies."""

import json
import math

import pytest

from crux_contracts.apis.content import Logprob
from crux_contracts.judge.http_reply import Reply
from crux_contracts.judge.noise import MOST_SHIFT, NEAR_TIE, agree, difference
from crux_contracts.model.observation import Exchange
from crux_contracts.outcome import RIGHT
from tests.support.replay import CHAT


def token(spelling, logprob=-0.5, **rivals):
    listed = [{"token": name, "logprob": value} for name, value in {spelling: logprob, **rivals}.items()]
    return listed[0] | {"top_logprobs": listed}


def reply(*tokens, text=None, prompt_tokens=10, number=0):
    choice = {
        "message": {"content": "".join(one["token"] for one in tokens) if text is None else text},
        "logprobs": {"content": tokens} if tokens else None,
    }
    body = json.dumps({"choices": [choice], "usage": {"prompt_tokens": prompt_tokens}})
    return Reply(number, Exchange(call="", path=CHAT, status=200, body=body))


def parting(gap, gap_back):
    """Two replies that choose `a` and `b`, each by that much over the other."""
    return reply(token("a", -1, b=-1 - gap)), reply(token("b", -1, a=-1 - gap_back), number=1)


SAME = reply(text="a"), reply(text="a")
TIE, REAL = parting(0.1, 0.1), parting(3, 3)
UNKNOWN = reply(text="a"), reply(text="b", number=1)


@pytest.mark.parametrize(
    ("gaps", "kind"),
    [
        ((NEAR_TIE - 0.01, NEAR_TIE - 0.01), "tie"),
        ((NEAR_TIE + 0.01, 0), "real"),
        ((0, NEAR_TIE + 0.01), "real"),
        ((0, -NEAR_TIE - 0.01), "real"),
    ],
)
def test_another_token_is_noise_only_if_it_was_nearly_tied_in_both_replies(gaps, kind):
    found = difference(*parting(*gaps))
    assert (found.kind, found.where) == (kind, "token 1 is 'b' and was 'a'")


@pytest.mark.parametrize(("last_listed", "kind"), [(-1.1, "tie"), (-5, "real")])
def test_a_rival_that_is_not_listed_is_at_most_as_likely_as_the_last_one(last_listed, kind):
    one, other = reply(token("a", -1, x=last_listed)), reply(token("b", -1, a=-1.1))
    assert difference(one, other).kind == kind


def test_what_follows_a_tie_is_not_compared():
    one = reply(token("x"), token("a", -1, b=-1.1), token("c", 0, d=-9))
    other = reply(token("x"), token("b", -1, a=-1.1), token("d", 0, c=-9))
    assert difference(one, other) == ("tie", "token 2 is 'b' and was 'a'")


@pytest.mark.parametrize(("shift", "kind"), [(MOST_SHIFT - 0.01, "none"), (MOST_SHIFT + 0.01, "real")])
def test_the_same_text_differs_if_a_probability_moved_far(shift, kind):
    one, other = (reply(token("a", math.log(value))) for value in (0.9, 0.9 - shift))
    assert difference(one, other).kind == difference(other, one).kind == kind


@pytest.mark.parametrize(("count", "kind"), [(10, "none"), (None, "none"), (11, "real")])
def test_another_count_of_prompt_tokens_is_never_noise(count, kind):
    assert difference(reply(text="a"), reply(text="a", prompt_tokens=count)).kind == kind


def test_another_text_from_the_same_tokens_is_real():
    assert difference(reply(token("a")), reply(token("a"), text="a<|im_end|>")).kind == "real"


def test_without_logprobs_a_difference_is_unknown_and_is_shown_where_it_starts():
    found = difference(*(reply(text=f"{'-' * 99} the sea is {colour}") for colour in ("blue", "grey")))
    assert found == ("unknown", "it has ' the sea is grey' and had ' the sea is blue'")


@pytest.mark.parametrize(
    ("pairs", "is_right", "left"),
    [
        ([SAME, REAL], True, 1),
        ([REAL, SAME], False, 1),
        ([UNKNOWN, SAME, REAL], True, 1),
        ([TIE, REAL, SAME], False, 1),
        ([TIE, TIE], True, 0),
        ([UNKNOWN, TIE, UNKNOWN], True, 0),
        ([UNKNOWN, UNKNOWN], False, 0),
    ],
)
def test_agree_asks_for_no_more_pairs_than_it_needs(pairs, is_right, left):
    waiting = iter(pairs)
    assert (agree(waiting, "it changed") == RIGHT, len(list(waiting))) == (is_right, left)


def test_a_disagreement_counts_its_tries_and_points_at_the_later_reply():
    outcome = agree([UNKNOWN] * 3, "it changed")
    assert (outcome.why, outcome.exchange) == ("it changed, in each of 3 tries: it has 'b' and had 'a'", 1)


@pytest.mark.parametrize(("value", "expected"), [(None, 0), ("-1", 0), (math.nan, 0), (0, 1), (1e9, 1)])
def test_any_logprob_gives_a_probability(value, expected):
    assert Logprob.read({"logprob": value}).probability == expected


@pytest.mark.parametrize(("listed", "kept"), [(None, []), ("a", []), ([3, {"token": "a"}], ["a"])])
def test_malformed_alternatives_are_passed_over(listed, kept):
    assert [one.token for one in Logprob.read({"top_logprobs": listed}).alternatives] == kept
