"""Parity that may be further off, and parity that is no longer shown."""

from collections.abc import Iterator, Sequence
from itertools import product

from crux_contracts.findings import Location
from crux_contracts.gate.documents import documents_below
from crux_contracts.model.formats import Format, recognise
from crux_contracts.model.parse import Loaded
from crux_contracts.parity.thresholds import Calibration, Place, Thresholds
from crux_contracts.project import paths
from crux_contracts.release.weakenings.requirements import Requirements, Weakening, lost

_FLOORS = ("min_cosine", "min_top1", "min_positions")


def weakened(old: Requirements, new: Requirements) -> Iterator[Weakening]:
    for record in lost(_records(old), _records(new)):
        yield Weakening(f"parity of {record} is no longer recorded", Location(paths.THRESHOLDS))
    before, after = (
        requirements.project.files.load(paths.THRESHOLDS, Thresholds) for requirements in (old, new)
    )
    if before and after:
        yield from _limits(before.value, after)
        yield from _drift(before.value, after)


def _records(requirements: Requirements) -> list[str]:
    """A record is judged wherever one is found, so deleting one that fails would turn the gate green."""
    files, found = requirements.project.files, []
    for path in documents_below(files, paths.PARITY):
        formats = [one.name for one in map(recognise, files.documents(path)) if isinstance(one, Format)]
        if "parity-record" in formats:
            from crux_contracts.parity.records import ParityRecord

            records = [loaded.value for loaded in files.load_all(path, ParityRecord)]
            found += [f"{one.model.file} on {one.host} with {one.reference.engine}" for one in records]
    return found


def _eased(name: str, was: object, now: object, keys: Sequence[str]) -> Iterator[tuple[str, str]]:
    for key in keys:
        before, after = getattr(was, key), getattr(now, key, None)
        if before is not None and after is None:
            yield key, f"{name} drops {key}"
        elif (
            before is not None
            and after is not None
            and (after < before if key in _FLOORS else after > before)
        ):
            yield key, f"{name} {'lowers' if key in _FLOORS else 'raises'} {key} from {before} to {after}"


def _limits(was: Thresholds, after: Loaded[Thresholds]) -> Iterator[Weakening]:
    """An entry replaces the default, so a new one can ask for less, and so can the loss of one."""
    now = after.value
    for key, change in _eased("parity", was, now, ("min_positions", "host_tolerance")):
        yield Weakening(change, after.at(key))
    places = [*was.entries, *now.entries]
    models = dict.fromkeys(["default", *(place.model for place in places if place.model)])
    for model, reference in product(models, dict.fromkeys([None, *(place.reference for place in places)])):
        if (held := was.for_model(model, reference)) is None:
            continue
        place, threshold = now.for_model(model, reference) or (Place(), None)
        if reference not in (held[0].reference, place.reference):
            continue  # the same pair of entries as for any reference
        name = f"threshold {model}" + (f" against {reference}" if reference else "")
        for key, change in _eased(name, held[1], threshold, ("min_cosine", "max_mean_kl")):
            yield Weakening(change, after.at(*place.path, key))
        if (
            isinstance(held[1].basis, Calibration)
            and threshold
            and not isinstance(threshold.basis, Calibration)
        ):
            yield Weakening(f"{name} is no longer calibrated", after.at(*place.path, "basis"))
    kept = [(sentinel.sha256, sentinel.expect) for sentinel in now.sentinels]
    for sentinel in was.sentinels:
        if (sentinel.sha256, sentinel.expect) not in kept:
            yield Weakening(f"sentinel {sentinel.file} dropped", after.at("sentinels"))


def _drift(was: Thresholds, after: Loaded[Thresholds]) -> Iterator[Weakening]:
    now = after.value
    named = [(model, name) for one in (was, now) for model, budgets in one.drift.items() for name in budgets]
    for model, name in dict.fromkeys(named):
        if budget := was.drift_budget(model, name):
            keys = ("max_kl", "max_perplexity_ratio", "min_top1")
            for key, change in _eased(
                f"drift of {model} on {name}", budget, now.drift_budget(model, name), keys
            ):
                yield Weakening(change, after.at("drift", model, name, key))
