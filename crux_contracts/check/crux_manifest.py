"""The rows of upstream's manifest, each held to what its kind must say."""

from crux_contracts.documents.document import Document
from crux_contracts.findings import Finding
from crux_contracts.model.parse import Loaded, parse
from crux_contracts.model.upstream.crux_manifest import GenerationRow, ManifestLine, ManifestRow
from crux_contracts.project.files import Files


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
