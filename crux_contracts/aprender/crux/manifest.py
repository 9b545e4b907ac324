"""A CRUX manifest, judged: rows gathered into cells in order of appearance, and their files read."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from crux_contracts.aprender.crux.formats import CruxPrompt, GenerationRow, ManifestRow, read_row
from crux_contracts.aprender.crux.rules import (
    SUBJECT,
    Recomputed,
    Rejudged,
    as_one_turn,
    criteria_for,
    faulted,
    held_to_its_lane,
    reasons_to_decline,
    rejudged,
)
from crux_contracts.documents.json_values import as_ids, as_text, dig, loaded
from crux_contracts.engines.apr_output import last_object, logged_prompt
from crux_contracts.engines.transcripts import llama_single_reply
from crux_contracts.errors import UnreadableFile
from crux_contracts.findings import Finding
from crux_contracts.judge.cell import judge_cell
from crux_contracts.judge.reply import without_escapes
from crux_contracts.measure.code_tests import run_reply
from crux_contracts.model.observation import Observation
from crux_contracts.model.parse import Loaded
from crux_contracts.project.files import Files
from crux_contracts.project.tree import Tree

Rows = dict[str, Loaded[ManifestRow]]
Address = tuple[tuple[str | None, ...], str | None, str | None]

_CHAT_ROUTES = ("/v1/chat/completions", "/v1/chat/completions/stream", "/api/chat", "/api/generate")
_RAW_ROUTES = (
    *("/v1/completions", "/v1/batch/completions", "/generate", "/stream/generate", "/batch/generate"),
    *("/realize/generate", "/realize/batch"),
)
# For each of the subject's routes, the one on which a comparator is asked the same thing.
_EQUIVALENT = {f"POST {one}": f"POST {kind[0]}" for kind in (_CHAT_ROUTES, _RAW_ROUTES) for one in kind}

_CHAT_REPLY = re.compile(r"^(?:You: )?Assistant: ?(.*?)(?=^You:)", re.MULTILINE | re.DOTALL)


def recompute_manifest(files: Files, path: str, prompts: Mapping[str, CruxPrompt]) -> Recomputed:
    gathered, findings = _gather(files, path)
    outputs, cells, notes = OutputFiles(files.tree, path), [], []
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
        criteria_for("answer" if row.kind == "gen" else row.kind, list(seen), later_rules, oracle, asked),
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


class OutputFiles:
    """Real manifests start their paths at their own folder, at the repository's root, or nowhere."""

    def __init__(self, tree: Tree, manifest: str) -> None:
        self._tree = tree
        self._bases = [*Path(os.path.abspath(manifest)).parents, Path()]  # noqa: PTH100 - keeps links

    def observe(self, row: ManifestRow, asked: list[str]) -> Observation | None:
        """None if the row's output is not to be had."""
        if row.refused is not None:
            return Observation(refused=row.refused)
        if isinstance(row, GenerationRow):
            return self._generation(row, asked)
        content = self._read({"tok": row.ids, "tmpl": row.rendered}.get(row.kind, row.tokens))
        if content is None:
            return None
        if row.kind == "tmpl":
            return Observation(
                status=0, rendered=content.decode("latin-1" if _is_binary(content) else "utf-8")
            )
        ids = dig(loaded(content), "tokens" if row.kind == "tok" else "generated_ids")
        return Observation(status=0, ids=as_ids(ids))

    def _generation(self, row: GenerationRow, asked: list[str]) -> Observation | None:
        content = self._read(row.stdout)
        if content is None:
            return Observation(status=row.rc) if row.rc else None
        stdout = without_escapes(content.decode("utf-8-sig", "replace"))
        seen, backend, device = _reply(row, stdout, asked)
        if row.engine == SUBJECT:
            device = dig(backend, "ran")
            if row.thinking == "on" and row.verb in ("run", "chat"):
                seen = self._with_opening_tag(row, seen)
        seen = held_to_its_lane(row.engine, seen, row.backend, device, dig(backend, "fell_back") is True)
        return as_one_turn(seen, asked)

    def _with_opening_tag(self, row: GenerationRow, seen: Observation) -> Observation:
        """A template may open the think block, and then a reply without tags is thinking that never ended."""
        logged = logged_prompt((self._read(row.stderr) or b"").decode(errors="replace"))
        if seen.text is None or "think>" in seen.text.lower():
            return seen
        if logged is None or not logged[1]:
            return faulted(seen, "nothing shows whether its reply is thinking that never ended")
        return (
            seen.model_copy(update={"text": f"<think>{seen.text}"})
            if logged[0].endswith("<think>\n")
            else seen
        )

    def _read(self, name: str | None) -> bytes | None:
        path = name and next(
            (str(base / name) for base in self._bases if self._tree.exists(str(base / name))), None
        )
        try:
            return self._tree.read(path) if path else None
        except UnreadableFile:
            return None


def _is_binary(content: bytes) -> bool:
    return content.decode(errors="replace").encode() != content


def _reply(row: GenerationRow, stdout: str, asked: list[str]) -> tuple[Observation, object, object]:
    """The observation, apr's `backend` object and any other engine's device."""
    is_command_line = (row.engine, row.verb) in (("llama.cpp", "run"), ("ollama", "run"))
    answer = None if is_command_line else loaded(stdout) or last_object(stdout, "text")
    if isinstance(answer, dict) and "text" in answer:
        fault, turns = answer.get("protocol_fault"), answer.get("turns")
        finish = dig(answer, "reported", "finish_reason") or answer.get("finish_reason")
        seen = Observation(
            status=row.rc,
            fault=as_text(str(fault)) if fault else None,
            text=as_text(answer["text"]),
            turns=[as_text(turn) or "" for turn in turns] if isinstance(turns, list) else None,
            reasoning=as_text(answer.get("reasoning")),
            finish="length" if finish == "length" else None,
            finish_reason=as_text(finish),
        )
        return seen, answer.get("backend"), dig(answer, "reported", "device")
    text = turns = backend = None
    if (row.engine, row.verb) == (SUBJECT, "chat"):
        turns = [reply.strip() for reply in _CHAT_REPLY.findall(stdout)] or None
        text, backend = turns and turns[-1], dig(last_object(stdout, "backend"), "backend")
    elif is_command_line:
        text = llama_single_reply(f"\n{stdout}", asked[-1]) if row.engine == "llama.cpp" and asked else None
        text = stdout.strip() if row.engine == "ollama" else text
    fault = "unparseable" if text is None and row.rc == 0 else None
    return Observation(status=row.rc, text=text, turns=turns, fault=fault), backend, None
