"""Every format that is read, and how a document shows which one it is in.

Models and rules load on demand, so a project pays only for the formats that it holds.
"""

from difflib import get_close_matches
from importlib import import_module
from types import ModuleType
from typing import NamedTuple

from pydantic import BaseModel

from crux_contracts.documents.document import Document, shorten
from crux_contracts.findings import Finding
from crux_contracts.model.wording import did_you_mean


class Format(NamedTuple):
    """`model_name` is a class, and `checker` the module of its rules. Both are named from the package's top.

    A document that has a `schema` is recognised by `schemas`. One that has none is recognised by holding
    every key of one of the `marks`, so a forgotten `schema` line is reported as just that.
    """

    name: str
    model_name: str
    schemas: tuple[str, ...] = ()
    marks: tuple[frozenset[str], ...] = ()
    checker: str | None = None

    def model(self) -> type[BaseModel]:
        module, _, name = self.model_name.rpartition(".")
        model: type[BaseModel] = getattr(import_module(f"crux_contracts.{module}"), name)
        return model

    def rules(self) -> ModuleType:
        return import_module(f"crux_contracts.{self.checker}")


def _format(name: str, model: str, schemas: str = "", marks: str = "", checker: str | None = None) -> Format:
    key_sets = tuple(frozenset(keys.split()) for keys in marks.split("|") if keys)
    return Format(name, model, tuple(schemas.split()), key_sets, checker)


FORMATS = (
    _format("project", "model.config.Config", "crux-project/v1", "subject hosts"),
    _format(
        "release-readiness",
        "model.readiness.Readiness",
        "crux-release-readiness/v1",
        "profiles",
        checker="gate.documents",
    ),
    _format("prompts", "model.prompts.Prompts", "crux-prompts/v1", "prompts"),
    _format("echo-cases", "model.echo.EchoCases", "crux-echo-cases/v1"),
    _format("known-failures", "model.known_file.KnownFile", "crux-known-failures/v1"),
    _format("receipt", "model.receipt.Receipt", "crux-receipt/v1", "cell observations"),
    _format(
        "parity-record", "parity.records.ParityRecord", "crux-parity-record/v1", checker="parity.records"
    ),
    _format("host-inventory", "model.inventory.Inventory", "crux-host-inventory/v1", "host hardware"),
    _format("encoder-reference", "model.encoder.EncoderReference", "crux-encoder-reference/v1"),
    _format("tiny-model", "model.tiny.TinyNote", "crux-tiny-model/v1"),
    _format(
        "surface",
        "model.surface.Surface",
        "apr-cli-surface/v1.1 apr-cli-surface/v1",
        "binary commands",
        checker="manifests.surface",
    ),
    _format(
        "verb-correspondence",
        "model.correspondence.Correspondence",
        "crux-verb-correspondence/v1",
        checker="manifests.correspondence_check",
    ),
    _format(
        "hf-sources",
        "model.hf_sources.HfSources",
        "crux-hf-sources/v1",
        "sources",
        checker="manifests.hf_sources",
    ),
    _format(
        "supported-models",
        "model.supported.Supported",
        "apr-supported-models/v1",
        checker="manifests.supported_check",
    ),
    _format(
        "context-rungs", "model.context_rungs.ContextRungs", "apr-release-context-rungs/v1", "consumers rungs"
    ),
    _format(
        "surface-ratchet",
        "model.ratchet.Ratchet",
        "apr-release-surface-ratchet/v1",
        "unknown_args",
        checker="manifests.ratchet",
    ),
    _format(
        "upstream-host-receipt",
        "aprender.host_receipt.HostReceipt",
        "apr-model-ladder-receipt/v2 apr-model-ladder-receipt/v1",
        checker="aprender.host_receipt",
    ),
    _format("upstream-kernel-receipt", "aprender.formats.KernelReceipt", "apr-kernel-diff-receipt/v1"),
    _format(
        "upstream-tokenizer-receipt",
        "aprender.formats.TokenizerReceipt",
        "apr-tokenizer-parity-receipt/v1",
    ),
    _format(
        "upstream-dogfood-receipt",
        "aprender.formats.DogfoodReceipt",
        marks="crate gates | verdict commit | verdict gates | verdict crate",
    ),
    _format(
        "parity-thresholds",
        "parity.thresholds.Thresholds",
        "apr-parity-thresholds/v1",
        "min_positions | default models",
        checker="parity.thresholds_check",
    ),
    _format(
        "upstream-parity-receipt",
        "aprender.parity_records.ParityReceipt",
        "apr-parity-receipt/v2",
        "raw",
        checker="aprender.parity_records",
    ),
    _format(
        "upstream-parity-record",
        "engines.apr_record.RawRecord",
        marks="metrics | parity",
        checker="aprender.parity_records",
    ),
    _format(
        "upstream-crux-receipt",
        "aprender.crux.formats.CruxReceipt",
        "crux-inference-receipt/v1",
        checker="aprender.crux.receipt",
    ),
    _format(
        "upstream-crux-prompts",
        "aprender.crux.formats.CruxPrompts",
        "crux-inference-prompts/v2 crux-inference-prompts/v1",
    ),
    _format(
        "upstream-crux-manifest",
        "aprender.crux.formats.ManifestLine",
        marks="kind engine",
        checker="aprender.crux.formats",
    ),
    _format("upstream-ladder", "aprender.formats.LadderContract", marks="ladder"),
    _format(
        "contract",
        "aprender.contract.Contract",
        marks="metadata | proof_obligations | falsification_tests",
        checker="aprender.contract",
    ),
    _format("own-shapes", "model.user_shapes.UserShapes", marks="shapes", checker="gate.user_rules.shapes"),
)
BY_NAME = {format.name: format for format in FORMATS}
_BY_SCHEMA = {schema: format for format in FORMATS for schema in format.schemas}
_APRENDER_CONTRACTS = (BY_NAME["upstream-ladder"], BY_NAME["contract"])


def recognise(document: Document) -> Format | Finding:
    """The document's format, or the finding that says why it has none."""
    data = document.data if isinstance(document.data, dict) else {}
    schema = data.get("schema")
    if isinstance(schema, str) and not _is_contract_with_own_schema(document):
        return _BY_SCHEMA.get(schema) or _unknown_schema(document, schema)
    for format in _APRENDER_CONTRACTS if isinstance(schema, str) else FORMATS:
        if any(keys <= data.keys() for keys in format.marks):
            return format
    message = "the document has no `schema`, and its keys are those of no known format"
    return Finding("document-unrecognised", message, document.locate())


def resembles_a_format(document: Document) -> bool:
    """Whether its `schema` is one of ours, misspelt or of another version."""
    schema = document.data.get("schema") if isinstance(document.data, dict) else None
    families = {known.partition("/")[0] for known in _BY_SCHEMA}
    return isinstance(schema, str) and bool(
        get_close_matches(schema.partition("/")[0][:100], families, cutoff=0.9)
    )


def _is_contract_with_own_schema(document: Document) -> bool:
    """An aprender contract may name a `schema` for a reader of its own."""
    data = document.data if isinstance(document.data, dict) else {}
    metadata = data["metadata"] if isinstance(data.get("metadata"), dict) else {}
    # Many other formats have `metadata` too, so that alone does not show a contract.
    blocks = {"ladder", "proof_obligations", "falsification_tests"}
    is_marked = data.keys() & blocks or metadata.keys() & {"kind", "references"}
    return bool(is_marked) and not resembles_a_format(document)


def _unknown_schema(document: Document, schema: str) -> Finding:
    family = schema.partition("/")[0]
    versions = [known for known in _BY_SCHEMA if known.partition("/")[0] == family]
    ending = (
        f"; this release reads {' and '.join(versions)}" if versions else did_you_mean(schema, _BY_SCHEMA)
    )
    return Finding(
        "schema-unknown", f"the schema `{shorten(schema)}` is unknown{ending}", document.locate("schema")
    )
