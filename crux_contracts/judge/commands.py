"""Cells that the subject passes alone: an exit status, a refusal, some output, a server's behaviour."""

import re
from typing import Literal, assert_never

from crux_contracts.judge.admission import gpu_refusal, parity_report, ran_anyway
from crux_contracts.judge.answers import spoken
from crux_contracts.judge.conduct import NOT_RUN, failed_run, last_words, unfinished, unverified_device
from crux_contracts.judge.judgement import RIGHT, Judgement, Standing, no_answer, unmeasured, wrong
from crux_contracts.judge.serving import own_replies, tool_call
from crux_contracts.model.criteria import Criteria
from crux_contracts.model.observation import Observation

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


Alone = Literal[
    "exit", "memory-refusal", "gpu-refusal", "output", "parity-report", "tool-call", "own-replies"
]


def judge_command(owes: Alone, criteria: Criteria, observation: Observation | None) -> Judgement:
    standing = NOT_RUN if observation is None else _standing(owes, criteria, observation)
    if standing.correct:
        return Judgement("GREEN", standing, {})

    return Judgement(
        "RED" if standing.measured else "UNJUDGED", standing, {}, (f"{criteria.subject}: {standing.why}",)
    )


def _standing(owes: Alone, criteria: Criteria, seen: Observation) -> Standing:
    match owes:
        case "exit":
            return unfinished(seen) or _exit(criteria.status, seen)
        case "memory-refusal":
            return unfinished(seen) or _memory_refusal(seen)
        case "gpu-refusal":
            return unfinished(seen) or ran_anyway(seen) or _gpu_refusal(seen)
        case "own-replies" if seen.exceeded == "time" and (seen.command or [])[:1] == ["POST"]:
            # A server that was ready and then stalls has the very fault that these cells look for.
            return no_answer("it took the request and gave no reply in time")
        case "own-replies":
            return _on_its_lane(criteria, seen, own_replies(criteria, seen))
        case "parity-report":
            return _on_its_lane(criteria, seen, parity_report(seen, on_gpu=criteria.lane == "gpu"))
        case "tool-call":
            return _on_its_lane(criteria, seen, tool_call(criteria, seen))
        case "output":
            return _on_its_lane(criteria, seen, _output(seen))
    assert_never(owes)


def _on_its_lane(criteria: Criteria, seen: Observation, shown: Standing) -> Standing:
    standing = failed_run(seen, criteria.lane) or shown
    return (standing.correct and unverified_device(seen.device, criteria.lane)) or standing


def _gpu_refusal(observation: Observation) -> Standing:
    standing = _exit(None, observation)
    return gpu_refusal(observation) if standing.correct else standing


def _exit(owed: int | None, observation: Observation) -> Standing:
    status = observation.status
    if owed != 0 and status != 0 and _CRASH.search(observation.stderr or ""):
        return wrong(f"it crashed, which is no refusal{last_words(observation)}")
    if status == owed or (owed is None and status != 0 and status not in _NOT_ITS_OWN):
        return RIGHT
    expected = "a refusal" if owed is None else owed
    return wrong(f"exit status {status}, where {expected} is owed{last_words(observation)}")


def _memory_refusal(observation: Observation) -> Standing:
    standing = _exit(None, observation)
    if standing.correct and not _MEMORY_IS_SHORT.search(f"{observation.stdout}\n{observation.stderr}"):
        return wrong(f"it failed without saying that memory is short{last_words(observation)}")
    return standing


def _output(observation: Observation) -> Standing:
    if observation.text is not None and (flaw := spoken(observation.text)[2]):
        return no_answer(f"degenerate: {flaw}")
    if observation.output_sha256 is None:
        return unmeasured("its output has no digest")
    return RIGHT
