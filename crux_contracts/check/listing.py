"""`plan` in our own layout: the owed cells, how each stands, and the time that the rest will take."""

from crux_contracts.check.known_failures import KnownFailures
from crux_contracts.check.ledger import open_ledger, source_listing
from crux_contracts.check.projection import project_time
from crux_contracts.check.summary import describe
from crux_contracts.findings import Report
from crux_contracts.project.project import Project


def list_cells(project: Project, profile: str | None) -> Report:
    ledger = open_ledger(project, profile, source_listing(project))
    known = KnownFailures(ledger).listed
    details, notes = describe(ledger, known)
    projections = project_time(ledger)
    cells = [record.result for record in ledger.records]
    unknown = [host for host in ledger.plan.hosts if project.evidence.inventory(host) is None]
    notes += [f"{host} has no inventory yet; `measure` will find its models" for host in unknown]
    findings = [*project.reading_findings, *ledger.plan.findings]
    return Report(
        findings=findings,
        cells=cells,
        declined=None if cells or findings or unknown else "the profile owes no cell",
        details={**details, "projection": [projection._asdict() for projection in projections]},
        notes=[*notes, *map(str, projections)],
        known_failures=known,
        cells_must_pass=False,
    )
