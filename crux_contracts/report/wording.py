"""The sentences that every format shares."""

from collections import Counter
from typing import cast

from crux_contracts.findings import Finding, ModelKind, Report, Verdict
from crux_contracts.rules import catalogue

FAILURE_PARTS = ("request", "before", "now", "why")
EXPLAIN_CELL = "crux-contracts explain CELL"

# Only the gate speaks for a release: a valid project may hold failed cells, and a plan owes missing ones.
_WORDS: dict[str, tuple[str, str]] = {"gate": ("PASS", "REFUSED"), "validate": ("VALID", "INVALID")}
_MODELS: dict[ModelKind, str] = {
    "real": "real weights",
    "tiny": "a tiny model",
    "echo": "the echo model",
    "random": "the random model",
}


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


def hint_of(finding: Finding) -> str | None:
    """The next step: the finding's own, else its rule's remedy."""
    if finding.hint:
        return finding.hint
    rule = catalogue().get(finding.rule)
    return rule.remedy.strip() if rule else None


def is_command(hint: str) -> bool:
    """Whether a hint ends in a command, which must reach the user whole to be pasted."""
    if hint.startswith(("curl ", "printf ")):
        return True
    return "crux-contracts " in hint and not hint.rstrip().endswith((".", "`"))


def title_of(rule_id: str) -> str:
    rule = catalogue().get(rule_id)
    return rule.title if rule else rule_id


def verdict_word(verdict: Verdict, command: str) -> str:
    passed, failed = _WORDS.get(command, ("OK", "FAILED"))
    return {"pass": passed, "fail": failed, "declined": "DECLINED"}[verdict]


def verdict_line(report: Report, command: str) -> str:
    return f"{verdict_word(report.verdict, command)}: {summary(report)}"


def summary(report: Report) -> str:
    """What follows the verdict: the counts, or why there is none."""
    if report.declined is not None:
        return report.declined
    if "summary" in report.details:
        return str(report.details["summary"])
    counts = report.counts
    text = counted(counts["errors"], "error") if counts["errors"] else "no errors"
    if counts["warnings"]:
        text += f", {counted(counts['warnings'], 'warning')}"
    if report.cells:
        known = counts["cells_known_failures"]
        unsettled = len(report.covered) - known  # of `check`, such as those that are unsupported
        text += (
            f"; {counted(counts['cells_owed'], 'cell')} owed, {counts['cells_passed']} passed"
            f"{_kinds(report)},"
            f" {counts['cells_failed']} failed{f' ({known} known)' if known else ''},"
            f" {counts['cells_missing']} missing{f' ({unsettled} known)' if unsettled else ''}"
        )
    return text


def _kinds(report: Report) -> str:
    """A gate's passed cells, split so that probes and echoes cannot be read as tests of a real model."""
    if any(cell.state == "failed" and cell.id not in report.covered for cell in report.cells):
        return ""  # nobody takes this for a pass
    passed = [cell for cell in report.cells if cell.state == "passed"] if report.cells_must_pass else []
    by_kind = Counter(cell.model_kind for cell in report.model_cells if cell.state == "passed")
    on_model = by_kind.total()
    alone = [cell.id.endswith("/defaults") for cell in passed if cell.model is None]
    probes, jobs = sum(alone), [counted(count, "other job")] if (count := alone.count(False)) else []
    refusals = [counted(others, "refusal")] if (others := len(passed) - on_model - len(alone)) > 0 else []
    ran = [
        f"{by_kind[kind]} ran {model}" for kind, model in _MODELS.items() if by_kind[kind] or kind == "real"
    ]
    kinds = [
        *(ran if len(ran) > 1 else [f"{on_model} ran a model"]),
        *refusals,
        *jobs,
        counted(probes, "--help probe"),
    ]
    return f" ({', '.join(kinds)})" if passed else ""


def failures_in(report: Report) -> list[dict[str, str]]:
    """The cells that `diff` found to fail now, each with its `FAILURE_PARTS`."""
    return cast(list[dict[str, str]], report.details.get("failures", []))
