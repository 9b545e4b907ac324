"""The report of `check`: its verdict, and one line for each check."""

import json
import shlex
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, cast

from crux_contracts.apis.registry import generating
from crux_contracts.findings import CellResult, CellState, Finding, KnownFailure, Report, Severity, has_errors
from crux_contracts.gate.figures import CellFigure
from crux_contracts.gate.intended import can_be_accepted, describe_intended
from crux_contracts.model.listing import first_few
from crux_contracts.model.observation import Break
from crux_contracts.report.check_entries import ORDER, Entry, by_cause, entries_of, which_cases
from crux_contracts.report.exchange import start_command
from crux_contracts.report.formats import View
from crux_contracts.report.printable import inert_in_logs, one_line
from crux_contracts.report.terminal import TONES, Terminal
from crux_contracts.report.wording import counted, hint_of, verdict_word
from crux_contracts.setup.check_choice import Choice
from crux_contracts.setup.check_known import KnownInRun
from crux_contracts.setup.check_models import Models
from crux_contracts.setup.check_run import CheckResult, Word, unanswered_model
from crux_contracts.setup.check_variants import repeating
from crux_contracts.setup.targets import SUBJECT, Target

_RULES: dict[Word, str] = {
    "RED": "check-failed",
    "UNSUPPORTED": "check-refused",
    "N/A": "check-not-applicable",
    "INCONCLUSIVE": "check-inconclusive",
    "UNMEASURED": "check-unmeasured",
}
_STATES: dict[str, CellState] = {"GREEN": "passed", "RED": "failed"}
_IN_JSON = {"UNSUPPORTED": "REFUSED"}
_KNOWN_NOTE = "known failure: "
_SAME = "--against names the server that is being checked, so the comparison shows nothing"


class Run(NamedTuple):
    """`silent` says, by name, why a server no longer answered when the checks were over."""

    target: Target
    baseline: Target | None
    choice: Choice
    results: Sequence[CheckResult]
    silent: Mapping[str, Break]
    models: Models = Models()
    case_files: Sequence[str] = ()
    known: KnownInRun | None = None

    @property
    def how_to_accept(self) -> str:
        file = "" if self.known else "--known known-failures.yaml "
        return f'If a difference from the baseline is intended, run this again with {file}--accept "why"'

    def command_for(self, result: CheckResult) -> str:
        """It runs that one echo case again."""
        if varied := result.planned.job.criteria.variant:
            return shlex.join([*self.words_for(result), *repeating(varied, self.choice)])
        case = result.case or ""
        which = ["--api", case.partition("/")[0], "--only", f"{result.name}/{case}"]
        return shlex.join([*self.words_for(result), *which])

    def words_for(self, result: CheckResult) -> list[str]:
        """The start of that command: the servers, the model and the files of cases."""
        origins = [one.origin for one in self.models.templates if one.name == result.template and one.origin]
        origins += [at for at, one in self.models.tokenizers.models.items() if one.name == result.template]
        words = ["crux-contracts", "check", self.target.typed, *self.target.flags]
        words += ["--model", self.target.model] if self.target.model else []
        words += [word for one in origins for word in ("--template", one)]
        words += [word for one in self.case_files for word in ("--cases", one)]
        words += (
            ["--against", self.baseline.typed, *self.baseline.flags]
            if self.baseline and result.judgement.subject.changes
            else []
        )
        return words


def check_report(run: Run, *, strict: bool, notes: Sequence[str], is_json: bool) -> Report:
    """A chosen check that has no result was skipped, because the run ended early."""
    target, baseline, choice, results, silent, models, *_ = run
    words = {word: _IN_JSON.get(word, word) if is_json else word for word in ORDER}
    first = results[0].planned.cell
    host, model = first.host, first.model.file if first.model else ""
    entries: list[Entry] = []
    for name in choice.checks:
        own = [one for one in results if one.name == name]
        entries += (
            entries_of(own, target, run.command_for)
            if own
            else [Entry(name, "SKIPPED", cell=f"{name}/{host}/{model}")]
        )
    for title, why in choice.skipped.items():
        name, _, case = title.partition(" ")
        cell = f"{name}/{host}/{model}/{case}".rstrip("/")
        entries.append(Entry(name, "SKIPPED", why=why, case=case or None, cell=cell))
    by_cell = {one.cell or "": one for entry in entries for one in entry.cells}
    by_model = {one.cell: its.file for one in results if (its := one.planned.cell.model)}
    cells = [
        CellResult(
            cell,
            "failed" if one.failed else _STATES.get(one.verdict, "missing"),
            words[one.verdict],
            host,
            one.name,
            by_model.get(cell, model),
        )
        for cell, one in by_cell.items()
    ]
    new = [one for one in results if not one.is_known]
    must_pass = strict or run.known is not None  # A feature that is newly unsupported has been lost.
    findings = [_finding(one, by_cell[one.cell], must_pass, run) for one in new if one.word != "GREEN"]
    findings += run.known.findings(strict=strict) if run.known else ()
    if baseline and target.is_same(baseline):
        findings.append(Finding("baseline-is-subject", _SAME, severity="warning"))
    findings += [_left_silent(name, why) for name, why in silent.items()]
    tally = Counter(entry.verdict for entry in entries)
    outcomes = [(one, one.judgement.subject) for one in results]
    weights = str(models.weights) if models.weights else None
    details = {
        "model": ", ".join(target.models) or models.title,
        "templates": [one.name for one in models.templates],
        "verdicts": {words[word]: tally[word] for word in ORDER},
        "apis": list(target.apis),
        "start": None if target.url or target.is_ollama else start_command(target.command, weights),
        "checks": [entry.data(words) for entry in entries],
        "figures": [
            CellFigure(one.cell, one.word, outcome.figure, outcome.notes).data
            for one, outcome in outcomes
            if outcome.figure
        ],
    }
    has_died = results[-1].was_answered and silent.get(SUBJECT) in ("unreachable", "dropped")
    is_lax = any((one.is_excused and must_pass) or (one.word == "INCONCLUSIVE" and strict) for one in new)
    is_outdated = has_errors(one for one in findings if one.rule.startswith("known-failure-"))
    fails = has_died or is_lax or is_outdated or any(one.has_failed for one in new)
    declined = None if fails else _why_declined(results, silent, target)
    passed_over = run.known.passed_over if run.known else models.passed_over
    declined = declined or (None if fails else next(iter(passed_over), None))
    known = run.known.listed if run.known else []
    details["intended_changes"], intended = describe_intended(
        run.known.file.value.intended_changes if run.known else (),
        {one.cell: one.judgement for one in results},
    )
    said = {one.message for one in findings}
    notes = [*map(_known_note, known), *(one for one in intended if one not in said), *notes]
    notes += [run.how_to_accept] if any(can_be_accepted(one.judgement) for one in new) else []
    return Report(findings, cells, declined, details, notes, known, cells_must_pass=False)


def _known_note(known: KnownFailure) -> str:
    issue = f"; {known.issue}" if known.issue else ""
    cases = f"{counted(len(known.cells), 'case')}: {first_few(known.cells, 2)}"
    return f"{_KNOWN_NOTE}{known.shows} ({cases}){issue}"


def _left_silent(name: str, why: Break) -> Finding:
    state = "is still busy, or hung," if why == "hung" else "has stopped,"
    return Finding("server-left-silent", f"the {name} {state} and no longer answers; restart it")


def _why_declined(results: Sequence[CheckResult], silent: Mapping[str, Break], target: Target) -> str | None:
    if not results[-1].was_answered:
        hint = "; the server lists no model, so name one with --model" if target.is_model_made_up else ""
        plain = "a plain chat request" if generating(target.apis) else "a plain request"
        return f"{plain} was never answered: {results[-1].why}{hint}"
    if lost := next((one for one in results if one.word == "UNMEASURED"), None):
        hint = "; raise --timeout" if lost.seen.exceeded == "time" else ""
        return f"`{lost.title}` could not be measured: {lost.why}{hint}"
    if unsure := next((one for one in results if one.word == "INCONCLUSIVE" and not one.is_known), None):
        return f"`{unsure.title}` could not tell: {unsure.why}"
    if silent:
        return _left_silent(*next(iter(silent.items()))).message
    if not any(one.word == "GREEN" for one in results):
        return "no check is GREEN"
    model = unanswered_model(results)
    return model and f"{model} never answered"


def _finding(result: CheckResult, entry: Entry, strict: bool, run: Run) -> Finding:
    severity: Severity = "warning" if result.is_excused and not strict else "error"
    is_red = result.has_failed
    more = [f"{label} {text}" for label, text in evidence(entry)] if is_red else []
    message = "; ".join([f"{result.cell}: {entry.why}", *more])
    hint = (entry.command or entry.curl) if is_red else None
    if can_be_accepted(result.judgement):
        hint = "\n".join(filter(None, (hint, f"# {run.how_to_accept}")))
    cause = f"{result.name}: {entry.cause}" if is_red and entry.template else result.name
    return Finding(_RULES[result.word], message, None, severity, result.cell, hint, cause=cause)


def evidence(entry: Entry) -> Iterator[tuple[str, str]]:
    said = entry.dictated and json.dumps(entry.dictated, ensure_ascii=False)
    texts = {"said": said, "sent": entry.sent, "received": entry.received, "expected": entry.expected}
    yield from ((f"{label}:", text) for label, text in texts.items() if text)
    yield from (("note:", note) for note in entry.notes if entry.template)


def entries_in(report: Report) -> list[Entry]:
    return [Entry.read(one) for one in cast(list[dict[str, Any]], report.details["checks"])]


def check_text(report: Report, view: View) -> str:
    terminal = Terminal(view.color, view.width)
    entries = sorted(entries_in(report), key=lambda entry: ORDER.index(entry.verdict))
    causes = [
        group[0]._replace(case=entry.case, why=f"{group[0].why or ''}{which_cases(entry, group)}")
        for entry in entries
        for group in by_cause(entry)
        if entry.verdict != "SKIPPED" or entry.why
    ]
    run = [
        *(entry for entry in entries if entry.verdict == "GREEN"),
        *sorted(causes, key=lambda one: not one.known),
    ]
    widths = max(len(entry.word) for entry in run), max(len(entry.title) for entry in run)
    lines = [line for entry in run for line in _listed(entry, widths, terminal)]
    for entry in (one for one in causes if one.failed and not one.known):
        lines += ["", *terminal.wrap(entry.why or "", f"{entry.title}: ", "error", hang=2)]
        lines += [line for note in entry.notes if entry.figure for line in terminal.wrap(note, "  ", hang=4)]
        for label, text in evidence(entry):
            lines += terminal.wrap(text, f"  {label:<10}")
        repeat = entry.command or entry.curl
        lines += [f"{terminal.paint('  repeat:   ', 'frame')}{one_line(repeat)}"] if repeat else []
    tally = Counter(entry.word for entry in entries)
    counts = ", ".join(
        f"{count} {word if word in (*_STATES, 'N/A') else word.lower()}" for word, count in tally.items()
    )
    cases, apis = sum(len(entry.cases) for entry in entries), cast(list[str], report.details["apis"])
    through = f"; {cases} cases on {', '.join(apis)}" if cases > 1 else ""
    word = terminal.paint(f"{verdict_word(report.verdict, view.command)}: ", TONES[report.verdict])
    last = word + one_line(report.declined or f"{counts}; model {report.details['model']}{through}")
    warnings = [line for one in report.findings if one.cell is None for line in _of_the_run(one)]
    notes = [one for one in report.notes if not one.startswith(_KNOWN_NOTE)]  # Their rows are above.
    return inert_in_logs("\n".join([*lines, "", *warnings, *map(one_line, notes), last])) + "\n"


def _of_the_run(finding: Finding) -> list[str]:
    if finding.location is None:
        return [f"{finding.severity}: {finding.message}"]
    said = f"{finding.severity}: {finding.location}: {finding.message}"
    return [one_line(said), f"  {one_line(hint_of(finding) or '')}"]


def _listed(entry: Entry, widths: tuple[int, int], terminal: Terminal) -> list[str]:
    word = terminal.paint(entry.word.ljust(widths[0]), TONES[_STATES.get(entry.word, "missing")])
    said = entry.why or entry.figure or _notes(entry.notes)
    rows = entry.notes if entry.figure and entry.verdict == "GREEN" else ()
    first = f"{word}  {entry.title:<{widths[1]}}  {one_line(said)}".rstrip()
    return [first, *(f"{'':<{sum(widths) + 4}}{one_line(row)}" for row in rows)]


def _notes(notes: Sequence[str]) -> str:
    more = f" (and {len(notes) - 1} more in --format json)" if len(notes) > 1 else ""
    return f"note: {notes[0]}{more}" if notes else ""
