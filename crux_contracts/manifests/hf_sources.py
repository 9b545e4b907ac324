"""The facts of `hf-sources.yaml`, for `shapes/hf-sources.ttl`."""

import re
from collections.abc import Iterator

from crux_contracts.findings import Finding
from crux_contracts.model.hf_sources import HfSources, ModelSource, PublishedFile, Weights, is_commit
from crux_contracts.model.parse import Loaded
from crux_contracts.project.files import Files
from crux_contracts.shacl.apply import apply_shapes
from crux_contracts.shacl.node import Facts, Node

_KEYS = {"namesRepo": "repo", "isPinned": "revision", "digestMatches": "lfs_sha256_matches"}


def check(loaded: Loaded[HfSources], files: Files, *, gate: bool) -> list[Finding]:
    spellings: dict[str, list[str]] = {}
    for written in loaded.document.data["sources"]:
        spellings.setdefault(written.lower(), []).append(written)
    nodes = [
        node
        for digest, source in loaded.value.sources.items()
        for node in _nodes(loaded, spellings[digest], source)
    ]
    return apply_shapes("hf-sources.ttl", nodes)


def is_repo(name: str | None) -> bool:
    return re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name or "", re.ASCII) is not None


def _nodes(loaded: Loaded[HfSources], spellings: list[str], source: ModelSource) -> Iterator[Node]:
    key = spellings[-1]
    name = key[:12].lower()

    def block(kind: str, block_key: str, value: Weights | PublishedFile, facts: Facts) -> Node:
        notes = {"namesRepo": value.repo or "absent", "isPinned": value.revision or "absent"}
        return Node(
            kind, name, facts, lambda fact: loaded.at("sources", key, block_key, _KEYS[fact]), notes=notes
        )

    facts = {"namesWeights": source.hf is not None, "spellings": len(spellings)}
    yield Node("ModelSource", name, facts, lambda _: loaded.at("sources", key, key=True))
    if hf := source.hf:
        yield block("Weights", "hf", hf, {"namesRepo": is_repo(hf.repo), "isPinned": is_commit(hf.revision)})
    if gguf := source.gguf:
        published = {
            "namesRepo": None if gguf.repo is None else is_repo(gguf.repo),
            "isPinned": None if gguf.revision is None else is_commit(gguf.revision),
            "digestMatches": gguf.lfs_sha256_matches,
        }
        yield block("PublishedFile", "gguf", gguf, published)
