"""A whole project in our own layout: `validate`, and the gate, which is that and more."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from crux_contracts.check.caveats import older_receipts, unconfirmed_cells, verdict_node, wider_profiles
from crux_contracts.check.cells import cell_nodes, with_causes
from crux_contracts.check.controls import broken_controls
from crux_contracts.check.drift import drift
from crux_contracts.check.file import check_file
from crux_contracts.check.history import history_nodes
from crux_contracts.check.hosts import host_nodes, underived_cells
from crux_contracts.check.known_failures import KnownFailures
from crux_contracts.check.ledger import Ledger, open_ledger, source_listing
from crux_contracts.check.named import documents_below
from crux_contracts.check.outputs import Outputs
from crux_contracts.check.own_rules.apply import check_own_rules
from crux_contracts.check.parity import host_agreement, unknown_keys
from crux_contracts.check.summary import describe
from crux_contracts.findings import Finding, Location, Report, has_errors
from crux_contracts.plan.owed import Plan, plan_release
from crux_contracts.project import paths
from crux_contracts.project.project import Project
from crux_contracts.project.source import idle_patterns
from crux_contracts.shacl.apply import apply_shapes
from crux_contracts.shacl.node import Node

SHAPES = "release-readiness.ttl"


@dataclass(frozen=True)
class Assessment:
    report: Report
    ledger: Ledger


def assess(project: Project, profile: str | None = None, *, gate: bool) -> Assessment:
    """`validate` asks for a true receipt of each cell; the gate, that it is GREEN and of today's source."""
    listing = source_listing(project) if gate else None
    ledger = open_ledger(project, profile, listing)
    plan, known = ledger.plan, KnownFailures(ledger)
    findings = [*_document_findings(project, gate=gate), *plan.findings]
    nodes: list[Node] = []
    if plan.profile is not None:
        nodes = [
            _release_node(ledger, listing),
            *host_nodes(ledger),
            *cell_nodes(ledger, listing, known, gate=gate),
            *history_nodes(ledger),
        ]
        findings += [*drift(project), *underived_cells(ledger), *unknown_keys(project, plan.hosts)]
    others = _other_plans(project, plan)
    findings += [one for other in others for one in other.findings if one.rule == "name-unknown"]
    findings += [*known.findings(others), *older_receipts(ledger)]
    details, notes = describe(ledger, known.listed)
    if gate:
        outputs, wider = Outputs(ledger, known.covered), wider_profiles(ledger, others)
        nodes += [*outputs.nodes(), *([verdict_node(ledger, listing, wider)] if plan.profile else [])]
        unconfirmed = unconfirmed_cells(ledger)
        findings += [*outputs.findings(), *host_agreement(ledger), *unconfirmed]
        details["unconfirmed_cells"] = len(unconfirmed)
        notes += [f"passed cells that no comparator confirmed: {len(unconfirmed)}"] if unconfirmed else []
        details["unmeasured_in_wider_profiles"] = {name: states["missing"] for name, states in wider.items()}
        details["failed_in_wider_profiles"] = {name: states["failed"] for name, states in wider.items()}
        notes += [
            f"profile {name} owes {states.total()} more cells: "
            f"{states['missing']} not measured, {states['failed']} failed"
            for name, states in wider.items()
        ]
    findings += [*with_causes(apply_shapes(SHAPES, nodes), ledger), *check_own_rules(project, nodes)]
    report = Report(
        findings=list(dict.fromkeys([*project.reading_findings, *findings])),
        cells=[record.result for record in ledger.records],
        declined=_why_declined(ledger, known) if gate else None,
        details=details,
        notes=notes,
        known_failures=known.listed,
        cells_must_pass=gate,
    )
    return Assessment(report.decided() if gate else report, ledger)


def _document_findings(project: Project, *, gate: bool) -> Iterator[Finding]:
    files, evidence = project.files, project.evidence
    listed = [*documents_below(files, paths.CONTRACTS), *documents_below(files, paths.EVIDENCE)]
    for path in filter(None, [files.find(paths.CONFIG), *listed]):
        if not path.startswith(f"{paths.RECEIPTS}/"):
            yield from check_file(files, path, gate=gate, named=False)
    for store in evidence.stores:
        for path in (*store.receipt_files, *store.inventories):
            yield from check_file(store.files, path, gate=gate, named=False)
        for path in store.strays:
            yield Finding(
                "file-stray", f"{path} is among the receipts but is not one", Location(path), "warning"
            )


def _release_node(ledger: Ledger, listing: Mapping[str, str] | None) -> Node:
    project, plan = ledger.project, ledger.plan
    assert project.config and project.readiness and plan.profile_name
    source = project.config.value.subject.source
    idle = idle_patterns(listing, source) if listing is not None and source != "elsewhere" else []
    facts = {
        "version": project.version,
        "owesCells": bool(plan.obligations),
        "idleSourcePattern": tuple(idle),
    }
    places = {
        "version": project.config.at("subject"),
        "owesCells": project.readiness.at("profiles", plan.profile_name),
        "idleSourcePattern": project.config.at("subject", "source"),
    }
    return Node("Release", "the release", facts, places.get)


def _other_plans(project: Project, plan: Plan) -> list[Plan]:
    names = project.readiness.value.profiles if project.readiness and plan.profile else {}
    return [plan_release(project, name) for name in names if name != plan.profile_name]


def _why_declined(ledger: Ledger, known: KnownFailures) -> str | None:
    """An unexcused RED cell, or a mistake in the contract, refuses whatever the controls say."""
    red = {record.obligation.cell.id for record in ledger.records if record.verdict == "RED"}
    if red - known.covered or has_errors(ledger.plan.findings):
        return None
    reasons = broken_controls(ledger)
    more = f" (and {len(reasons) - 3} more)" if len(reasons) > 3 else ""
    return "; ".join(reasons[:3]) + more if reasons else None
