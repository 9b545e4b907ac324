"""The results of `check` as entries: one for each case, and one for each check that sums its cases up."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from crux_contracts.judge.causes import QUOTED
from crux_contracts.model.listing import first_few
from crux_contracts.report.exchange import curl, received, same_request, sent
from crux_contracts.setup.check_run import CheckResult
from crux_contracts.setup.targets import BASELINE, Target

ORDER = ("GREEN", "RED", "UNSUPPORTED", "N/A", "INCONCLUSIVE", "UNMEASURED", "SKIPPED")
_WORST_FIRST = ("RED", "UNMEASURED", "INCONCLUSIVE", "UNSUPPORTED", "N/A", "GREEN")
_VARIES = re.compile(rf"{QUOTED}|(?<!status )\b\d[\d.]*")
_HOW_SENT = re.compile(r"\b(?:streamed|whole) ")


class Entry(NamedTuple):
    """One of `checks` in the JSON report, or one of its `cases`. A check repeats its worst case.

    On the echo model of a `template`, it has the text that was `dictated`, and a `command` that repeats it.
    `contrast` is the text that was expected, and the one that came.
    """

    name: str
    verdict: str
    seconds: float | None = None
    why: str | None = None
    notes: Sequence[str] = ()
    sent: str | None = None
    received: str | None = None
    expected: str | None = None
    curl: str | None = None
    case: str | None = None
    figure: str | None = None
    cell: str | None = None
    failed: bool = False
    cases: Sequence["Entry"] = ()
    template: str | None = None
    dictated: str | None = None
    command: str | None = None
    model: str | None = None
    """Set where several are checked."""
    contrast: tuple[str, str] | None = None
    baseline_received: str | None = None
    known: bool = False

    @property
    def word(self) -> str:
        return "KNOWN" if self.known else self.verdict

    @property
    def title(self) -> str:
        return " ".join(filter(None, (self.name, self.case, self.model and f"on {self.model}")))

    @property
    def cause(self) -> str:
        """Its message without the quotes and numbers, in which the cases of one bug differ."""
        return _VARIES.sub("...", _HOW_SENT.sub("", self.why or ""))

    @property
    def cells(self) -> Sequence["Entry"]:
        return self.cases or [self]

    def data(self, words: dict[str, str]) -> dict[str, Any]:
        return self._asdict() | {
            "verdict": words[self.verdict],
            "cases": [one.data(words) for one in self.cases],
        }

    @staticmethod
    def read(data: dict[str, Any]) -> "Entry":
        return Entry(**data)._replace(cases=[Entry.read(one) for one in data["cases"]])


def entries_of(
    results: Sequence[CheckResult], target: Target, command_for: Callable[[CheckResult], str]
) -> list[Entry]:
    """For the results of one check. Each figure of speed or memory stands alone, and so does each model."""
    if len(models := dict.fromkeys(one.model for one in results)) > 1:
        groups = ([one for one in results if one.model == model] for model in models)
        return [entry for group in groups for entry in entries_of(group, target, command_for)]
    cases = [
        _entry(one, target)._replace(
            command=command_for(one) if one.is_on_our_model and one.word != "GREEN" else None
        )
        for one in results
    ]
    if not results[0].is_api_case:
        return cases
    worst = min(
        cases,
        key=lambda one: (one.verdict == "GREEN", one.known, not one.failed, _WORST_FIRST.index(one.verdict)),
    )
    notes = list(dict.fromkeys(note for one in cases for note in one.notes))
    seconds = round(sum(one.seconds or 0 for one in cases), 3)
    return [worst._replace(case=None, cell=None, seconds=seconds, notes=notes, cases=cases)]


def _entry(result: CheckResult, target: Target) -> Entry:
    outcome = result.judgement.subject
    entry = Entry(result.name, result.word, result.seen.seconds, notes=outcome.notes, case=result.case)
    entry = entry._replace(figure=str(outcome.figure) if outcome.figure else None, expected=result.expected)
    entry = entry._replace(
        cell=result.cell, failed=result.has_failed, template=result.template, dictated=outcome.dictated
    )
    entry = entry._replace(model=result.model)
    if result.word == "GREEN":
        return entry
    entry = entry._replace(contrast=outcome.contrast)
    entry = entry._replace(known=result.is_known)
    if (exchange := result.exchange) is None:
        return entry._replace(why=result.why)
    baseline = result.observations.get(BASELINE)
    theirs = baseline and same_request(baseline, exchange)
    entry = entry._replace(baseline_received=received(theirs) if theirs else None)
    command = curl(
        exchange,
        target.address,
        target.key_variable,
        is_base=target.is_base,
        query=target.query,
        headers=target.headers,
        ca_file=target.ca_file,
    )
    return entry._replace(why=result.why, sent=sent(exchange), received=received(exchange), curl=command)


def by_cause(check: Entry) -> list[list[Entry]]:
    """Its cases that are not GREEN. In each group, the one in which the echo model wrote least is first."""
    groups: dict[tuple[str, str, bool], list[Entry]] = {}
    for one in check.cells:
        if one.verdict != "GREEN":
            # A refusal names all that its request had to lose, so one missing feature has many wordings.
            cause = str(one.failed) if one.verdict == "UNSUPPORTED" else one.cause
            groups.setdefault((one.verdict, cause, one.known), []).append(one)
    return [sorted(group, key=lambda one: len(one.dictated or "")) for group in groups.values()]


def which_cases(check: Entry, group: Sequence[Entry]) -> str:
    """To follow a message."""
    if len(check.cells) == 1:
        return ""
    if len(group) == len(check.cells):
        return f" (all {len(group)} cases)"
    templates = list(dict.fromkeys(one.template for one in group if one.template))
    has_several = len({one.template for one in check.cells}) > 1
    on = f"; with {first_few(templates, 3)}" if templates and has_several else ""
    return f" ({first_few(list(dict.fromkeys(one.case or '' for one in group)), 3)}{on})"
