"""CRUX's prompt sets, receipts and manifests.

A prompt's fields decide how it is judged, whichever version its set claims. A receipt is of one host and
lane, with every engine's answer and the verdicts drawn from them. A line of a manifest is one run of one
engine, whose output lies in the files that it names.
"""

from typing import Annotated, Any, Literal

from pydantic import Field

from crux_contracts.documents.document import Document
from crux_contracts.findings import Finding
from crux_contracts.model.base import Count, Filled, Positive, Sha256, Text, Tolerant
from crux_contracts.model.oracle import Oracle, make_oracle
from crux_contracts.model.parse import Loaded, parse
from crux_contracts.model.receipt import CellVerdict
from crux_contracts.model.request import Lane
from crux_contracts.project.files import Files


class AnswerOracle(Tolerant):
    type: Literal["answer", "state_recall"]
    expect: Filled | int
    normalize: Literal["exact", "casefold_strip", "int"] = "casefold_strip"

    def ours(self) -> Oracle:
        return make_oracle(self.type, expect=str(self.expect), normalize=self.normalize)


class StructureOracle(Tolerant):
    type: Literal["structure"]
    lines: Annotated[list[Filled | int], Field(min_length=1)]

    def ours(self) -> Oracle:
        return make_oracle(self.type, lines=[str(line) for line in self.lines])


class CodeOracle(Tolerant):
    type: Literal["code_tests"]
    entry: Filled
    tests: Filled
    lang: Literal["python"] = "python"
    timeout_s: Positive = 10

    def ours(self) -> Oracle:
        return make_oracle(self.type, entry=self.entry, tests=self.tests, timeout_s=self.timeout_s)


class Expecting(Tolerant):
    """How a right answer is known, as a prompt and a receipt's cell both state it."""

    oracle: Annotated[AnswerOracle | StructureOracle | CodeOracle, Field(discriminator="type")] | None = None
    expect_any: list[Filled] | None = None

    def our_oracle(self) -> Oracle | None:
        if self.oracle:
            return self.oracle.ours()
        return make_oracle("contains", any=self.expect_any) if self.expect_any else None


class Turn(Tolerant):
    role: Filled
    content: Text


class CruxPrompt(Expecting):
    id: Filled
    messages: Annotated[list[Turn], Field(min_length=1)]
    control: bool = False
    negative: Text | None = None

    @property
    def asked(self) -> list[str]:
        return [turn.content for turn in self.messages if turn.role == "user"]


class CruxPrompts(Tolerant):
    format: Literal["crux-inference-prompts/v1", "crux-inference-prompts/v2"] = Field(
        "crux-inference-prompts/v1", alias="schema"
    )
    prompts: list[CruxPrompt]


class Key(Tolerant):
    model_sha256: Sha256
    host: Filled
    prompt_id: Filled
    verb: Filled | None = None
    thinking: Filled | None = None
    rung: Text | None = None
    mode: Filled | None = None
    route: Filled | None = None

    def id_as(self, verb: str) -> str:
        parts = (
            self.model_sha256[:12],
            self.host,
            verb,
            self.thinking,
            self.prompt_id,
            self.mode,
            self.route,
        )
        return "/".join(part for part in parts if part)


class CellKey(Key):
    """A verb that generates nothing has no `thinking`."""

    verb: Filled


class Backend(Tolerant):
    ran: str | None = None
    fell_back: bool | None = None


class Answer(Tolerant):
    """`answered` and `correct` are aprender's own conclusions."""

    answered: bool | None = None
    correct: bool | None = None
    missing: bool = False
    rc: int | None = None
    why: str | None = None
    answer: str | None = None
    turns: list[str] | None = None
    backend: Backend | None = None
    reported: dict[str, Any] | None = None
    version: str | None = None


class CruxCell(Expecting):
    """Only cells of the later rules have `reasons`, and the first receipts have no `positive_control`."""

    key: CellKey
    verdict: CellVerdict
    engines: dict[str, Answer]
    reasons: list[str] | None = None
    positive_control: bool | None = None
    format: str | None = None


class Reference(Tolerant):
    produced: bool = False
    equal: bool | None = None
    first_difference: Count | None = None


class Deterministic(Tolerant):
    kind: Filled
    key: Key
    verdict: CellVerdict
    references: dict[str, Reference] = {}


class NegativeControl(Tolerant):
    prompt_id: str | None = None
    planted: str | None = None


class Summary(Tolerant):
    verdict: Literal["PASS", "RED", "DECLINE"] | None = None
    cells: Count | None = None
    controls: list[str] = []
    declined_because: str | None = None
    negative_controls: dict[str, NegativeControl] = {}
    certified: bool | str | None = None


class Build(Tolerant):
    version_line: Filled


class CruxReceipt(Tolerant):
    format: Literal["crux-inference-receipt/v1"] = Field(alias="schema")
    version: Filled
    host: Filled
    backend: Lane
    apr: Build
    cells: list[CruxCell]
    deterministic: list[Deterministic] = []
    summary: Summary = Summary()


class ManifestLine(Tolerant):
    """Any row. What else it must hold depends on its kind."""

    kind: Filled


class ManifestRow(Key):
    """A published row may have had its files dropped, which leaves their paths null."""

    kind: Literal["gen", "tok", "tmpl", "greedy"]
    engine: Filled
    refused: str | None = None
    backend: Lane | None = None
    rc: int | None = None
    stdout: str | None = None
    stderr: str | None = None
    ids: str | None = None
    rendered: str | None = None
    tokens: str | None = None
    prompt_source: str | None = None


class GenerationRow(ManifestRow):
    verb: Filled
    thinking: Filled
    backend: Lane


def check(loaded: Loaded[ManifestLine], files: Files, *, gate: bool) -> list[Finding]:
    return read_row(loaded.document)[1]


def read_row(document: Document) -> tuple[Loaded[ManifestRow] | None, list[Finding]]:
    """Other kinds of row say nothing of a cell, and nor does a `tok` of a templated prompt."""
    kind = document.data.get("kind") if isinstance(document.data, dict) else None
    is_judged = kind in ("gen", "tmpl", "greedy") or (kind == "tok" and "input" in document.data)
    if isinstance(kind, str) and not is_judged:
        return None, []
    model: type[ManifestRow] = GenerationRow if kind == "gen" else ManifestRow
    return parse(document, model)
