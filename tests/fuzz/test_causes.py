"""Which failures `fuzz` takes for one cause."""

import pytest

from crux_contracts.fuzz.causes import cause_of

QUOTES = "where ordinary tokens spell a delimiter in an argument, "
REFUSED, FAILS = (f"a valid request gets status {status}: 'No parser.'" for status in (400, 500))
RETYPED = "in a call's arguments, null becomes a string: 'null' comes back as '\"null\"'"
LET_THROUGH = "a keyword is not enforced in {}: '0' gets through '{{}}', against `{}`"


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (f"when the model writes a call, {REFUSED}", QUOTES + REFUSED),
        (f"when the model writes a call, {FAILS}", f"when the model writes several calls, {FAILS}"),
        (RETYPED, QUOTES + RETYPED),
        (LET_THROUGH.format("`response_format`", "not"), LET_THROUGH.format("a strict tool", "not")),
        ("the text is dropped: '<'", "the text is dropped: '<t'"),
    ],
)
def test_one_bug_has_one_cause(first, second):
    assert cause_of(first) == cause_of(second)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (f"when the model writes a call, {FAILS}", QUOTES + FAILS),
        (f"when the model writes a call, {FAILS}", f"when the model writes text, {FAILS}"),
        (LET_THROUGH.format("a strict tool", "if"), LET_THROUGH.format("a strict tool", "not")),
        ("the text is dropped: '<'", f"{QUOTES}the text is dropped: '<'"),
    ],
)
def test_two_bugs_have_two(first, second):
    assert cause_of(first) != cause_of(second)
