"""The report of `fuzz`: each finding with its case, and what was tried."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import ceil
from pathlib import Path
from typing import Any, cast

from crux_contracts.documents.edit.emit import inline
from crux_contracts.documents.json_values import dig
from crux_contracts.findings import CellResult, Finding, Report
from crux_contracts.fuzz.found import Found, Tally
from crux_contracts.fuzz.saving import case_to_keep, section_of, yaml_lines
from crux_contracts.fuzz.sections import SCHEMA
from crux_contracts.model.check import CASE
from crux_contracts.model.listing import first_few
from crux_contracts.report.check import Run, entries_in, evidence
from crux_contracts.report.check_entries import ORDER, Entry, entries_of
from crux_contracts.report.formats import View
from crux_contracts.report.printable import inert_in_logs, one_line
from crux_contracts.report.terminal import TONES, Terminal
from crux_contracts.report.wording import counted, summary, verdict_word
from crux_contracts.setup.check_plan import CheckPlan
from crux_contracts.setup.check_variants import as_typed

_NOT_CONFIRMED = "not confirmed on a freshly started server"
_SPARE_TIME = 3
"""So that on a slower machine too, the number of cases ends a repeated run, and not the clock."""


def fuzz_report(
    plan: CheckPlan, tally: Tally, saved_in: Path | None = None, notes: Sequence[str] = ()
) -> Report:
    found = sorted(tally.found, key=lambda one: not one.is_confirmed)
    entries = [entry_of(one, plan, saved_in) for one in found]
    cell_ids = [one.cell for one in entries]  # One case may show several causes.
    entries = [
        one._replace(cell=f"{one.cell} ({earlier + 1})")
        if (earlier := cell_ids[:at].count(one.cell))
        else one
        for at, one in enumerate(entries)
    ]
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
    again = f"--seed {tally.seed} --max-cases {tried} --seconds {_SPARE_TIME * max(ceil(tally.seconds), 20)}"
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
        "unmeasured": dict(tally.unmeasured),
        "untested": [*tally.untested, *tally.gaps],
        "found": [_data(one, entry) for one, entry in pairs],
        "checks": [entry.data({word: word for word in ORDER}) for entry in entries],
    }
    notes = [*_notes(tally, plan), *notes, *[f"to repeat this run, add {again}"] * bool(tried)]
    findings = [_finding(one, entry) for one, entry in pairs]
    declined = None if confirmed else _why_declined(tally, plan)
    return Report(findings, cells, declined, details, notes, cells_must_pass=False)


def entry_of(found: Found, plan: CheckPlan, saved_in: Path | None) -> Entry:
    """Its command reads the case from that folder, or else first writes it to a file."""
    case, result = case_to_keep(found), found.result
    file = f"{case['name']}.yaml"
    run = Run(plan.target, plan.baseline, plan.choice, [], {}, plan.models, [str(saved_in or file)])
    # A case may give several cells, which have its name within theirs.
    part = dig(result.planned.job.request.options, CASE, "name") or found.case["name"]
    only = f"{section_of(found).check}/{found.api}/{part.replace(found.case['name'], case['name'])}"
    variant = ["--variant", as_typed(found.variant)] if found.variant else []
    command = shlex.join([*run.words_for(result), *variant, "--api", found.api, "--only", only])
    if not saved_in:
        document = inline({"schema": SCHEMA, found.section: [case]})
        command = f"printf '%s\\n' {shlex.quote(document)} > {file} && {command}"
    return entries_of([result], plan.target, lambda _: command)[0].cells[0]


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
        "case": case_to_keep(found),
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
    shown = (("case", inline(case_to_keep(found))), ("seen", where_it_showed(found)))
    return Finding(
        "check-failed" if found.is_confirmed else "check-inconclusive",
        "; ".join([*parts, *(f"{label}: {text}" for label, text in shown)]),
        severity="error" if found.is_confirmed else "warning",
        cell=entry.cell,
        hint=entry.command,
        cause=f"{entry.name}: {found.cause}",
        shown=shown,
    )


def _notes(tally: Tally, plan: CheckPlan) -> Iterator[str]:
    if tally.tried:
        counts = (f"{tally.judged[section]} of {count} {section}" for section, count in tally.tried.items())
        yield f"judged {', '.join(counts)}"
    yield from (f"known failure: {shows} ({counted(count, 'case')})" for shows, count in tally.known.items())
    if tally.in_baseline:
        yield f"not reported, since the baseline fails too: {counted(tally.in_baseline, 'case')}"
    yield from (f"not measured: {why} ({counted(count, 'case')})" for why, count in tally.unmeasured.items())
    yield from (f"not tested: {why}" for why in (*tally.untested, *tally.gaps))
    yield from replace(plan.models, passed_over=()).notes
    yield from (note for one in plan.targets for note in one.secret_notes())
    if tally.was_interrupted:
        yield "the search was interrupted"


def _why_declined(tally: Tally, plan: CheckPlan) -> str | None:
    """Of a run with no confirmed finding."""
    if tally.found:
        return f"{counted(len(tally.found), 'failure')} could not be confirmed"
    if not tally.judged.total():
        return "no case was judged"
    if tally.unmeasured:
        return f"{counted(tally.unmeasured.total(), 'case')} could not be measured"
    if tally.was_interrupted:
        return f"interrupted after {counted(tally.tried.total(), 'case')}, with no finding"
    return next(iter([*tally.gaps, *plan.models.passed_over]), None)


def fuzz_text(report: Report, view: View) -> str:
    terminal, lines = Terminal(view.color, view.width), []
    for found, entry in zip(cast(list[Any], report.details["found"]), entries_in(report), strict=True):
        title = one_line(entry.title) + " (not confirmed)" * (not found["confirmed"])
        lines += terminal.wrap(
            entry.why or "", f"{title}: ", "error" if found["confirmed"] else "warning", hang=2
        )
        lines.append(terminal.paint(f"  {found['section']}:", "frame"))
        lines += [f"  {one_line(line)}" for line in yaml_lines(found["case"])]
        for label, text in (*evidence(entry._replace(expected=None)), ("seen:", found["seen"])):
            lines += terminal.wrap(text, f"  {label:<10}")
        lines += [f"{terminal.paint('  repeat:   ', 'frame')}{one_line(entry.command or '')}", ""]
    word = terminal.paint(f"{verdict_word(report.verdict, view.command)}: ", TONES[report.verdict])
    return (
        inert_in_logs("\n".join([*lines, *map(one_line, report.notes), word + one_line(summary(report))]))
        + "\n"
    )
