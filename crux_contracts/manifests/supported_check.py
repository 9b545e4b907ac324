"""`supported.yaml`: every entry is cited, and by documents that really say so."""

from collections.abc import Iterator

from crux_contracts.findings import Finding
from crux_contracts.manifests.derivation import Manifests
from crux_contracts.model.parse import Loaded
from crux_contracts.model.supported import MAX_CITATIONS, Supported
from crux_contracts.project import paths
from crux_contracts.project.files import Files


def check(loaded: Loaded[Supported], files: Files, *, gate: bool) -> list[Finding]:
    """In its place in a project, a file that holds together is also held against the documents."""
    if findings := list(_alone(loaded)):
        return findings
    cited = {path for model in loaded.value.models for path in model.cited_files}
    has_documents = files.conventions.is_whole or not cited or any(map(files.tree.exists, cited))
    if loaded.document.file == files.find(paths.SUPPORTED) and has_documents:
        return [change.finding for manifest in Manifests(files).of_documents() for change in manifest.changes]
    message = "the documents that it cites are not here, so the citations were not checked"
    return (
        [Finding("citations-unchecked", message, loaded.at("models", key=True), "warning")] if cited else []
    )


def _alone(loaded: Loaded[Supported]) -> Iterator[Finding]:
    seen = set()
    for index, model in enumerate(loaded.value.models):
        location = loaded.at("models", index)
        if model.name.lower() in seen:
            yield Finding("model-repeated", f"{model.name} is listed twice", location)
        elif not model.cited_by:
            yield Finding("model-uncited", f"nothing cites {model.name}", location)
        elif len(model.cited_by) != min(model.cited_by_count, MAX_CITATIONS):
            message = f"{model.name} counts {model.cited_by_count} citations and lists {len(model.cited_by)}"
            yield Finding("citations-miscounted", message, loaded.at("models", index, "cited_by_count"))
        seen.add(model.name.lower())
