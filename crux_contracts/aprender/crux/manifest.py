"""Upstream's manifest: rows gathered into cells, in the order in which they first appear, and judged."""

from collections.abc import Mapping

from crux_contracts.aprender.crux.rules import Recomputed, Rejudged, reasons_to_decline, rejudged
from crux_contracts.check.crux_manifest import read_row
from crux_contracts.findings import Finding
from crux_contracts.judge.cell import judge_cell
from crux_contracts.judge.upstream_rules import SUBJECT, criteria_for
from crux_contracts.measure.code_tests import run_reply
from crux_contracts.measure.rejudge.outputs import Outputs
from crux_contracts.model.observation import Observation
from crux_contracts.model.parse import Loaded
from crux_contracts.model.upstream.crux_manifest import ManifestRow
from crux_contracts.model.upstream.crux_prompts import CruxPrompt
from crux_contracts.project.files import Files

Rows = dict[str, Loaded[ManifestRow]]
Address = tuple[tuple[str | None, ...], str | None, str | None]

_OWES = {"gen": "answer", "tok": "ids", "tmpl": "rendered", "greedy": "greedy"}
_CHAT_ROUTES = ("/v1/chat/completions", "/v1/chat/completions/stream", "/api/chat", "/api/generate")
_RAW_ROUTES = (
    *("/v1/completions", "/v1/batch/completions", "/generate", "/stream/generate", "/batch/generate"),
    *("/realize/generate", "/realize/batch"),
)
# For each of the subject's routes, the one on which a comparator is asked the same thing.
_EQUIVALENT = {f"POST {one}": f"POST {kind[0]}" for kind in (_CHAT_ROUTES, _RAW_ROUTES) for one in kind}


def recompute_manifest(files: Files, path: str, prompts: Mapping[str, CruxPrompt]) -> Recomputed:
    gathered, findings = _gather(files, path)
    outputs, cells, notes = Outputs(files.tree, path), [], []
    later_rules = any(prompt.oracle for prompt in prompts.values())
    for rows in _with_borrowed(gathered):
        first = rows.get(SUBJECT) or next(iter(rows.values()))
        prompt = prompts.get(first.value.prompt_id)
        seen = {
            name: outputs.observe(row.value, prompt.asked if prompt else []) for name, row in rows.items()
        }
        if first.value.kind == "greedy":
            notes.append(_greedy_note(first.value, seen))
        else:
            cells.append(_cell(first, seen, prompt, later_rules))
    if later_rules:
        notes.append("whether the prompts are certified for these models was not checked")
    return Recomputed(cells, findings, reasons_to_decline(cells), notes)


def _gather(files: Files, path: str) -> tuple[dict[Address, Rows], list[Finding]]:
    gathered: dict[Address, Rows] = {}
    findings: list[Finding] = []
    for document in files.documents(path):
        loaded, mistakes = read_row(document)
        findings += mistakes
        if loaded is None:
            continue
        row = loaded.value
        thinking = None if row.kind == "tok" else row.thinking
        job = (row.kind, row.model_sha256, row.host, row.verb, thinking, row.prompt_id, row.prompt_source)
        rows = gathered.setdefault((job, row.mode, row.route), {})
        if row.engine in rows:
            cell = row.id_as(row.verb or row.kind)
            message = f"{cell}: {row.engine} already has a row, on line {rows[row.engine].at().line}"
            findings.append(Finding("crux-row-repeated", message, loaded.at(), cell=cell))
        rows.setdefault(row.engine, loaded)
    return gathered, findings


def _with_borrowed(gathered: Mapping[Address, Rows]) -> list[Rows]:
    """A comparator with no row on a route lends its row on the equivalent route, or one with no route."""
    cells, lenders = {}, set()
    for address, own in gathered.items():
        job, mode, route = address
        cells[address] = dict(own)
        if SUBJECT in own and route in _EQUIVALENT:
            for lender in ((job, mode, _EQUIVALENT[route]), (job, None, None)):
                lenders.add(lender)
                cells[address] |= {
                    name: row for name, row in gathered.get(lender, {}).items() if name not in cells[address]
                }
    return [rows for address, rows in cells.items() if SUBJECT in rows or address not in lenders]


def _cell(
    first: Loaded[ManifestRow],
    seen: Mapping[str, Observation | None],
    prompt: CruxPrompt | None,
    later_rules: bool,
) -> Rejudged:
    row = first.value
    prompt = prompt if row.kind == "gen" else None
    oracle, asked = (prompt.our_oracle(), prompt.asked) if prompt else (None, [])
    lost = [name for name, observation in seen.items() if observation is None]
    result = rejudged(
        row,
        row.verb or row.kind,
        first.at(),
        criteria_for(_OWES[row.kind], list(seen), later_rules, oracle, asked),
        {
            name: observation or Observation(refused="its output is lost")
            for name, observation in seen.items()
        },
        lane=row.backend if row.kind == "gen" else None,
        lacking=f"the output of {', '.join(lost)} was dropped, or is not where its row says"
        if lost
        else None,
        negative=prompt.negative if prompt else None,
        tester=run_reply,
    )
    return result._replace(control=bool(prompt and prompt.control))


def _greedy_note(row: ManifestRow, seen: Mapping[str, Observation | None]) -> str:
    present = {name: observation for name, observation in seen.items() if observation}
    judgement = judge_cell(criteria_for("greedy", list(seen), later_rules=False), present)
    return f"{row.id_as('greedy')}, reported only: {'; '.join((*judgement.reasons, *judgement.remarks))}"
