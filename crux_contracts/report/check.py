"""The report of `check`: its verdict, and one line for each check."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, cast

from crux_contracts.findings import CellResult, CellState, Finding, Report, Severity
from crux_contracts.gate.figures import CellFigure
from crux_contracts.model.check import check_class
from crux_contracts.model.observation import Break
from crux_contracts.report.detail import Answer, CellDetail, Describe, OutcomeWord, facts
from crux_contracts.report.exchange import curl, received, sent
from crux_contracts.report.formats import View
from crux_contracts.report.printable import inert_in_logs, one_line
from crux_contracts.report.terminal import TONES, Terminal
from crux_contracts.report.wording import verdict_word
from crux_contracts.setup.check_choice import Choice
from crux_contracts.setup.check_run import CheckResult, Word
from crux_contracts.setup.targets import SUBJECT, Target

_RULES: dict[Word, str] = {
    "RED": "check-failed",
    "UNSUPPORTED": "check-refused",
    "N/A": "check-not-applicable",
    "INCONCLUSIVE": "check-inconclusive",
    "UNMEASURED": "check-unmeasured",
}
_STATES: dict[str, CellState] = {"GREEN": "passed", "RED": "failed"}
_OUTCOMES: dict[str, OutcomeWord] = {"GREEN": "right", "RED": "wrong"}
_ORDER = ("GREEN", "RED", "UNSUPPORTED", "N/A", "INCONCLUSIVE", "UNMEASURED", "SKIPPED")
_IN_JSON = {"UNSUPPORTED": "REFUSED"}
_SAME = "--against names the server that is being checked, so the comparison shows nothing"


class Run(NamedTuple):
    """`silent` says, by name, why a server no longer answered when the checks were over."""

    target: Target
    baseline: Target | None
    choice: Choice
    results: Sequence[CheckResult]
    silent: Mapping[str, Break]


class Entry(NamedTuple):
    """One of `checks` in the JSON report."""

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

    @property
    def title(self) -> str:
        return f"{self.name} {self.case or ''}".strip()


def check_report(run: Run, *, strict: bool, notes: Sequence[str], is_json: bool) -> Report:
    """A chosen check that has no result was skipped, because the run ended early."""
    target, baseline, choice, results, silent = run
    words = {word: _IN_JSON.get(word, word) if is_json else word for word in _ORDER}
    host, model = results[0].cell.removesuffix(f"/{results[0].case}").split("/", 2)[1:]
    entries: dict[str, Entry] = {}
    for name in choice.checks:
        own = {one.cell: _entry(one, target) for one in results if one.name == name}
        entries |= own or {f"{name}/{host}/{model}": Entry(name, "SKIPPED")}
    for title, why in choice.skipped.items():
        name, _, case = title.partition(" ")
        entries[f"{name}/{host}/{model}/{case}".rstrip("/")] = Entry(
            name, "SKIPPED", why=why, case=case or None
        )
    failed = {one.cell for one in results if one.has_failed}
    cells = [
        CellResult(
            cell, "failed" if cell in failed else _STATES.get(word, "missing"), words[word], host, name, model
        )
        for cell, (name, word, *_) in entries.items()
    ]
    findings = [_finding(one, entries[one.cell], strict) for one in results if one.word != "GREEN"]
    if baseline and target.is_same(baseline):
        findings.append(Finding("baseline-is-subject", _SAME, severity="warning"))
    findings += [_left_silent(name, why) for name, why in silent.items()]
    tally = Counter(entry.verdict for entry in entries.values())
    outcomes = [(one, one.judgement.subject) for one in results]
    details = {
        "model": target.model,
        "verdicts": {words[word]: tally[word] for word in _ORDER},
        "checks": [entry._replace(verdict=words[entry.verdict])._asdict() for entry in entries.values()],
        "figures": [
            CellFigure(one.cell, one.word, outcome.figure, outcome.notes).data
            for one, outcome in outcomes
            if outcome.figure
        ],
    }
    has_died = results[-1].was_answered and silent.get(SUBJECT) in ("unreachable", "dropped")
    fails = (
        failed or has_died or (strict and any(tally[word] for word in ("UNSUPPORTED", "N/A", "INCONCLUSIVE")))
    )
    declined = None if fails else _why_declined(results, silent)
    return Report(findings, cells, declined, details, notes, cells_must_pass=False)


def _left_silent(name: str, why: Break) -> Finding:
    state = "is still busy, or hung," if why == "hung" else "has stopped,"
    return Finding("server-left-silent", f"the {name} {state} and no longer answers; restart it")


def _why_declined(results: Sequence[CheckResult], silent: Mapping[str, Break]) -> str | None:
    if not results[-1].was_answered:
        return f"a plain chat request was never answered: {results[-1].why}"
    if lost := next((one for one in results if one.word == "UNMEASURED"), None):
        hint = "; raise --timeout" if lost.seen.exceeded == "time" else ""
        return f"`{lost.name}` could not be measured: {lost.why}{hint}"
    if unsure := next((one for one in results if one.word == "INCONCLUSIVE"), None):
        return f"`{unsure.title}` could not tell: {unsure.why}"
    if silent:
        return _left_silent(*next(iter(silent.items()))).message
    return None if any(one.word == "GREEN" for one in results) else "no check is GREEN"


def _entry(result: CheckResult, target: Target) -> Entry:
    outcome = result.judgement.subject
    entry = Entry(result.name, result.word, result.seen.seconds, notes=outcome.notes, case=result.case)
    entry = entry._replace(figure=str(outcome.figure) if outcome.figure else None)
    if result.word == "GREEN":
        return entry
    entry = entry._replace(why=result.why, expected=check_class(result.name).summary())
    if (exchange := result.exchange) is None:
        return entry
    command = curl(exchange, target.address, target.key_variable)
    return entry._replace(sent=sent(exchange), received=received(exchange), curl=command)


def _finding(result: CheckResult, entry: Entry, strict: bool) -> Finding:
    severity: Severity = "warning" if result.is_excused and not strict else "error"
    is_red = result.has_failed
    more = [f"{label} {text}" for label, text in _evidence(entry)] if is_red else []
    message = "; ".join([f"{result.cell}: {entry.why}", *more])
    hint = entry.curl if is_red else None
    return Finding(_RULES[result.word], message, None, severity, result.cell, hint, cause=result.name)


def _evidence(entry: Entry) -> Iterator[tuple[str, str]]:
    for label in ("sent", "received", "expected"):
        if text := getattr(entry, label):
            yield f"{label}:", text


def describe_checks(report: Report) -> Describe:
    entries = dict(zip((cell.id for cell in report.cells), _entries(report), strict=True))

    def describe(cell: CellResult) -> CellDetail:
        entry = entries[cell.id]
        seen = facts({"figure": entry.figure, "received": entry.received, "seconds": entry.seconds})
        answer = Answer(SUBJECT, _OUTCOMES.get(entry.verdict, "not measured"), entry.why, None, seen)
        must_show = check_class(entry.name).summary()
        detail = CellDetail(f"`check` runs `{entry.name}`", None, must_show, answers=[answer])
        return detail._replace(reasons=entry.notes, repeat=entry.curl, request=entry.sent)

    return describe


def _entries(report: Report) -> list[Entry]:
    return [Entry(**one) for one in cast(list[dict[str, Any]], report.details["checks"])]


def check_text(report: Report, view: View) -> str:
    terminal = Terminal(view.color, view.width)
    entries = sorted(_entries(report), key=lambda entry: _ORDER.index(entry.verdict))
    run = [entry for entry in entries if entry.verdict != "SKIPPED" or entry.why]
    widths = max(len(entry.verdict) for entry in run), max(len(entry.title) for entry in run)
    lines = [line for entry in run for line in _listed(entry, widths, terminal)]
    failed = [one for cell, one in zip(report.cells, _entries(report), strict=True) if cell.state == "failed"]
    for entry in failed:
        lines += ["", *terminal.wrap(entry.why or "", f"{entry.title}: ", "error", hang=2)]
        lines += [line for note in entry.notes if entry.figure for line in terminal.wrap(note, "  ", hang=4)]
        for label, text in _evidence(entry):
            lines += terminal.wrap(text, f"  {label:<10}")
        lines += [f"{terminal.paint('  repeat:   ', 'frame')}{one_line(entry.curl)}"] if entry.curl else []
    tally = Counter(entry.verdict for entry in entries)
    counts = ", ".join(
        f"{count} {word if word in (*_STATES, 'N/A') else word.lower()}" for word, count in tally.items()
    )
    word = terminal.paint(f"{verdict_word(report.verdict, view.command)}: ", TONES[report.verdict])
    last = word + one_line(report.declined or f"{counts}; model {report.details['model']}")
    warnings = [f"{one.severity}: {one.message}" for one in report.findings if one.cell is None]
    return inert_in_logs("\n".join([*lines, "", *warnings, *map(one_line, report.notes), last])) + "\n"


def _listed(entry: Entry, widths: tuple[int, int], terminal: Terminal) -> list[str]:
    word = terminal.paint(entry.verdict.ljust(widths[0]), TONES[_STATES.get(entry.verdict, "missing")])
    said = entry.why or entry.figure or "; ".join(f"note: {note}" for note in entry.notes)
    rows = entry.notes if entry.figure and entry.verdict == "GREEN" else ()
    first = f"{word}  {entry.title:<{widths[1]}}  {one_line(said)}".rstrip()
    return [first, *(f"{'':<{sum(widths) + 4}}{one_line(row)}" for row in rows)]
