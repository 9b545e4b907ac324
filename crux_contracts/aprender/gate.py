"""`gate`, `plan` and `validate` in aprender's layout.

The gate lists what is owed, states the facts about each requirement, and lets the shapes decide.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import median
from typing import NamedTuple

from crux_contracts.aprender.cells import Join, OwedCell, cell_results, join_rows, judge_cells
from crux_contracts.aprender.facts import (
    context_rung_nodes,
    host_node,
    kernel_nodes,
    model_node,
    models_by_digest,
    release_node,
    tokenizer_nodes,
)
from crux_contracts.aprender.host_receipt import receipt_node
from crux_contracts.aprender.plan import RequiredHost, owed_cells, required_hosts
from crux_contracts.aprender.release import Release, no_project
from crux_contracts.errors import CannotJudge
from crux_contracts.findings import CellResult, Report, has_errors
from crux_contracts.gate.documents import check_file, documents_below
from crux_contracts.gate.effects import check_effects
from crux_contracts.gate.time_estimate import TimeEstimate
from crux_contracts.model.formats import Format, recognise
from crux_contracts.project import paths
from crux_contracts.project.files import Files
from crux_contracts.project.options import UpstreamOptions
from crux_contracts.shacl.node import Node

_LAYOUT = "layout: aprender, since there is no crux.yaml"
_LONGEST_CELL_MS = 7 * 24 * 3600 * 1000


class Judged(NamedTuple):
    """`cells` hold the rows behind `report.cells`, in the same order."""

    report: Report
    cells: Sequence[OwedCell]


def gate_release(files: Files, options: UpstreamOptions) -> Report:
    return judge_release(files, options).report


def judge_release(files: Files, options: UpstreamOptions) -> Judged:
    release = Release(files, options)
    hosts = required_hosts(release)
    cells = owed_cells(release, hosts)
    join = join_rows(release, hosts, cells)
    findings, results = judge_cells(join.cells, _release_nodes(release, hosts, join))

    by_name = {host.name: host for host in hosts}
    outputs = _outputs(join.cells) if release.surface else {}
    findings += check_effects(cells, outputs, lambda cell: by_name[cell.host].owed_by(cell))
    declined = None
    if release.surface is not None:
        from crux_contracts.aprender.surface import check_surface

        from_surface, declined = check_surface(release, release.surface, join.cells)
        findings += from_surface

    details, refusals = _details(release, join), {cell.id for cell in cells if not cell.fits}
    report = Report(
        [*release.findings, *findings], results, declined, details, [_LAYOUT], refusal_cells=refusals
    )
    return Judged(report.decided(), join.cells)


def _details(release: Release, join: Join) -> dict[str, object]:
    return {
        "layout": "upstream",
        "version": release.version,
        "commit": release.commit,
        "receipts_commit": release.receipts_commit,
        "universe": "fixed" if release.options.surface is None else "derived",
        "orphan_rows": join.orphan_rows,
    }


def _release_nodes(release: Release, hosts: Sequence[RequiredHost], join: Join) -> list[Node]:
    models = models_by_digest(hosts)
    return [
        release_node(release, hosts, len(join.cells)),
        *(host_node(release, host, join.unkeyed[host.name]) for host in hosts),
        *(receipt_node(receipt) for host in hosts for receipt in host.receipts),
        *kernel_nodes(release, hosts),
        *context_rung_nodes(release.context_rungs),
        *map(model_node, models.values()),
        *tokenizer_nodes(release, models),
    ]


def _outputs(cells: Sequence[OwedCell]) -> dict[str, str]:
    """What each cell printed. A cell with several rows has no one output."""
    return {
        cell.id: digest.lower()
        for cell, _, rows in cells
        if len(rows) == 1 and (digest := rows[0].values.get("output_sha256"))
    }


def list_release(files: Files, options: UpstreamOptions) -> Report:
    """Only what is wrong with the files is a finding here: a missing cell is work to do."""
    release = Release(files, options)
    hosts = required_hosts(release)
    join = join_rows(release, hosts, owed_cells(release, hosts))
    if not join.cells and not has_errors(release.findings):
        raise CannotJudge("the release owes no cell", "`crux-contracts gate` says what is lacking.")
    results = cell_results(join.cells)
    estimate = _estimates(join.cells, results)
    details = {**_details(release, join), "projection": [host._asdict() for host in estimate]}
    notes = [_LAYOUT, *map(str, estimate)]
    return Report(release.findings, results, details=details, notes=notes, cells_must_pass=False)


def _estimates(cells: Sequence[OwedCell], results: Sequence[CellResult]) -> list[TimeEstimate]:
    """A cell takes the median `wall_ms` of the rows of its verb and rung. Nothing is guessed."""
    times = defaultdict(list)
    waiting: dict[str, Counter[object]] = defaultdict(Counter)
    for (cell, _, rows), result in zip(cells, results, strict=True):
        like = cell.verb, cell.rung.id if cell.rung else None
        waiting[cell.host][like] += result.state != "passed"
        for row in rows:
            spent = row.values.get("wall_ms")
            if isinstance(spent, int | float) and 0 <= spent <= _LONGEST_CELL_MS:
                times[like].append(spent)
    medians: dict[object, float] = {like: median(spent) for like, spent in times.items()}
    estimates = []
    for host, counts in waiting.items():
        timed = {like: count for like, count in counts.items() if count and like in medians}
        seconds = sum(count * medians[like] for like, count in timed.items()) / 1000 if timed else None
        estimates.append(TimeEstimate(host, counts.total(), counts.total() - sum(timed.values()), seconds))
    return estimates


def validate_checkout(files: Files) -> Report:
    """Each document of a known format below `contracts/` and `evidence/`, by itself. No cell is owed."""
    documents = [*documents_below(files, paths.CONTRACTS), *documents_below(files, paths.EVIDENCE)]
    findings = [finding for path in documents for finding in check_file(files, path, named=False)]
    known = sum(
        any(isinstance(recognise(each), Format) for each in files.documents(path)) for path in documents
    )
    if not (known or files.findings):
        raise no_project()
    notes = [
        _LAYOUT,
        f"Checked {known} of {len(documents)} documents; the rest are in no known format.",
        "`crux-contracts gate --release-version VERSION --release-commit SHA` looks for the owed receipts.",
    ]
    return Report(
        [*files.findings, *findings], details={"layout": "upstream", "documents": known}, notes=notes
    )
