"""The facts about each host: that it has an inventory, and measured the commands that the snapshot lists."""

from collections.abc import Iterator

from crux_contracts.check.cells import measure_command
from crux_contracts.check.ledger import Ledger
from crux_contracts.findings import Finding, Location
from crux_contracts.model.parse import parse_content
from crux_contracts.model.surface import Surface
from crux_contracts.plan.owed import plan_release
from crux_contracts.project import paths
from crux_contracts.shacl.node import Node


def host_nodes(ledger: Ledger) -> Iterator[Node]:
    for host in ledger.plan.hosts:
        yield _host_node(ledger, host)


def _host_node(ledger: Ledger, host: str) -> Node:
    project = ledger.project
    inventory = project.evidence.inventory(host)
    if inventory is None or inventory.value.host != host:
        declared = project.config.at("hosts", host, key=True) if project.config else Location(paths.CONFIG)
        hint = measure_command(ledger, host)
        return Node("MeasuredHost", f"host {host}", {"hasInventory": False}, lambda _: declared, hint=hint)
    facts = {"hasInventory": True, "surfaceChanged": _other_surface(ledger, host) is not None or None}
    return Node("MeasuredHost", f"host {host}", facts, lambda _: inventory.at("subject", "surface"))


def _other_surface(ledger: Ledger, host: str) -> str | None:
    """The digest of the command tree that the host measured, if that is not the snapshot's."""
    project = ledger.project
    inventory = project.evidence.inventory(host)
    if not (inventory and project.surface and project.config and project.config.value.subject.surface):
        return None
    measured = inventory.value.subject.surface or "unrecorded"
    return None if measured == project.surface.value.tree_digest() else measured


def underived_cells(ledger: Ledger) -> list[Finding]:
    """The cells that the measured subject owes beyond the snapshot's, where `derive` was skipped."""
    digests = {digest for host in ledger.plan.hosts if (digest := _other_surface(ledger, host))}
    if not digests:
        return []
    owed = {obligation.cell.id for obligation in ledger.plan.obligations}
    findings = {
        obligation.cell.id: Finding(
            "cell-underived",
            f"{obligation.cell.id}: is owed by the measured subject, but not yet by the snapshot",
            obligation.owed_by,
            cell=obligation.cell.id,
        )
        for digest in sorted(digests)
        if (surface := _kept_surface(ledger, digest))
        for obligation in plan_release(ledger.project, ledger.plan.profile_name, surface=surface).obligations
        if obligation.cell.id not in owed and obligation.cell.id not in ledger.attempts
    }
    return list(findings.values())


def _kept_surface(ledger: Ledger, digest: str) -> Surface | None:
    loaded, _ = parse_content("surface.json", ledger.project.evidence.blob(digest) or b"", Surface)
    return loaded.value if loaded else None
