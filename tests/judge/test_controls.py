import pytest

from crux_contracts.gate.controls import Control, why_declined
from crux_contracts.gate.negative_control import negative_passes
from crux_contracts.measure.code_tests import run_reply, with_tests
from tests.support.judging import ADD, judged, owing, seen
from tests.support.needs import need

SUM = "```python\ndef add(a, b):\n    return a + b\n```"


@pytest.mark.parametrize("thinking", [False, True])
def test_a_negative_that_the_oracle_accepts_is_caught(thinking):
    criteria = owing(turns=2, thinking=thinking)
    observations = {"apr": seen("</think>Paris", turns=["Hello", "</think>Paris"])}
    assert not negative_passes(criteria, observations, "Rome")
    assert negative_passes(criteria, observations, "Not Paris but Rome")


def test_code_is_really_run_for_replies_and_for_the_negative():
    right = with_tests(seen(f"<think>```\nx\n```</think>\n{SUM}"), ADD)
    need(right.tests.outcome != "sandbox_unavailable", "sandbox", "there is no sandbox here")
    assert judged(right, right, oracle=ADD).verdict == "GREEN"
    assert judged(with_tests(seen(SUM.replace("+", "*")), ADD), right, oracle=ADD).verdict == "RED"
    for body, passes in (("a - b", False), ("5", True)):
        negative = SUM.replace("a + b", body)
        assert (
            negative_passes(owing(oracle=ADD), {"apr": right}, negative, run_reply(negative, ADD)) == passes
        )


@pytest.mark.parametrize(
    ("controls", "reasons"),
    [
        ([Control("c", "m", "GREEN")], []),
        ([Control("c", "m", "RED")], []),
        ([Control("c", "other", "GREEN")], ["m has no positive control"]),
        ([Control("c", "m", "ALL_WRONG")], ["every engine got the control c wrong"]),
        ([Control("c", "m", "GREEN", True)], ["the negative control of c passes"]),
    ],
)
def test_a_run_without_working_controls_is_declined(controls, reasons):
    assert why_declined(["m", "m"], controls) == reasons
