"""The verdict on a case under a variant. Only what the flags change is held against it."""

import re
from collections.abc import Mapping

from crux_contracts.judge.causes import Wording, wording
from crux_contracts.judge.checks import concluded, judge_check
from crux_contracts.judge.judgement import Judgement
from crux_contracts.judge.reply import quoted, without_escapes
from crux_contracts.judge.run_errors import NOT_RUN, last_words, unfinished
from crux_contracts.model.criteria import CheckCase, Criteria, Varied
from crux_contracts.model.observation import Observation
from crux_contracts.model.variant import NO_SUCH_FLAG, WITHOUT, together
from crux_contracts.outcome import HARMLESS, RIGHT, Outcome, no_answer, unmeasured

_LONGEST_FLAGS = 400
_FIRST_ERROR = re.compile(r"^[0-9.]+ E (.+)", re.MULTILINE)
"""In llama.cpp's log, whose last line says only that the model did not load."""


def never_started(seen: Observation) -> bool:
    """Of a server that a check was to drive. Only such a run has an output of its own."""
    return not (seen.exchanges or seen.refused) and seen.stdout is not None


def judge_variant(
    varied: Varied, case: CheckCase, criteria: Criteria, observations: Mapping[str, Observation]
) -> Judgement:
    if varied.is_control:
        control = _takes_flags(observations.get(criteria.subject), observations.get(WITHOUT))
        return concluded(criteria, control, {})
    judgement, seen = judge_check(case, criteria, observations), observations.get(criteria.subject)
    if judgement.verdict == "GREEN" or seen is None or seen.refused is not None:
        return judgement
    outcome, usual = judgement.subject, observations.get(WITHOUT)
    if never_started(seen):
        outcome = _not_started(seen)
    if varied.without is None or usual is None:
        return concluded(criteria, outcome, {})
    plain = judge_check(varied.without, criteria, {criteria.subject: usual}).subject
    flags = quoted(together(varied.groups).flags, _LONGEST_FLAGS)
    how = f"with {flags}" if varied.groups else "on the echo model with several layers"
    lacking = "without the flags" if varied.groups else "on the model with one layer"
    if plain.correct:
        # What the server takes without the flags is no optional feature.
        outcome = outcome._replace(measured=outcome.measured or outcome.obstacle == "refused")
    elif not usual.exchanges or not (plain.measured or plain.obstacle):
        return concluded(
            criteria, unmeasured(f"there is nothing to compare with: {lacking}, {plain.why}"), {}
        )
    elif _fails_alike(outcome, seen, plain, usual):
        note = f"{varied.case} shows nothing here, since it does not pass {lacking} either"
        return concluded(criteria, RIGHT._replace(notes=(note,)), {})._replace(is_vacuous=True)
    elif plain.measured and outcome.measured:
        outcome = outcome._replace(notes=(*outcome.notes, f"{lacking}, the case fails in another way"))
    obstacle = None if outcome.measured else outcome.obstacle
    return concluded(criteria, outcome._replace(why=f"{how}, {outcome.why}", obstacle=obstacle), {})


def _takes_flags(seen: Observation | None, usual: Observation | None) -> Outcome:
    """A wrapper that drops the flags, or a server that ignores a misspelt one, would pass every case."""
    if seen is None or usual is None:
        return NOT_RUN
    if seen.exchanges:
        why = (
            f"cannot tell: the server starts with `--{NO_SUCH_FLAG}`, so a variant's flags may be lost too; "
            "if you know that they take effect, leave this case out or list it as known"
        )
        return unmeasured(why, "cannot-tell")
    if failure := unfinished(seen):
        return failure._replace(why=f"with `--{NO_SUCH_FLAG}`, {failure.why}")
    if not (never_started(seen) and seen.status):
        return unmeasured(
            f"cannot tell: with `--{NO_SUCH_FLAG}`, the server ends with no error", "cannot-tell"
        )
    return RIGHT if usual.exchanges else unmeasured("the server does not start without the flags either")


def _not_started(seen: Observation) -> Outcome:
    if seen.exceeded == "time":
        return unmeasured(f"the server is not ready in time{last_words(seen)}")
    cause = _FIRST_ERROR.search(without_escapes(seen.stderr or ""))
    said = f": {quoted(cause[1].strip(), 160)}" if cause else last_words(seen)
    return no_answer(f"the server does not start: exit status {seen.status}{said}")


def _fails_alike(outcome: Outcome, seen: Observation, plain: Outcome, usual: Observation) -> bool:
    """Only the same failure is excused. A run that proved nothing, as after a 429, excuses none."""
    if _breaks(seen) and not (_breaks(usual) and seen.exchanges):
        return False
    if plain.measured:
        return _causes(outcome) <= _causes(plain) if outcome.measured else outcome.obstacle == "cannot-tell"
    return not outcome.measured and outcome.obstacle == plain.obstacle and plain.obstacle in HARMLESS


def _causes(outcome: Outcome) -> set[Wording]:
    """Told apart as known failures are."""
    is_dictated = outcome.dictated is not None
    return {wording(one, is_dictated=is_dictated) for one in outcome.faults or [outcome.why or ""]}


def _breaks(seen: Observation) -> bool:
    has_broken = any(one.broke not in (None, "left") for one in seen.exchanges or ())
    return has_broken or never_started(seen) or not seen.ended_well
