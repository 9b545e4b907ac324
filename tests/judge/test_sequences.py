import pytest

from tests.support.judging import judged, seen


def ids(*values, **fields):
    return seen(ids=list(values), **fields)


def test_id_zero_is_a_value():
    assert judged(ids(0), ids(0), check="tok").verdict == "GREEN"
    assert "index 0: 0 against 1" in judged(ids(0), ids(1), check="tok").reasons[0]


def test_a_prefix_differs_at_its_end():
    assert "index 2: the end against 3" in judged(ids(1, 2), ids(1, 2, 3), check="tok").reasons[0]


def test_the_odd_one_out_is_named_even_when_it_is_a_reference():
    most, odd = ids(104, 256, 33), ids(104, 216, 216, 33)
    judgement = judged(most, most, most, odd, check="tok")
    assert judgement.verdict == "RED"
    assert judgement.reasons == (
        "apr and hf differ at index 1: 256 against 216",
        "hf is the odd one out: apr, llama.cpp, ollama agree",
    )
    assert judged(odd, most, most, check="tok").reasons[-1].startswith("apr is the odd one out")
    assert judged(odd, most, most, odd, check="tok").reasons[-1].startswith("the engines split")


def test_a_template_differs_at_a_byte_not_a_character():
    judgement = judged(seen(rendered="é\nuser"), seen(rendered="é\nsystem"), check="tmpl")
    assert judgement.verdict == "RED"
    assert "byte 3: 'user' against 'system'" in judgement.reasons[0]


@pytest.mark.parametrize("check", ["tok", "greedy"])
@pytest.mark.parametrize(
    ("engines", "verdict"),
    [
        ((ids(1),), "UNJUDGED"),
        ((ids(1), ids(1, status=1)), "UNJUDGED"),
        ((None, ids(1)), "UNJUDGED"),
        ((seen(), ids(1)), "RED"),
        ((ids(), ids()), "RED"),
    ],
)
def test_nothing_compared_is_no_pass(check, engines, verdict):
    assert judged(*engines, check=check).verdict == verdict


def test_greedy_divergence_is_reported_and_decides_nothing():
    judgement = judged(ids(1, 2), ids(1, 2), ids(5, 2, divergence_cosine=0.0), check="greedy")
    assert judgement.verdict == "GREEN"
    assert judgement.remarks[:2] == (
        "llama.cpp: the same 2 tokens",
        "ollama: first divergence at index 0, where the logits' cosine is 0.000000",
    )


def test_greedy_output_of_one_token_is_red():
    assert judged(ids(*[0] * 16), ids(1, 2), check="greedy").verdict == "RED"


@pytest.mark.parametrize(
    ("own", "other", "is_confirmed"),
    [([1, 2], [1, 2, 0], True), ([1, 2], [1, 2, 3, 0], False), (range(31), range(32), False)],
)
def test_an_end_token_that_only_one_engine_lists_is_no_disagreement(own, other, is_confirmed):
    assert (judged(ids(*own), ids(*other), check="greedy").verdict == "GREEN") is is_confirmed


@pytest.mark.parametrize(("cosine", "verdict"), [(0.99, "GREEN"), (0.5, "RED"), (None, "UNJUDGED")])
def test_tokens_that_no_comparator_gives_pass_only_at_a_near_tie(cosine, verdict):
    assert judged(ids(1, 2, 3), ids(1, 7, 8, divergence_cosine=cosine), check="greedy").verdict == verdict
