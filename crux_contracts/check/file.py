"""One file, recognised by its content and held to its format's rules."""

from dataclasses import replace

from crux_contracts.check.machine_paths import machine_paths
from crux_contracts.documents.document import Document
from crux_contracts.findings import Finding
from crux_contracts.model.formats import Format, recognise, resembles_a_format
from crux_contracts.project import paths
from crux_contracts.project.files import Files

_CONVENTIONAL = {value for name, value in vars(paths).items() if name.isupper()}
_WRITTEN_AS_PROSE = ("contract", "prompts", "upstream-crux-prompts", "own-shapes")


def check_file(files: Files, path: str, *, gate: bool = False, named: bool = True) -> list[Finding]:
    """What the format's rules find. Faults of syntax and structure gather in `files.findings`, once.

    A file that was `named` must be in a known format. One met while walking a folder may be in none,
    unless its path or its `schema` shows that it was meant to be.
    """
    if path.lower().endswith(".ttl"):
        from crux_contracts.check.own_rules.shapes import vet_shapes

        return vet_shapes(files, path) if named else []
    documents = files.documents(path)
    if not documents:
        _use_aprender_id_for_repeated_key(files, path)
        return []
    # Of the lines of a JSONL file, the first that shows a format speaks for all.
    format = next((found for found in map(recognise, documents) if isinstance(found, Format)), None)
    if format is None:
        is_expected = (
            named or path.replace(".yml", ".yaml") in _CONVENTIONAL or resembles_a_format(documents[0])
        )
        return _without_format(documents[0]) if is_expected else []
    model = format.model()
    loaded = files.load_all(path, model)
    findings: list[Finding] = []
    if format.checker and loaded:
        check = format.rules().check
        findings += [finding for document in loaded for finding in check(document, files, gate=gate)]
    if format.name not in _WRITTEN_AS_PROSE:
        is_native = model.model_config.get("extra") == "forbid"
        findings += machine_paths(files, path, "error" if is_native else "warning")
    return findings


def _without_format(document: Document) -> list[Finding]:
    if isinstance(document.data, dict) and "json-schema.org" in str(document.data.get("$schema")):
        from crux_contracts.check.own_rules.schemas import vet_schema

        return vet_schema(document)
    unknown = recognise(document)
    return [unknown] if isinstance(unknown, Finding) else []


def _use_aprender_id_for_repeated_key(files: Files, path: str) -> None:
    """The reader stops at a repeated key, so here a contract can be known only by its text."""
    for index, finding in enumerate(files.findings):
        is_here = finding.rule == "key-duplicated" and finding.location and finding.location.file == path
        if is_here and b"\nmetadata:" in b"\n" + files.tree.read(path):
            files.findings[index] = replace(finding, rule="SCHEMA-020")
