"""Upstream's CRUX receipt: one host and lane, with every engine's answer and the verdicts drawn from them."""

from typing import Any, Literal

from pydantic import Field

from crux_contracts.model.base import Count, Filled, Sha256, Text, Tolerant
from crux_contracts.model.receipt import CellVerdict
from crux_contracts.model.request import Lane
from crux_contracts.model.upstream.crux_prompts import Expecting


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
    """`answered` and `correct` are upstream's own conclusions."""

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
