"""The files that a row of upstream's manifest names, read as an observation."""

import os
import re
from pathlib import Path

from crux_contracts.documents.json_values import as_ids, as_text, dig, loaded
from crux_contracts.engines.apr_output import last_object, logged_prompt
from crux_contracts.engines.transcripts import llama_single_reply
from crux_contracts.errors import UnreadableFile
from crux_contracts.judge.reply import without_escapes
from crux_contracts.judge.upstream_rules import SUBJECT, as_one_turn, faulted, held_to_its_lane
from crux_contracts.model.observation import Observation
from crux_contracts.model.upstream.crux_manifest import GenerationRow, ManifestRow
from crux_contracts.project.tree import Tree

_CHAT_REPLY = re.compile(r"^(?:You: )?Assistant: ?(.*?)(?=^You:)", re.MULTILINE | re.DOTALL)


class Outputs:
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
