"""Parity cells, and the records that a project keeps, as series to plot."""

from crux_contracts.gate.documents import documents_below
from crux_contracts.gate.results import CellResults
from crux_contracts.model.formats import Format, recognise
from crux_contracts.parity.records import RECORD_FORMATS, Comparison, check_parity, read_comparison
from crux_contracts.parity.thresholds import Thresholds, model_names
from crux_contracts.project import paths
from crux_contracts.project.files import Files
from crux_contracts.project.tree import Tree
from crux_contracts.report.plot import Series


def cell_series(results: CellResults) -> list[Series]:
    """Each parity cell that has a fresh receipt."""
    series = []
    for record in results.records:
        cell, criteria = record.planned.cell, record.planned.job.criteria
        if cell.kind == "parity" and record.current and record.judgement and criteria.limits:
            seen = record.current.value.observations.get(criteria.subject)
            cosines = [one.cosine for one in (seen and seen.positions) or []]
            summary = "; ".join([record.verdict, *record.judgement.remarks, *record.judgement.reasons])
            passed, source = record.verdict == "GREEN", str(record.current.at())
            series.append(Series(cell.id, cosines, criteria.limits.min_cosine, passed, summary, source))
    return series


def recorded_series(tree: Tree) -> list[Series]:
    """Judged as `parity judge` would. One that cannot be judged is shown as failing, never left out."""
    files = Files(tree)
    thresholds = files.load(paths.THRESHOLDS, Thresholds)
    series = []
    for path in documents_below(files, paths.PARITY):
        documents = files.documents(path)
        kind = recognise(documents[0]) if documents else None
        if path == files.find(paths.THRESHOLDS) or (documents and not _is_parity(kind)):
            continue
        record = read_comparison(files, path)
        if record is None:
            series.append(Series(path, [], None, False, "malformed; `validate` says how", path))
        else:
            series.append(_series(record, thresholds.value if thresholds else None))
    return series


def _is_parity(kind: object) -> bool:
    return isinstance(kind, Format) and kind.name in RECORD_FORMATS


def _series(record: Comparison, thresholds: Thresholds | None) -> Series:
    entry = thresholds.for_model(record.model or "", record.reference) if thresholds else None
    faults = [f"there is no usable {paths.THRESHOLDS}"]
    if thresholds:
        faults = [finding.cause or finding.message for finding in check_parity(record, thresholds)]
    worst = record.worst
    figures = f"lowest {worst.cosine:.4f} at {worst.place}" if worst else "no cosine"
    name = model_names(record.model)[0] if record.model else record.file
    return Series(
        name + (f" on {record.host}" if record.host else ""),
        [row.cosine for row in sorted(record.rows, key=lambda row: row.position)],
        entry[1].min_cosine if entry else None,
        not faults,
        "; ".join([figures, *faults]),
        record.file,
    )
