"""`judge FILE` for a CRUX receipt or manifest: its verdicts, worked out again from the answers."""

import posixpath
from collections.abc import Iterator

from crux_contracts.aprender.crux.formats import CruxPrompt, CruxPrompts, CruxReceipt
from crux_contracts.aprender.crux.receipt import recompute
from crux_contracts.aprender.crux.rules import SUBJECT, Recomputed, Rejudged
from crux_contracts.errors import CannotJudge
from crux_contracts.findings import CellResult, CellState, Finding, Report, has_errors
from crux_contracts.measure.code_tests import run_reply
from crux_contracts.project.files import Files


def rejudge_crux(files: Files, path: str, prompts_path: str | None) -> Report:
    """A manifest needs prompts, which without `prompts_path` are sought in `prompts.json` beside it."""
    heads = [document.data for document in files.documents(path) if isinstance(document.data, dict)]
    if any("kind" in head and "engine" in head for head in heads):
        from crux_contracts.aprender.crux.manifest import recompute_manifest

        prompts = _prompts(files, prompts_path or posixpath.join(posixpath.dirname(path), "prompts.json"))
        if (
            not prompts
            and not has_errors(files.findings)
            and any(head.get("kind") == "gen" for head in heads)
        ):
            raise CannotJudge(f"{path} holds answers, and no prompts", "Give its prompt set with --prompts.")
        return _report(files, recompute_manifest(files, path, prompts))
    prompts = _prompts(files, prompts_path) if prompts_path else {}
    runs = [recompute(loaded, prompts, run_reply) for loaded in files.load_all(path, CruxReceipt)]
    return _report(files, *runs)


def _prompts(files: Files, path: str) -> dict[str, CruxPrompt]:
    loaded = files.load(path, CruxPrompts)
    prompts: dict[str, CruxPrompt] = {}
    for index, prompt in enumerate(loaded.value.prompts if loaded else ()):
        if loaded and prompts.setdefault(prompt.id, prompt) is not prompt:
            message = f"the prompt `{prompt.id}` is there twice"
            files.findings.append(Finding("crux-row-repeated", message, loaded.at("prompts", index, "id")))
    return prompts


def _report(files: Files, *runs: Recomputed) -> Report:
    """As aprender has it, a RED cell refuses the run even where it would otherwise be declined."""
    cells = [cell for run in runs for cell in run.cells]
    findings = [*files.findings, *(one for run in runs for one in run.findings)]
    findings += [finding for cell in cells for finding in _cell_findings(cell)]
    declined = [] if has_errors(findings) else [reason for run in runs for reason in run.declined]
    engines = {
        cell.id: {
            name: {"answered": outcome.answered, "correct": outcome.correct, "why": outcome.why}
            for name, outcome in cell.engines.items()
        }
        for cell in cells
    }
    return Report(
        findings,
        [_result(cell) for cell in cells],
        "; ".join(declined) or None,
        {"engines": engines},
        [note for run in runs for note in run.notes],
        cells_must_pass=False,
    )


def _result(cell: Rejudged) -> CellResult:
    state: CellState = "passed" if cell.verdict == "GREEN" else "missing" if cell.lacking else "failed"
    return CellResult(cell.id, state, cell.verdict, cell.key.host, cell.verb, cell.key.model_sha256[:12])


def _cell_findings(cell: Rejudged) -> Iterator[Finding]:
    message = f"{cell.id}: {'; '.join(cell.reasons)}"
    if cell.verdict == "RED":
        yield Finding("crux-cell-red", message, cell.location, cell=cell.id)
    elif cell.verdict != "GREEN":
        rule = "crux-cell-undecidable" if cell.verdict == "UNJUDGED" else "crux-cell-all-wrong"
        yield Finding(rule, message, cell.location, "warning", cell.id)
    elif cell.device_unverified:
        message = f"{cell.id}: nothing shows that {SUBJECT} ran on the GPU"
        yield Finding("crux-device-unverified", message, cell.location, "warning", cell.id)
