"""A host receipt: the models found on one host and the rows measured there, by the binary that it claims."""

from typing import Annotated, Any, Literal

from pydantic import (
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    with_config,
)
from typing_extensions import TypedDict

from crux_contracts.aprender.formats import SHAPES, Stamped, VersionLine, build_name
from crux_contracts.findings import Finding
from crux_contracts.model.base import Count, Filled, Positive, Sha256, Text, Tolerant
from crux_contracts.model.parse import Loaded
from crux_contracts.project.files import Files
from crux_contracts.shacl.apply import apply_shapes
from crux_contracts.shacl.node import Node

_BATCH = 256
# As written, in either case: rows are too many to pay for a Python validator on each.
_Digest = Annotated[str, StringConstraints(pattern=r"^[0-9a-fA-F]{64}$")]


class HeldModel(Tolerant):
    """Without a `sha256` the file was seen and not measured. `owes_long_rungs` is only a claim."""

    file: Filled
    sha256: Sha256 | None = None
    arch: Text | None = None
    context_length: Positive | None = None
    thinking_modes: list[Text] | None = None
    thinking_markers: list[Text] | None = None
    weights_bytes: Count | None = None
    kv_bytes_per_token: Count | None = None
    workspace_bytes: Count | None = None
    owes_long_rungs: bool | None = None


@with_config(ConfigDict(strict=True))
class CellRow(TypedDict, total=False):
    """A plain dict, which takes a third of a model's memory. What is absent or null never passes.

    Derived cells are keyed by `cell_id`; fixed ones by `sha256`, `verb`, `thinking` and `context`.
    """

    cell_id: str | None
    sha256: _Digest | None
    file: str | None
    verb: str | None
    thinking: str | None
    context: str | None
    verdict: str | None
    backend: str | None
    fallback: bool | None
    prompt_tokens: Count | None
    max_tokens: Count | None
    answer_chars: Count | None
    think_closed: bool | None
    required_bytes: Count | None
    output_sha256: _Digest | None
    f2_source: str | None
    f2_receipt_binary_sha: str | None
    rc: Any
    reason: Any
    wall_ms: Any


def _checked_in_place(rows: object, check: ValidatorFunctionWrapHandler) -> object:
    """Pydantic copies what it checks. Taking the rows in batches and keeping the originals saves the copy."""
    if not isinstance(rows, list):
        return check(rows)
    try:
        for start in range(0, len(rows), _BATCH):
            check(rows[start : start + _BATCH])
    except ValidationError:
        return check(rows)  # so that the error counts rows from the first
    return rows


class HostReceipt(Stamped):
    """Both versions are read, and only v2 passes the gate. `apr_version` is the binary's own word."""

    format: Literal["apr-model-ladder-receipt/v1", "apr-model-ladder-receipt/v2"] = Field(alias="schema")
    host: Filled
    apr_version: Text | None = None
    gpu_mem_total_bytes: Positive | None = None
    inventory: list[HeldModel] = []
    cells: Annotated[list[CellRow], WrapValidator(_checked_in_place)] = []


def check(loaded: Loaded[HostReceipt], files: Files, *, gate: bool) -> list[Finding]:
    return apply_shapes(SHAPES, [receipt_node(loaded)])


def receipt_node(loaded: Loaded[HostReceipt]) -> Node:
    receipt = loaded.value
    said = VersionLine.parse(receipt.apr_version or "")
    other_version = said.version is not None and not said.names_version(receipt.version)
    other_commit = bool(said.commit and receipt.apr_sha and not receipt.apr_sha.startswith(said.commit))
    note = f"`{receipt.apr_version}` against {build_name(receipt.version, receipt.apr_sha)}"
    statuses = {
        str(row["rc"])
        for row in receipt.cells
        if row.get("rc") and (row.get("verdict") or "").lower() == "pass"
    }
    return Node(
        "HostReceipt",
        f"receipt of {receipt.host}",
        {"binaryAgrees": not (other_version or other_commit), "passStatus": tuple(sorted(statuses))},
        lambda predicate: loaded.at("apr_version" if predicate == "binaryAgrees" else "cells"),
        notes={"binaryAgrees": note},
    )
