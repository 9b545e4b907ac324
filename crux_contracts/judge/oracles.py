"""Whether a reply is right. The reply is taken as said: without echo, escapes or thinking."""

import re
from functools import lru_cache
from textwrap import dedent
from typing import assert_never

from crux_contracts.digest import digest_data
from crux_contracts.judge.reply import quoted
from crux_contracts.model.observation import TestRun
from crux_contracts.model.prompts import Code, Contains, Oracle, Structure, Tagged

_ANSWER_TAG = re.compile(r"<(/?)answer>", re.IGNORECASE)
_FENCE = re.compile(r"[^`]*(`{3,})[^`]*")
_INTEGER = re.compile(r"([+-]?)([0-9]+)")


def why_wrong(oracle: Oracle, reply: str, tests: TestRun | None = None) -> str | None:
    """None if the reply is right; else the failure's name, a colon and the particulars.

    `tests` is the sandboxed run of the reply's code, without which no program is right.
    """
    match oracle:
        case Contains():
            if any(expected in reply and _whole(expected).search(reply) for expected in oracle.any):
                return None
            return f"mismatch: {quoted(reply)} holds none of {', '.join(map(quoted, oracle.any))}"
        case Code():
            return _why_code_wrong(oracle, reply, tests)
        case Tagged() | Structure():
            span = answer_span(reply)
            if span is None:
                return f"no_answer_tag: {quoted(reply)}"
            if isinstance(oracle, Tagged):
                return _why_value_wrong(oracle, reply[span])
            return _why_lines_wrong(oracle, reply[span])
    assert_never(oracle)


def _why_lines_wrong(oracle: Structure, value: str) -> str | None:
    lines = [line.strip() for line in value.splitlines() if line.strip()]
    expected_lines = [line.strip() for line in oracle.lines]
    if lines == expected_lines:
        return None
    return f"mismatch: lines {quoted(', '.join(lines))}, not {quoted(', '.join(expected_lines))}"


def answer_span(reply: str) -> slice | None:
    """Where the content of the last closed `<answer>` tag lies."""
    span = opened = None
    for tag in _ANSWER_TAG.finditer(reply):
        if not tag[1]:
            opened = tag.end()
        elif opened is not None:
            span, opened = slice(opened, tag.start()), None
    return span


@lru_cache(maxsize=4096)
def last_code_block(reply: str) -> str | None:
    """The content of the last closed fenced block."""
    block = fence = None
    lines: list[str] = []
    for line in reply.split("\n"):
        if fence is None:
            mark = _FENCE.fullmatch(line) if "```" in line else None
            fence, lines = (mark[1] if mark else None), []
        elif line.rstrip().endswith(fence):
            rest = line.rstrip().rstrip("`")
            block, fence = [*lines, rest] if rest.strip() else lines, None
        else:
            lines.append(line)
    return None if block is None else dedent("\n".join(block)) + "\n"


@lru_cache(maxsize=4096)
def tests_digest(code: str, entry: str, tests: str) -> str:
    """The `digest` of a `TestRun`, which ties its outcome to this code and these tests."""
    return digest_data({"code": code, "entry": entry, "tests": tests})


def why_untested(oracle: Code, reply: str, tests: TestRun | None) -> str | None:
    """Set if the reply holds a program and `tests` do not say whether it works."""
    code = last_code_block(reply)
    if code is None:
        return None
    if tests is None:
        return "tests_not_run: its code was not tested"
    if tests.digest != tests_digest(code, oracle.entry, oracle.tests):
        return "tests_not_run: the recorded test run is of other code or other tests"
    return _outcome(tests) if tests.outcome == "sandbox_unavailable" else None


def _why_code_wrong(oracle: Code, reply: str, tests: TestRun | None) -> str | None:
    if last_code_block(reply) is None:
        return f"no_code_block: {quoted(reply)}"
    untested = why_untested(oracle, reply, tests)
    if untested or tests is None:
        return untested
    return None if tests.outcome == "passed" else _outcome(tests)


def _outcome(tests: TestRun) -> str:
    return f"{tests.outcome}: {tests.detail}" if tests.detail else tests.outcome


def _why_value_wrong(oracle: Tagged, value: str) -> str | None:
    normal = _normalized(value, oracle.normalize)
    if normal is None:
        return f"answer_not_int: {quoted(value)}"
    if normal == _normalized(oracle.expect, oracle.normalize):
        return None
    return f"mismatch: {quoted(value)}, not {quoted(oracle.expect)}"


def _normalized(value: str, how: str) -> str | None:
    if how == "exact":
        return value
    if how == "casefold_strip":
        return " ".join(value.split()).casefold().rstrip(". ")
    number = _INTEGER.fullmatch(value.strip().replace(",", "").rstrip("."))
    if number is None:
        return None
    digits = number[2].lstrip("0")  # as text, since int() refuses very long numbers
    return number[1].lstrip("+") + digits if digits else "0"


@lru_cache(maxsize=4096)
def _whole(expected: str) -> re.Pattern[str]:
    """A number is not found inside a longer one: `4` is not in `14` or `4.5`, though it is in `4.0`."""
    before = r"(?<![0-9])(?<![0-9][.])" if expected[0].isdigit() else ""
    after = r"(?![0-9]|[.][0-9]*[1-9])" if expected[-1].isdigit() else ""
    return re.compile(before + re.escape(expected) + after)
