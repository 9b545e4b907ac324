"""The owed cells, how each stands, and the time that the rest would take on each host."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import median

from crux_contracts.aprender.cells import cell_results
from crux_contracts.aprender.gate import release_details
from crux_contracts.aprender.plan import owed_cells, required_hosts
from crux_contracts.aprender.release import Release
from crux_contracts.check.projection import Projection
from crux_contracts.check.upstream.rows import OwedCell, join_rows
from crux_contracts.errors import CannotJudge
from crux_contracts.findings import CellResult, Report, has_errors
from crux_contracts.project.files import Files
from crux_contracts.project.options import UpstreamOptions

_LONGEST_CELL_MS = 7 * 24 * 3600 * 1000


def plan_upstream(files: Files, options: UpstreamOptions) -> Report:
    """Only what is wrong with the files is a finding here: a missing cell is work to do."""
    release = Release(files, options)
    hosts = required_hosts(release)
    join = join_rows(release, hosts, owed_cells(release, hosts))
    if not join.cells and not has_errors(release.findings):
        raise CannotJudge("the release owes no cell", "`crux-contracts gate` says what is lacking.")
    results = cell_results(join.cells)
    projection = _projection(join.cells, results)
    details = {**release_details(release, join), "projection": [host._asdict() for host in projection]}
    notes = [*map(str, projection)]
    return Report(release.findings, results, details=details, notes=notes, cells_must_pass=False)


def _projection(cells: Sequence[OwedCell], results: Sequence[CellResult]) -> list[Projection]:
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
    projections = []
    for host, counts in waiting.items():
        timed = {like: count for like, count in counts.items() if count and like in medians}
        seconds = sum(count * medians[like] for like, count in timed.items()) / 1000 if timed else None
        projections.append(Projection(host, counts.total(), counts.total() - sum(timed.values()), seconds))
    return projections
