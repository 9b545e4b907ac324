"""From each engine's outcome to a verdict, under the profile's policy."""

from collections.abc import Mapping
from operator import attrgetter
from typing import assert_never

from crux_contracts.judge.answers import CUT_OFF
from crux_contracts.judge.judgement import Judgement
from crux_contracts.model.config import Family
from crux_contracts.model.criteria import Criteria
from crux_contracts.model.receipt import CellVerdict
from crux_contracts.outcome import Outcome

Outcomes = Mapping[str, Outcome]

_is_correct = attrgetter("correct")


def corroborate(
    criteria: Criteria, subject: Outcome, comparators: Outcomes, same_file: Family | None, reply: int | None
) -> Judgement:
    """`same_file` is the family whose engines read the very file under test. `reply` is for a GREEN cell."""
    if not subject.correct:
        right = [name for name, outcome in comparators.items() if outcome.correct]
        others = [f"right: {', '.join(right)}"] if right else explained(comparators)
        verdict = _verdict_against(criteria, subject, comparators)
        return Judgement(verdict, subject, comparators, (f"{criteria.subject}: {subject.why}", *others))
    dissent = tuple(explained(comparators))
    green = Judgement("GREEN", subject, comparators, (), dissent, None, reply)
    match criteria.corroboration:
        case "oracle":
            return green
        case "families":
            objection = _objection_of_families(criteria, comparators, same_file)
            if objection is None:
                return green
            return Judgement(objection[0], subject, comparators, (*objection[1], *dissent))
        case "any" if any(map(_is_correct, comparators.values())):
            return green
        case "any" if any(outcome.answered for outcome in comparators.values()):
            return green._replace(unconfirmed=f"no comparator answered rightly: {'; '.join(dissent)}")
        case "any":
            return Judgement("UNJUDGED", subject, comparators, ("no comparator answered", *dissent))
    assert_never(criteria.corroboration)


def explained(outcomes: Outcomes) -> list[str]:
    return [f"{name}: {outcome.why}" for name, outcome in outcomes.items() if outcome.why]


def _verdict_against(criteria: Criteria, subject: Outcome, comparators: Outcomes) -> CellVerdict:
    if not subject.measured:
        return "UNJUDGED"
    # A crash, a loop or the wrong device needs no comparator. A wrong or long reply may be the model's fault.
    if not subject.answered and subject.invalid_reason != CUT_OFF:
        return "RED"
    if criteria.corroboration == "oracle" or any(outcome.correct for outcome in comparators.values()):
        return "RED"
    spoke = any(outcome.answered or outcome.invalid_reason for outcome in comparators.values())
    return "ALL_WRONG" if spoke else "UNJUDGED"


def _objection_of_families(
    criteria: Criteria, comparators: Outcomes, same_file: Family | None
) -> tuple[CellVerdict, list[str]] | None:
    """Engines of a family share code, so each family is one vote: one must answer, and none be wrong."""
    silent, divided = [], []
    if same_file is None:
        silent.append("no comparator reads this model format")
    for family in dict.fromkeys((same_file or "bf16", "bf16")):
        members = [comparators[name] for name, its in criteria.comparators.items() if its == family]
        voices = [member.correct for member in members if member.answered or member.invalid_reason]
        if not voices:
            silent.append(f"no engine of the {family} family answered")
        elif False in voices:
            divided.append(f"the {family} family does not agree with {criteria.subject}")
    if divided:
        return "RED", divided + silent
    return ("UNJUDGED", silent) if silent else None
