"""What a refusal says of a failed cell: its cause, the prompt, the reply and what was expected."""

import re
import textwrap
from collections import Counter
from dataclasses import replace

from crux_contracts.findings import Finding
from crux_contracts.gate.results import CellResults, Record
from crux_contracts.model.criteria import Criteria
from crux_contracts.model.observation import Observation
from crux_contracts.model.request import Request

_GIST_LENGTH = 90
_QUOTED_LENGTH = 300
_SHOWN_FOR_EACH_CAUSE = 10

_OF_THE_SUBJECT = ("cell-failed", "cell-unmeasured")
_OF_A_RESULT = (*_OF_THE_SUBJECT, "cell-flaky", "cell-all-wrong", "cell-unjudged")
_CORROBORATION = {
    "any": ", corroborated by any comparator",
    "families": ", corroborated by each family of comparators",
    "oracle": "",
}


def explained(findings: list[Finding], results: CellResults) -> list[Finding]:
    """Failed cells are told apart by what the subject did, so that text shows each fault once."""
    if not any(finding.rule in _OF_A_RESULT for finding in findings):
        return findings
    records = {record.planned.cell.id: record for record in results.records}
    seen: Counter[tuple[str, str | None]] = Counter()

    def explain(finding: Finding) -> Finding:
        record = records.get(finding.cell or "")
        if finding.rule not in _OF_A_RESULT or record is None or record.judgement is None:
            return finding
        why = record.judgement.subject.why
        cause = _gist(why) if why and finding.rule in _OF_THE_SUBJECT else finding.cause
        seen[finding.rule, cause] += 1
        shown = _shown(record) if seen[finding.rule, cause] <= _SHOWN_FOR_EACH_CAUSE else ()
        return replace(finding, cause=cause, shown=shown)

    return list(map(explain, findings))


def _gist(why: str) -> str:
    """An engine's own complaint repeats from cell to cell. A reply or a figure does not."""
    if why.startswith(("exit status", "refused")):
        return textwrap.shorten(why, _GIST_LENGTH, placeholder="...")
    return re.sub(r"[0-9][0-9.]*", "N", why.partition(":")[0])


def _shown(record: Record) -> tuple[tuple[str, str], ...]:
    """A FLAKY cell is shown by its failed attempt."""
    attempt, job = record.flake or record.current, record.planned.job
    seen = attempt.value.observations.get(job.criteria.subject) if attempt else None
    parts = {"prompt": _asked(job.request)}
    if seen and job.request.action == "command" and seen.command:
        parts = {"command": " ".join(seen.command)}
    if seen and record.judgement:
        parts |= _said(seen, record.judgement.subject.exchange if record.flake is None else None)
    quoted = {label: _ends(text) for label, text in parts.items() if text is not None}
    return (*quoted.items(), ("expected", must_show(job.criteria)))


def _asked(request: Request) -> str | None:
    if request.needle:
        return f"{request.needle.secret}, in the middle of {request.needle.tokens} tokens of filler"
    if len(request.messages) == 1:
        return request.messages[0].content
    return " / ".join(f"{one.role}: {one.content}" for one in request.messages) or None


def _said(seen: Observation, exchange: int | None) -> dict[str, str | None]:
    if seen.exchanges:
        shown = seen.exchanges[-1 if exchange is None else exchange]
        return {"prompt": shown.request_body, "reply": shown.body}
    if seen.refused or seen.positions or seen.samples:
        return {}
    replies = (" / ".join(seen.turns) if seen.turns else None, seen.text, seen.stdout)
    reply = next((text for text in replies if text is not None), "")
    has_crashed = seen.status != 0 and seen.stderr
    return {"reply": reply.strip() or "(nothing)", "stderr": seen.stderr if has_crashed else None}


def _ends(text: str) -> str:
    text, half = text.strip(), _QUOTED_LENGTH // 2
    return text if len(text) <= _QUOTED_LENGTH else f"{text[:half]} ... {text[-half:]}"


def must_show(criteria: Criteria) -> str:
    lane = f" on the {criteria.lane.upper()}" if criteria.lane else ""
    match criteria.owes:
        case "answer":
            size = f", from a prompt of {criteria.min_prompt_tokens} tokens or more"
            return (
                f"a reply{lane} {criteria.oracle.expectation() if criteria.oracle else 'that is right'}"
                f"{size if criteria.min_prompt_tokens else ''}{_CORROBORATION[criteria.corroboration]}"
            )
        case "check":
            return criteria.check.check.expected(criteria.check.request) if criteria.check else ""
        case "exit":
            return (
                "a refusal: any exit status but 0"
                if criteria.status is None
                else ", and a file at ".join([f"exit status {criteria.status}", *criteria.outputs])
            )
        case "memory-refusal":
            return "a refusal that says memory is short"
        case "http-refusal":
            return "a refusal with a 4xx"
        case "output":
            return f"exit status 0 and some output{lane}"
        case "parity":
            return f"logits{lane} close to the reference's: {_limits(criteria)}"
        case "drift":
            return f"replies{lane} whose logprobs are close to the reference's: {_limits(criteria)}"


def _limits(criteria: Criteria) -> str:
    limits = criteria.limits.model_dump(exclude_none=True) if criteria.limits else {}
    return ", ".join(f"{name} {value}" for name, value in limits.items())
