"""What a project's own shapes can speak of: the nodes that our checks state, and some from its files."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from typing import TypeAlias

from rdflib import SH, Graph
from rdflib.term import Node as Term

from crux_contracts.documents.document import Document, Step
from crux_contracts.findings import Location
from crux_contracts.model.observation import Observation
from crux_contracts.project.project import Project
from crux_contracts.resources import shipped
from crux_contracts.shacl.graph import local_name
from crux_contracts.shacl.node import Facts, Node
from crux_contracts.shacl.shapes import read_shapes

Terms: TypeAlias = Mapping[str, "Terms"]
"""Each predicate, with the predicates of its values where those are nested nodes."""


def _terms(names: str, **nested: Terms) -> Terms:
    return {name: {} for name in names.split()} | nested


_OBSERVATION = _terms(
    "engine version status seconds firstTokenSeconds decodeRate promptTokens completionTokens finish text "
    "lane deviceKnownBy"
)
DOCUMENT_CLASSES: Terms = {
    "Receipt": _terms(
        "cell host attempt verdict measuredAt modelSha256", subject=_OBSERVATION, comparator=_OBSERVATION
    ),
    "Host": _terms("name backend isa gpu gpuMemoryBytes subjectVersion"),
    "ModelFile": _terms("host file sha256 bytes arch quant contextLength tensorType thinkingMode hfRepo"),
    "Verb": _terms("key foreign hidden judgedBy mappedTo unmapped reason"),
}


@cache
def vocabulary() -> Terms:
    """A shipped shape reads every fact that a check states, so those facts can be read off the shapes."""
    graph = read_shapes(shipped("shapes") / "release-readiness.ttl").graph
    stated: dict[str, dict[str, Terms]] = {}
    for shape, kind in graph.subject_objects(SH.targetClass):
        stated.setdefault(local_name(kind), {}).update(_read_by(graph, shape))
    return {**stated, **DOCUMENT_CLASSES}


def _read_by(graph: Graph, shape: Term | None) -> Terms:
    properties = graph.objects(shape, SH.property) if shape else ()
    return {local_name(graph.value(p, SH.path)): _read_by(graph, graph.value(p, SH.node)) for p in properties}


def document_nodes(project: Project, kind: str) -> list[Node]:
    return list(_MAKERS[kind](project))


def _place(document: Document, path: tuple[Step, ...], _predicate: str) -> Location:
    return document.locate(*path, key=True)


def _line(place: Location, _predicate: str) -> Location:
    return place


def _receipts(project: Project) -> Iterator[Node]:
    subject = project.config.value.subject.name if project.config else None
    for cell, attempts in sorted(project.evidence.attempts(project.version or "").items()):
        receipt = attempts[-1].value
        observed = {name: _observation(name, seen) for name, seen in receipt.observations.items()}
        facts: Facts = {
            "cell": cell,
            "host": receipt.host,
            "attempt": receipt.attempt,
            "verdict": receipt.verdict,
            "measuredAt": receipt.measured_at,
            "modelSha256": receipt.inputs.model,
            "subject": observed.get(subject or ""),
            "comparator": tuple(facts for name, facts in observed.items() if name != subject),
        }
        yield Node("Receipt", cell, facts, partial(_line, attempts[-1].at()), cell)


def _observation(engine: str, seen: Observation) -> Facts:
    return {
        "engine": engine,
        "version": seen.version,
        "status": seen.status,
        "seconds": seen.seconds,
        "firstTokenSeconds": seen.first_token_s,
        "decodeRate": seen.decode_rate,
        "promptTokens": seen.prompt_tokens,
        "completionTokens": seen.completion_tokens,
        "finish": seen.finish,
        "text": seen.text,
        "lane": seen.device.lane if seen.device else None,
        "deviceKnownBy": seen.device.known_by if seen.device else None,
    }


def _hosts(project: Project) -> Iterator[Node]:
    if project.config is None:
        return
    for name, host in project.config.value.hosts.items():
        found = project.evidence.inventory(name)
        facts: Facts = {
            "name": name,
            "backend": host.backend,
            "isa": found.value.hardware.isa if found else None,
            "gpu": found.value.hardware.gpu if found else None,
            "gpuMemoryBytes": found.value.hardware.gpu_memory_bytes if found else None,
            "subjectVersion": found.value.subject.version_line if found else None,
        }
        yield Node("Host", f"host {name}", facts, partial(_place, project.config.document, ("hosts", name)))


def _model_files(project: Project) -> Iterator[Node]:
    hosts = project.config.value.hosts if project.config else ()
    for found in filter(None, map(project.evidence.inventory, hosts)):
        for index, model in enumerate(found.value.models):
            pinned = project.pinned_weights(model.sha256)
            facts: Facts = {
                "host": found.value.host,
                "file": model.file,
                "sha256": model.sha256,
                "bytes": model.bytes,
                "arch": model.arch,
                "quant": model.quant,
                "contextLength": model.context_length,
                "tensorType": tuple(model.tensor_types),
                "thinkingMode": tuple(model.thinking_modes),
                "hfRepo": pinned[0] if pinned else None,
            }
            name = f"{model.file} on {found.value.host}"
            yield Node("ModelFile", name, facts, partial(_place, found.document, ("models", index)))


def _verbs(project: Project) -> Iterator[Node]:
    loaded = project.correspondence
    if loaded is None:
        return
    for index, entry in enumerate(loaded.value.verbs):
        answers = {engine: entry.answer(engine) for engine in loaded.value.engines}
        reasons = {engine: answer.none for engine, answer in answers.items() if answer and answer.is_none}
        facts: Facts = {
            "key": entry.name,
            "foreign": entry.foreign,
            "hidden": entry.hidden,
            "judgedBy": entry.judged_by,
            "mappedTo": tuple(entry.counterparts),
            "unmapped": tuple(reasons),
            "reason": tuple(filter(None, reasons.values())),
        }
        yield Node("Verb", f"verb {entry.name}", facts, partial(_place, loaded.document, ("verbs", index)))


_MAKERS: dict[str, Callable[[Project], Iterator[Node]]] = {
    "Receipt": _receipts,
    "Host": _hosts,
    "ModelFile": _model_files,
    "Verb": _verbs,
}
