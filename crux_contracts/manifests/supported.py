"""`supported.yaml`, made to follow the documents. Line numbers are kept true, but are never drift."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from crux_contracts.documents.markers import find_blocks
from crux_contracts.documents.reader import read_documents
from crux_contracts.documents.text import LINE_END, saved_text
from crux_contracts.manifests.manifest import Change, Manifest, absent
from crux_contracts.model.parse import Loaded
from crux_contracts.model.supported import MAX_CITATIONS, Supported, SupportedModel
from crux_contracts.project import paths
from crux_contracts.project.tree import Tree
from crux_contracts.system.patterns import UserPattern

_HEADER = """The models that the shipped documents name, and where. Written by `crux-contracts derive`:
to add or drop a model, change the documents."""

_MORE = re.compile(r"(?<=[\r\n]) *# … and [0-9]+ more(?:\r*\n|\r|\Z)")


@dataclass
class Cited:
    """`places` holds a path and a line for every mention, in the order of the scan."""

    family: str | None
    size: str | None
    places: list[tuple[str, int]] = field(default_factory=list)


def cited_models(documents: Mapping[str, bytes], patterns: list[UserPattern]) -> dict[str, Cited]:
    """By name in lower case, sorted."""
    found: dict[str, Cited] = {}
    for path, content in documents.items():
        for number, line in _written_lines(content):
            mentions = {match.span(): match for pattern in patterns for match in pattern.matches(line)}
            for match in mentions.values():
                if name := match[0].strip().lower():
                    groups = {key: text.lower() for key, text in match.groupdict().items() if text}
                    cited = found.setdefault(name, Cited(groups.get("family"), groups.get("size")))
                    cited.places.append((path, number))
    return dict(sorted(found.items()))


def _written_lines(content: bytes) -> Iterator[tuple[int, str]]:
    """A generated block cites nothing, or a table of the supported models would keep them all supported."""
    text = saved_text(content).text.encode(errors="replace").decode()
    lines = text.split("\n")
    blocks = find_blocks(lines)[0] if "crux:begin" in text else []
    generated = {index for block in blocks for index in range(block.begin, block.end)}
    return (
        (index + 1, line.rstrip("\r")) for index, line in enumerate(lines) if line and index not in generated
    )


def supported_changes(loaded: Loaded[Supported], cited: dict[str, Cited]) -> list[Change]:
    names = [model.name for model in loaded.value.models]
    changes = [
        Change(
            "missing",
            name,
            f"{name} is cited at {found.places[0][0]}:{found.places[0][1]}, and has no entry",
            "a cited model is not listed as supported",
            loaded.at("models", key=True),
        )
        for name, found in cited.items()
        if name not in names
    ]
    for index, model in enumerate(loaded.value.models):
        if model.name not in cited or names.index(model.name) != index:
            message = (
                f"{model.name} is listed twice" if model.name in cited else f"nothing cites {model.name}"
            )
            cause = "a supported model is not cited"
            changes.append(Change("extra", model.name, message, cause, loaded.at("models", index)))
        elif stale := _stale_field(model, cited[model.name]):
            message = f"{model.name} must say `{stale[0]}: {stale[1]}`"
            cause = "a supported model differs from its citations"
            changes.append(
                Change("changed", model.name, message, cause, loaded.at("models", index, stale[0]))
            )
    return changes


def _stale_field(model: SupportedModel, cited: Cited) -> tuple[str, object] | None:
    for name, value in (
        ("family", cited.family),
        ("size", cited.size),
        ("cited_by_count", len(cited.places)),
    ):
        if getattr(model, name) != value:
            return name, "null" if value is None else value
    if model.cited_files != [path for path, _ in cited.places[:MAX_CITATIONS]]:
        return "cited_by", f"[{', '.join(_citations(cited))}]"
    return None


def _citations(cited: Cited) -> list[str]:
    return [f"{path}:{line}" for path, line in cited.places[:MAX_CITATIONS]]


def _entry(name: str, cited: Cited, old: dict[str, Any]) -> dict[str, Any]:
    derived = {
        "name": name,
        "family": cited.family,
        "size": cited.size,
        "cited_by_count": len(cited.places),
        "cited_by": _citations(cited),
    }
    further = {key: value for key, value in old.items() if key not in derived}
    return {key: value for key, value in derived.items() if value is not None} | further


def supported_manifest(tree: Tree, loaded: Loaded[Supported] | None, cited: dict[str, Cited]) -> Manifest:
    path = loaded.document.file if loaded else paths.SUPPORTED

    def content() -> bytes:
        from crux_contracts.documents.edit.rewrite import edited, new_document

        old: Any = loaded.document.data if loaded else {"schema": "apr-supported-models/v1", "models": []}
        entries = {entry["name"]: entry for entry in reversed(old["models"])}
        wanted = old | {
            "models": [_entry(name, found, entries.get(name, {})) for name, found in cited.items()]
        }
        if loaded is None:
            return _with_counts_of_more(path, new_document(_HEADER, wanted))
        if wanted == old:
            return tree.read(path)
        saved = saved_text(tree.read(path))
        bare = saved.encode(_MORE.sub("", saved.text))
        return _with_counts_of_more(path, edited(path, bare, wanted, lambda entry: repr(entry.get("name"))))

    return Manifest(path, supported_changes(loaded, cited) if loaded else [absent(path)], content)


def _with_counts_of_more(path: str, content: bytes) -> bytes:
    """Ends each list that was cut short with aprender's comment, which its own check compares too."""
    from crux_contracts.documents.edit.spans import Splices

    document = read_documents(path, content)[0][0]
    saved = saved_text(content)
    splices = Splices(saved.text, saved.newline)
    starts = [0, *(end.end() for end in LINE_END.finditer(splices.text))]
    for index, entry in enumerate(document.data["models"]):
        if more := entry["cited_by_count"] - len(entry["cited_by"]):
            last = document.locate("models", index, "cited_by", MAX_CITATIONS - 1)
            line = splices.text[starts[last.line - 1] : starts[last.line]]
            splices.insert_lines(starts[last.line], [f"# … and {more} more"], len(line) - len(line.lstrip()))
    return saved.encode(splices.result())
