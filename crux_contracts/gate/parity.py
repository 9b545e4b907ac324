"""What the gate asks of parity beyond each cell: hosts agree, and the thresholds name what exists."""

from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING

from crux_contracts.findings import Finding
from crux_contracts.gate.results import CellResults
from crux_contracts.model.parse import Loaded
from crux_contracts.model.readiness import SELF
from crux_contracts.parity.logits import rows_of, worst_of
from crux_contracts.parity.thresholds import Thresholds, model_names
from crux_contracts.plan.built_in import DRIFT_SETS
from crux_contracts.plan.scope import unknown_name
from crux_contracts.project import paths
from crux_contracts.project.project import Project

if TYPE_CHECKING:  # Most projects have no thresholds, and their gate need not load these.
    from crux_contracts.parity.records import Lowest


def host_agreement(results: CellResults) -> list[Finding]:
    thresholds = results.project.files.load(paths.THRESHOLDS, Thresholds) if results.plan.profile else None
    if thresholds is None:
        return []
    from crux_contracts.parity.records import check_agreement

    return check_agreement(_lowest(results), thresholds.value)


def _lowest(results: CellResults) -> "Iterator[Lowest]":
    """A cell that did not pass is refused by itself."""
    from crux_contracts.parity.records import Lowest

    for record in results.records:
        cell, job = record.planned.cell, record.planned.job
        if cell.kind != "parity" or record.current is None or record.verdict != "GREEN":
            continue
        worst = worst_of(rows_of(record.current.value.observations[job.criteria.subject].positions or []))
        if worst and worst.cosine is not None:
            about = (job.request.model, job.request.lane, *job.criteria.comparators)
            yield Lowest(cell.id, about, cell.host, job.request.model, worst.cosine, record.current.at)


def unknown_keys(project: Project, hosts: Collection[str]) -> Iterator[Finding]:
    """A misspelt name leaves a looser entry in force.

    Models are known from inventories, so theirs wait until each of `hosts` has one.
    """
    loaded = project.files.load(paths.THRESHOLDS, Thresholds)
    if loaded is None or project.config is None:
        return
    thresholds, references = loaded.value, [*project.config.value.engines, SELF]
    keys: list[tuple[str, tuple[str, ...], str, Collection[str]]] = [
        ("engine", ("references", name), name, references) for name in thresholds.references
    ]
    for model, budgets in thresholds.drift.items():
        keys += [("drift set", ("drift", model, name), name, DRIFT_SETS) for name in budgets]
    if all(map(project.evidence.inventory, hosts)):
        models = {name for file in _model_files(project, loaded) for name in model_names(file)}
        places = [place.path for place in thresholds.entries if place.model is not None]
        places += [("drift", model) for model in thresholds.drift]
        keys += [("model", path, model_names(path[-1])[0], models) for path in places]
    for what, path, name, known in keys:
        if name not in known:
            yield unknown_name(what, name, known, loaded.at(*path, key=True))


def _model_files(project: Project, thresholds: Loaded[Thresholds]) -> Iterator[str]:
    """Those that a host holds, that `crux.yaml` names, or that a sentinel is of."""
    from crux_contracts.parity.calibration import named_record

    assert project.config
    config = project.config.value
    for inventory in filter(None, map(project.evidence.inventory, config.hosts)):
        yield from (model.file for model in inventory.value.models)
    yield from (one.file for one in config.models.values() if one.file and not set(one.file) & set("*?["))
    for sentinel in thresholds.value.sentinels:
        record = named_record(thresholds, project.files, sentinel)
        if not isinstance(record, str) and record.model:
            yield record.model
