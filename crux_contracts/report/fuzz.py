"""The report of `fuzz`: each finding with its case, and what was tried."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

from crux_contracts.documents.edit.emit import inline
from crux_contracts.findings import CellResult, Finding, Report
from crux_contracts.fuzz.found import Found, Tally
from crux_contracts.fuzz.saving import SCHEMA, yaml_lines
from crux_contracts.model.listing import first_few
from crux_contracts.report.check import Run, entries_in, evidence
from crux_contracts.report.check_entries import ORDER, Entry, entries_of
from crux_contracts.report.formats import View
from crux_contracts.report.printable import inert_in_logs, one_line
from crux_contracts.report.terminal import TONES, Terminal
from crux_contracts.report.wording import counted, summary, verdict_word
from crux_contracts.setup.check_plan import CheckPlan
from crux_contracts.setup.check_variants import as_typed

_NOT_CONFIRMED = "it did not show again on a freshly started server"


def fuzz_report(plan: CheckPlan, tally: Tally, saved_in: Path | None = None) -> Report:
    found = sorted(tally.found, key=lambda one: not one.is_confirmed)
    entries = [entry_of(one, plan, saved_in) for one in found]
    pairs = list(zip(found, entries, strict=True))
    cells = [
        CellResult(
            entry.cell or "",
            "failed",
            entry.verdict,
            one.result.planned.cell.host,
            entry.name,
            entry.template,
        )
        for one, entry in pairs
    ]
    confirmed, tried = sum(one.is_confirmed for one in found), tally.tried.total()
    again = f"--seed {tally.seed} --max-cases {tried}"
    outcome = counted(confirmed, "finding") if confirmed else "no finding"
    details = {
        "summary": f"{outcome} in {counted(tried, 'case')} and {tally.seconds:.0f} s, with seed {tally.seed}",
        "model": ", ".join(plan.target.models) or plan.models.title,
        "templates": [one.name for one in plan.models.templates],
        "apis": list(plan.target.apis),
        "start": None,
        "seed": tally.seed,
        "repeat": again,
        "seconds": round(tally.seconds, 3),
        "interrupted": tally.was_interrupted,
        "tried": dict(tally.tried),
        "judged": dict(tally.judged),
        "known": dict(tally.known),
        "in_baseline": tally.in_baseline,
        "untested": tally.untested,
        "found": [_data(one, entry) for one, entry in pairs],
        "checks": [entry.data({word: word for word in ORDER}) for entry in entries],
    }
    notes = [
        *_notes(tally),
        *plan.models.notes,
        *(note for one in plan.targets for note in one.secret_notes()),
    ]
    notes += [f"to repeat this run, add {again}, and enough --seconds"] * bool(tried)
    findings = [_finding(one, entry) for one, entry in pairs]
    declined = None if confirmed else _why_declined(tally)
    return Report(findings, cells, declined, details, notes, cells_must_pass=False)


def entry_of(found: Found, plan: CheckPlan, saved_in: Path | None) -> Entry:
    """Its command reads the case from that folder, or else first writes it to a file."""
    file = f"{found.case['name']}.yaml"
    run = Run(plan.target, plan.baseline, plan.choice, [], {}, plan.models, [str(saved_in or file)])
    [entry] = entries_of([found.result], plan.target, run.command_for)[0].cells
    command = entry.command or ""
    if found.variant and not found.result.planned.job.criteria.variant:
        command += f" --variant {shlex.quote(as_typed(found.variant))}"
    if not saved_in:
        document = inline({"schema": SCHEMA, found.section: [found.case]})
        command = f"printf '%s\\n' {shlex.quote(document)} > {file} && {command}"
    return entry._replace(command=command)


def where_it_showed(found: Found) -> str:
    templates, apis = sorted(found.templates), sorted(found.apis | {found.api})
    said = "once" if found.times == 1 else f"{found.times} times"
    said += f", on {first_few(apis, 6)}" + (f", with {first_few(templates, 6)}" if templates else "")
    said += f", only under `{found.variant.flags}`" if found.variant else ""
    return said if found.is_confirmed else f"{said}; {_NOT_CONFIRMED}"


def _data(found: Found, entry: Entry) -> dict[str, Any]:
    return {
        "cell": entry.cell,
        "cause": found.cause,
        "section": found.section,
        "case": found.case,
        "confirmed": found.is_confirmed,
        "variant": found.variant and found.variant.flags,
        "seconds": round(found.seconds, 3),
        "times": found.times,
        "templates": sorted(found.templates),
        "apis": sorted(found.apis),
        "seen": where_it_showed(found),
    }


def _finding(found: Found, entry: Entry) -> Finding:
    parts = [f"{entry.cell}: {entry.why}", *(f"{label} {text}" for label, text in evidence(entry))]
    shown = (("case", inline(found.case)), ("seen", where_it_showed(found)))
    return Finding(
        "check-failed" if found.is_confirmed else "check-inconclusive",
        "; ".join([*parts, *(f"{label}: {text}" for label, text in shown)]),
        severity="error" if found.is_confirmed else "warning",
        cell=entry.cell,
        hint=entry.command,
        cause=f"{entry.name}: {found.cause}",
        shown=shown,
    )


def _notes(tally: Tally) -> Iterator[str]:
    if tally.tried:
        counts = (f"{tally.judged[section]} of {count} {section}" for section, count in tally.tried.items())
        yield f"judged {', '.join(counts)}"
    yield from (f"known failure: {shows} ({counted(count, 'case')})" for shows, count in tally.known.items())
    if tally.in_baseline:
        yield f"not reported: {counted(tally.in_baseline, 'failure')} that the baseline does not get right either"
    yield from (f"not tested: {why}" for why in tally.untested)
    if tally.was_interrupted:
        yield "the search was interrupted"


def _why_declined(tally: Tally) -> str | None:
    if tally.found:
        return f"{counted(len(tally.found), 'failure')} could not be confirmed"
    if not tally.judged.total():
        return "no case was judged"
    return (
        f"interrupted after {counted(tally.tried.total(), 'case')}, with no finding"
        if tally.was_interrupted
        else None
    )


def fuzz_text(report: Report, view: View) -> str:
    terminal, lines = Terminal(view.color, view.width), []
    for found, entry in zip(cast(list[Any], report.details["found"]), entries_in(report), strict=True):
        title = one_line(entry.title) + " (not confirmed)" * (not found["confirmed"])
        lines += terminal.wrap(
            entry.why or "", f"{title}: ", "error" if found["confirmed"] else "warning", hang=2
        )
        lines.append(terminal.paint(f"  {found['section']}:", "frame"))
        lines += [f"  {one_line(line)}" for line in yaml_lines(found["case"])]
        for label, text in (*evidence(entry), ("seen:", found["seen"])):
            lines += terminal.wrap(text, f"  {label:<10}")
        lines += [f"{terminal.paint('  repeat:   ', 'frame')}{one_line(entry.command or '')}", ""]
    word = terminal.paint(f"{verdict_word(report.verdict, view.command)}: ", TONES[report.verdict])
    return (
        inert_in_logs("\n".join([*lines, *map(one_line, report.notes), word + one_line(summary(report))]))
        + "\n"
    )
