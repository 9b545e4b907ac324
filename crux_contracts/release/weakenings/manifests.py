"""Manifests that owe less: fewer mappings, higher ceilings, smaller prompts, a vaguer surface."""

from collections.abc import Iterator

from crux_contracts.findings import Location
from crux_contracts.model.correspondence import Entry
from crux_contracts.model.ratchet import Ratchet
from crux_contracts.model.surface import Argument
from crux_contracts.plan.rungs import rung_tokens
from crux_contracts.project import paths
from crux_contracts.release.weakenings.requirements import Requirements, Weakening, lost

MANIFESTS = (
    paths.SURFACE,
    paths.CORRESPONDENCE,
    paths.RATCHET,
    paths.SUPPORTED,
    paths.HF_SOURCES,
    paths.THRESHOLDS,
)
_ROLES_THAT_OWE_NOTHING = ("other", "unknown")


def weakened(old: Requirements, new: Requirements) -> Iterator[Weakening]:
    for path in MANIFESTS:
        if old.project.files.find(path) and not new.project.files.find(path):
            yield Weakening(f"{path} dropped", Location(path))
    for part in (_correspondence, _ratchet, _rungs, _surface):
        yield from part(old, new)


def _correspondence(old: Requirements, new: Requirements) -> Iterator[Weakening]:
    before, after = old.project.correspondence, new.project.correspondence
    if before is None or after is None:
        return
    gone = lost(before.value.engines, after.value.engines)
    for engine in gone:
        yield Weakening(f"engine {engine} dropped", after.at("engines"))
    indexes = {entry.name: index for index, entry in reversed(list(enumerate(after.value.verbs)))}
    for was in before.value.verbs:
        now = after.value.entry(was.name)
        if now is None and was.counterparts:
            yield Weakening(f"verb {was.name} dropped", after.at("verbs", key=True))
        elif now is not None:
            at = after.at("verbs", indexes[was.name])
            yield from (Weakening(change, at) for change in _entry(was, now, gone))


def _entry(was: Entry, now: Entry, gone: list[str]) -> Iterator[str]:
    for engine in lost(was.counterparts, gone):
        if engine not in now.counterparts:
            yield f"mapping of {was.name} to {engine} turned into none"
            continue
        for argument in lost(was.counterparts[engine].args, now.counterparts[engine].args):
            yield f"mapping of {was.name} to {engine} drops {argument}"
    for mode in lost(was.modes, now.modes):
        yield f"mapping of {was.name} drops mode {mode}"
    if was.judged_by == "golden" and now.judged_by != "golden" and now.counterparts:
        yield f"mapping of {was.name} is no longer judged by golden answers"


def _ratchet(old: Requirements, new: Requirements) -> Iterator[Weakening]:
    before, after = (requirements.project.files.load(paths.RATCHET, Ratchet) for requirements in (old, new))
    if before and after:
        for name, was in before.value.ceilings.items():
            if (now := after.value.ceilings[name]) > was:
                yield Weakening(f"ratchet {name} raised from {was} to {now}", after.at(name))


def _rungs(old: Requirements, new: Requirements) -> Iterator[Weakening]:
    before, after = old.project.context_rungs, new.project.context_rungs
    if before and after:
        sizes = {rung.id: rung_tokens(before.value, rung) or 0 for rung in before.value.rungs}
        for index, rung in enumerate(after.value.rungs):
            was, now = sizes.get(rung.id, 0), rung_tokens(after.value, rung) or 0
            # A larger rung is no safe change either: a model with no room for it stops owing it.
            outgrown = any(was <= length < now for length in _context_lengths(new))
            if now < was or (was and outgrown):
                change = f"context {rung.id} resized from {was} to {now} tokens"
                yield Weakening(change, after.at("rungs", index))


def _context_lengths(requirements: Requirements) -> list[int]:
    inventories = [requirements.project.evidence.inventory(host) for host in requirements.config.value.hosts]
    return [file.context_length or 0 for one in inventories if one for file in one.value.models]


def _surface(old: Requirements, new: Requirements) -> Iterator[Weakening]:
    """A subject that says less about a verb it still has, and so is asked less."""
    before, after = old.project.surface, new.project.surface
    if before is None or after is None:
        return
    for index, now in enumerate(after.value.commands):
        was = before.value.command(now.key)
        if was is None or not (was.leaf and now.leaf):
            continue
        changes = [
            f"verb {now.key} {what}"
            for what, holds in (
                ("no longer generates", was.generates and not now.generates),
                ("no longer takes a model", was.takes_model and not now.takes_model),
                ("is now foreign", now.foreign and not was.foreign),
            )
            if holds
        ]
        known = {argument.spelling: argument for argument in before.value.arguments(was)}
        changes += [
            f"argument {argument.spelling} of {now.key} is no longer declared {known[argument.spelling].role}"
            for argument in after.value.arguments(now)
            if argument.spelling in known and _is_vaguer(known[argument.spelling], argument)
        ]
        yield from (Weakening(change, after.at("commands", index)) for change in changes)


def _is_vaguer(was: Argument, now: Argument) -> bool:
    return was.role not in _ROLES_THAT_OWE_NOTHING and now.role in _ROLES_THAT_OWE_NOTHING
