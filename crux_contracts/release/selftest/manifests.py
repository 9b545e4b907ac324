"""Damage to the manifests and thresholds, which both layouts keep at the same paths."""

from collections.abc import Iterator

from crux_contracts.model.correspondence import Correspondence
from crux_contracts.model.hf_sources import HfSources
from crux_contracts.model.ratchet import Ratchet
from crux_contracts.model.supported import Supported
from crux_contracts.model.surface import Surface
from crux_contracts.parity.thresholds import Thresholds
from crux_contracts.project import paths
from crux_contracts.project.files import Files
from crux_contracts.release.selftest.damage import DELETED, Damage, replace_file, set_value
from crux_contracts.release.weakenings.manifests import MANIFESTS


def malformations(files: Files) -> Iterator[Damage]:
    """What is wrong within one document."""
    for part in (_answers, _revisions, _limits):
        yield from part(files)


def _answers(files: Files) -> Iterator[Damage]:
    if correspondence := files.load(paths.CORRESPONDENCE, Correspondence):
        document, entries = correspondence.document, correspondence.document.data["verbs"]
        for index, entry in enumerate(correspondence.value.verbs):
            yield set_value("entry-duplicated", entry.name, document, ["verbs"], [*entries, entries[index]])
            for engine in entry.comparators:
                target, path = f"{entry.name} in {engine}", ("verbs", index, "comparators", engine)
                if entry.comparator is None:
                    yield set_value("answer-deleted", target, document, path, DELETED)
                if entry.comparators[engine].none != "":
                    yield set_value("reason-blanked", target, document, path, {"none": ""})


def _revisions(files: Files) -> Iterator[Damage]:
    if sources := files.load(paths.HF_SOURCES, HfSources):
        for digest in sources.document.data["sources"]:
            if sources.value.pinned(digest):
                where = ["sources", digest, "hf", "revision"]
                yield set_value("revision-unpinned", digest[:12], sources.document, where, "main")


def _limits(files: Files) -> Iterator[Damage]:
    if thresholds := files.load(paths.THRESHOLDS, Thresholds):
        for where, entry in thresholds.value.entries.items():
            place = where.path
            name, document = place[-1], thresholds.document
            yield set_value("threshold-impossible", name, document, [*place, "min_cosine"], 1.5)
            if entry.basis:
                yield set_value("threshold-basis-deleted", name, document, [*place, "basis"], DELETED)
            if entry.min_cosine is not None and entry.max_mean_kl is None:
                yield set_value("threshold-null", name, document, [*place, "min_cosine"], None)


def drifts(files: Files) -> Iterator[Damage]:
    """What is well formed, and wrong only beside the rest of a project in the native layout."""
    for path in MANIFESTS:
        if found := files.find(path):
            yield replace_file("manifest-deleted", found, None, weakens=True, variety=path)
    surface = files.load(paths.SURFACE, Surface)
    if surface:
        commands = surface.document.data.get("commands", [])
        phantom = {"key": "zz-phantom", "path": ["zz-phantom"], "leaf": True, "generates": False, "args": []}
        yield set_value(
            "surface-verb-added", "zz-phantom", surface.document, ["commands"], [*commands, phantom]
        )
        for index, command in enumerate(surface.value.commands):
            if command.leaf:
                yield set_value(
                    "surface-verb-deleted", command.key, surface.document, ["commands", index], DELETED
                )
    if correspondence := files.load(paths.CORRESPONDENCE, Correspondence):
        document = correspondence.document
        for index, entry in enumerate(correspondence.value.verbs):
            if surface and surface.value.command(entry.name):
                yield set_value("entry-deleted", entry.name, document, ["verbs", index], DELETED)
            for engine in entry.counterparts:
                place, none = ("verbs", index, "comparators", engine), {"none": "nothing does this"}
                yield set_value(
                    "mapping-unmade", f"{entry.name} in {engine}", document, place, none, weakens=True
                )
    yield from _weaker_figures(files)


def _weaker_figures(files: Files) -> Iterator[Damage]:
    if ratchet := files.load(paths.RATCHET, Ratchet):
        for name, ceiling in ratchet.value.ceilings.items():
            yield set_value("ratchet-raised", name, ratchet.document, [name], ceiling + 1, weakens=True)
    if supported := files.load(paths.SUPPORTED, Supported):
        for index, model in enumerate(supported.value.models):
            yield set_value(
                "supported-model-deleted", model.name, supported.document, ["models", index], DELETED
            )
    if thresholds := files.load(paths.THRESHOLDS, Thresholds):
        document = thresholds.document
        for place, entry in thresholds.value.entries.items():
            name, floor = place.path[-1], entry.min_cosine
            if floor:
                yield set_value(
                    "threshold-lowered",
                    name,
                    document,
                    [*place.path, "min_cosine"],
                    floor * 0.99,
                    weakens=True,
                )
            if "[U]" not in str(entry.basis):
                yield set_value("threshold-unverified", name, document, [*place.path, "basis"], "[U] a guess")
