import pytest

from tests.support.judging import judged, seen

TAGS = [
    ("<think>", "</think>"),
    ("<|channel>thought\n", "<channel|>"),
    ("[THINK]", "[/THINK]"),
    ("<seed:think>", "</seed:think>"),
    ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
]


def verdict(reply):
    return judged(reply, comparators={}, corroboration="oracle", thinking=True).verdict


@pytest.mark.parametrize(("opening", "closing"), TAGS)
def test_each_familys_think_block(opening, closing):
    assert verdict(f"{opening}Lyon or not?{closing}It is Paris.") == "GREEN"
    assert verdict(f"Opened by the template.{closing}It is Paris.") == "GREEN"
    assert verdict(f"{opening}It is Paris.{closing}It is Lyon.") == "RED"
    assert verdict(f"{opening}It is Paris.") == "RED"


def test_another_familys_tag_closes_nothing():
    assert verdict("<think>Hm.<channel|>It is Paris.") == "RED"


@pytest.mark.parametrize(
    ("generated", "shown", "expected"),
    [(20, 5, "GREEN"), (5, 5, "RED"), (8, 5, "RED"), (506, 500, "RED"), (20, None, "RED"), (None, 5, "RED")],
)
def test_thinking_that_was_stripped_shows_in_the_counts(generated, shown, expected):
    assert verdict(seen("It is Paris.", completion_tokens=generated, shown_tokens=shown)) == expected
