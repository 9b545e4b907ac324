"""The gate: list what is owed, state the facts of each obligation, and let the shapes decide."""

from collections.abc import Sequence
from typing import NamedTuple

from crux_contracts.aprender.cells import judge_cells
from crux_contracts.aprender.facts import holdings_by_digest, host_node, model_node
from crux_contracts.aprender.plan import RequiredHost, owed_cells, required_hosts
from crux_contracts.aprender.release import Release
from crux_contracts.check.effects import check_effects
from crux_contracts.check.upstream.host_receipt import receipt_node
from crux_contracts.check.upstream.kernels import kernel_nodes
from crux_contracts.check.upstream.release import context_rung_nodes, release_node
from crux_contracts.check.upstream.rows import Join, OwedCell, join_rows
from crux_contracts.check.upstream.tokenizers import tokenizer_nodes
from crux_contracts.findings import Report
from crux_contracts.project.files import Files
from crux_contracts.project.options import UpstreamOptions
from crux_contracts.shacl.node import Node


class Judged(NamedTuple):
    """`cells` hold the rows behind `report.cells`, in the same order."""

    report: Report
    cells: Sequence[OwedCell]


def gate_upstream(files: Files, options: UpstreamOptions) -> Report:
    return judge_upstream(files, options).report


def judge_upstream(files: Files, options: UpstreamOptions) -> Judged:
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

    report = Report([*release.findings, *findings], results, declined, release_details(release, join))
    return Judged(report.decided(), join.cells)


def release_details(release: Release, join: Join) -> dict[str, object]:
    return {
        "layout": "upstream",
        "version": release.version,
        "commit": release.commit,
        "receipts_commit": release.receipts_commit,
        "universe": "fixed" if release.options.surface is None else "derived",
        "orphan_rows": join.orphan_rows,
    }


def _release_nodes(release: Release, hosts: Sequence[RequiredHost], join: Join) -> list[Node]:
    models = holdings_by_digest(hosts)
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
