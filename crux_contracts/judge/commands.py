"""Cells that the subject passes alone: an exit status, a refusal, some output."""

import re
from typing import Literal, assert_never

from crux_contracts.judge.answers import spoken
from crux_contracts.judge.judgement import Judgement
from crux_contracts.judge.run_errors import (
    ABOUT_THE_CLIENT,
    NOT_RUN,
    failed_run,
    last_words,
    unfinished,
    unverified_device,
)
from crux_contracts.model.criteria import Criteria
from crux_contracts.model.observation import Observation
from crux_contracts.outcome import RIGHT, Outcome, no_answer, unmeasured, wrong

# How a shell or another wrapper reports a program that it could not start, or that died of a signal.
_NOT_ITS_OWN = frozenset((126, 127, *range(129, 160)))
_CRASH = re.compile(r"^thread .*panicked at |^Traceback \(most recent call last\)|^panic: ", re.MULTILINE)
_MEMORY_IS_SHORT = re.compile(
    r"\boom\b|out[ _-]?of[ _-]?(\w+[ _-]?)?memory|(cannot|failed to|unable to) allocate"
    r"|(insufficient|not enough|exceeds?|too (large|big|little)|not fit|won't fit|(requires|needs) more)"
    r"\b[^\n]{0,80}\b(memory|v?ram)\b"
    r"|\b(memory|v?ram)\b[^\n]{0,80}\b(insufficient|not enough|short|exceed|exhausted|too (small|low))",
    re.IGNORECASE,
)


_ONLY_EXIT = ("this shows that it exits with 0, and not that what it prints or writes is right",)

Alone = Literal["exit", "memory-refusal", "http-refusal", "output"]


def judge_command(owes: Alone, criteria: Criteria, observation: Observation | None) -> Judgement:
    outcome = NOT_RUN if observation is None else _outcome(owes, criteria, observation)
    if outcome.correct and observation:
        outcome = _written(criteria, observation)
    if outcome.correct:
        return Judgement(
            "GREEN", outcome, {}, (), _ONLY_EXIT if (owes, criteria.status) == ("exit", 0) else ()
        )
    return Judgement(
        "RED" if outcome.measured else "UNJUDGED", outcome, {}, (f"{criteria.subject}: {outcome.why}",)
    )


def _outcome(owes: Alone, criteria: Criteria, seen: Observation) -> Outcome:
    match owes:
        case "exit":
            return unfinished(seen) or exited_with(criteria.status, seen)
        case "memory-refusal":
            return unfinished(seen) or _memory_refusal(seen)
        case "http-refusal":
            return _http_refusal(seen)
        case "output":
            outcome = failed_run(seen, criteria.lane) or _output(seen)
            return (outcome.correct and unverified_device(seen.device, criteria.lane)) or outcome
    assert_never(owes)


def _written(criteria: Criteria, seen: Observation) -> Outcome:
    absent = [path for path in criteria.outputs if path in (seen.unwritten or ())]
    return wrong(f"it exited with 0, and wrote nothing at {absent[0]}") if absent else RIGHT


def exited_with(owed: int | None, observation: Observation) -> Outcome:
    """With None, any status of its own but 0 is owed."""
    status = observation.status
    if owed != 0 and status != 0 and _CRASH.search(observation.stderr or ""):
        return wrong(f"it crashed, which is no refusal{last_words(observation)}")
    if status == owed or (owed is None and status != 0 and status not in _NOT_ITS_OWN):
        return RIGHT
    expected = "a refusal" if owed is None else owed
    return wrong(f"exit status {status}, where {expected} is owed{last_words(observation)}")


def _memory_refusal(observation: Observation) -> Outcome:
    outcome = exited_with(None, observation)
    if outcome.correct and not _MEMORY_IS_SHORT.search(f"{observation.stdout}\n{observation.stderr}"):
        return wrong(f"it failed without saying that memory is short{last_words(observation)}")
    return outcome


def _http_refusal(seen: Observation) -> Outcome:
    status = seen.failure.http_status or 0
    is_refused = 400 <= status < 500
    if status in ABOUT_THE_CLIENT:
        return unmeasured(f"the server turned us away, which is no refusal of the request: {seen.fault}")
    outcome = failed_run(seen.but(fault=None) if is_refused else seen, None)
    return outcome or (RIGHT if is_refused else wrong("it answered a request that it must refuse"))


def _output(observation: Observation) -> Outcome:
    if observation.text is not None and (flaw := spoken(observation.text)[2]):
        return no_answer(f"degenerate: {flaw}")
    if observation.output_sha256 is None:
        return unmeasured("its output has no digest")
    return RIGHT
