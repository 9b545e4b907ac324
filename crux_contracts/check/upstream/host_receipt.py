"""A host receipt by itself: what it claims must be what its binary said."""

from crux_contracts.aprender.host_receipt import HostReceipt
from crux_contracts.check.upstream.facts import SHAPES, build
from crux_contracts.findings import Finding
from crux_contracts.model.parse import Loaded
from crux_contracts.model.upstream.stamp import VersionLine
from crux_contracts.project.files import Files
from crux_contracts.shacl.apply import apply_shapes
from crux_contracts.shacl.node import Node


def check(loaded: Loaded[HostReceipt], files: Files, *, gate: bool) -> list[Finding]:
    return apply_shapes(SHAPES, [receipt_node(loaded)])


def receipt_node(loaded: Loaded[HostReceipt]) -> Node:
    receipt = loaded.value
    said = VersionLine.parse(receipt.apr_version or "")
    other_version = said.version is not None and not said.names_version(receipt.version)
    other_commit = bool(said.commit and receipt.apr_sha and not receipt.apr_sha.startswith(said.commit))
    note = f"`{receipt.apr_version}` against {build(receipt.version, receipt.apr_sha)}"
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
