"""From a project to its verdict, in one function. `validate` takes the same path, and asks for less."""

from dataclasses import dataclass

from crux_contracts.findings import Report, has_errors
from crux_contracts.gate.controls import broken_controls
from crux_contracts.gate.documents import check_documents, check_receipts
from crux_contracts.gate.facts import state_facts, underived_cells
from crux_contracts.gate.freshness import NONE_REPLACED, Replaced
from crux_contracts.gate.identity import (
    doubts_of_identity,
    of_unknown_origin,
    unidentified_servers,
    unknown_origin,
)
from crux_contracts.gate.known_failures import KnownFailures
from crux_contracts.gate.manifests import stale_manifests
from crux_contracts.gate.outputs import OutputComparison
from crux_contracts.gate.parity import host_agreement, unknown_keys
from crux_contracts.gate.refusals import explained
from crux_contracts.gate.replies import suspect_replies
from crux_contracts.gate.results import CellResults, results_of_each, source_listing
from crux_contracts.gate.summary import describe, describe_gaps
from crux_contracts.gate.user_rules.apply import check_user_rules
from crux_contracts.gate.warnings import (
    beyond,
    no_reply_passed,
    older_receipts,
    unconfirmed_cells,
    unproven,
    verdict_node,
    wider_profiles,
)
from crux_contracts.plan.owed import plan_release
from crux_contracts.plan.sendable import UNSENDABLE
from crux_contracts.project.project import Project
from crux_contracts.project.source import source_digest
from crux_contracts.shacl.apply import apply_shapes

SHAPES = "release-readiness.ttl"

_REASONS_SHOWN = 3


@dataclass(frozen=True)
class Assessment:
    report: Report
    results: CellResults


def assess(
    project: Project,
    profile: str | None = None,
    *,
    gate: bool,
    history: Report | None = None,
    replaced: Replaced = NONE_REPLACED,
    is_tag: bool = False,
) -> Assessment:
    """`validate` asks for a consistent receipt of each cell. The gate also asks that it is GREEN and of
    today's source.

    `history` is what git says: whether the tag fits the version, and what was weakened since the last
    release. `replaced` are the files of this machine that are no longer those that it measured. A verdict
    that `is_tag` also needs proof that the program came from the source.
    """
    history = history or Report()

    # 1. List the source, while starting git is still cheap. Then load every document.
    listing = source_listing(project) if gate else None
    source = None if listing is None else source_digest(listing)
    findings = list(check_documents(project, gate=gate))

    # 2. Plan what is owed. The other profiles are planned too, so that a misspelt name in them shows.
    plan = plan_release(project, profile)
    profiles = project.readiness.value.profiles if project.readiness and plan.profile else {}
    others = [plan_release(project, name) for name in profiles if name != plan.profile_name]
    findings += [one for other in others for one in other.findings if one.rule == "name-unknown"]

    # 3. Judge each receipt again as it is read, and match each owed cell with its last fresh one.
    plans = [plan, *(beyond(plan, others) if gate else ())]
    results, *outside_profile = results_of_each(project, plans, source, whole=not gate, replaced=replaced)
    findings += check_receipts(project, gate=gate)
    # An adapter refuses what it cannot send, so that matters here only while a cell is open.
    is_settled = bool(plan.findings and results.records) and not any(
        record.needs_measuring for record in results.records
    )
    findings += [one for one in plan.findings if not (is_settled and one.rule == UNSENDABLE)]

    # 4. Set the known failures beside the RED cells.
    known = KnownFailures(results)
    details, notes = describe(results, known.listed)
    if plan.profile:
        findings += [*stale_manifests(project), *underived_cells(results), *unknown_keys(project, plan.hosts)]
    findings += [*known.findings(others), *older_receipts(results)]

    # 5. State the facts and apply the shapes, ours and then the project's. They can only add findings.
    nodes = state_facts(results, listing, known, gate=gate)
    if gate:
        outputs, wider = OutputComparison(results, known.covered), wider_profiles(outside_profile)
        unconfirmed = unconfirmed_cells(results)
        nodes += [
            *outputs.nodes(),
            *([verdict_node(results, listing, outside_profile)] if plan.profile else []),
        ]
        findings += [
            *outputs.findings(),
            *host_agreement(results),
            *unconfirmed,
            *doubts_of_identity(results, listing),
            *unproven(results),
            *suspect_replies(results),
            *no_reply_passed(results, known.covered),
        ]
        describe_gaps(len(unconfirmed), wider, details, notes)
        notes += unidentified_servers(results)
        if hosts := of_unknown_origin(results, listing):
            details["build_origin_unknown"] = hosts
            finding = unknown_origin(results, hosts)
            findings += [finding] if is_tag else []
            notes += [] if is_tag else [f"`tag` will refuse: {finding.message} (explain {finding.rule})"]
    findings += [*explained(apply_shapes(SHAPES, nodes), results), *check_user_rules(project, nodes)]

    # 6. Decide.
    report = Report(
        findings=list(dict.fromkeys([*project.reading_findings, *findings, *history.findings])),
        cells=[record.result for record in results.records],
        declined=_why_declined(results, known) if gate else None,
        details={**details, **history.details},
        notes=[*notes, *history.notes],
        known_failures=known.listed,
        cells_must_pass=gate,
        refusal_cells={one.cell.id for one in plan.cells if one.job.criteria.owes_a_refusal},
    )
    return Assessment(report.decided() if gate else report, results)


def _why_declined(results: CellResults, known: KnownFailures) -> str | None:
    """An unexcused RED cell, or a mistake in the contract, refuses whatever the controls say."""
    red = {record.planned.cell.id for record in results.records if record.verdict == "RED"}
    if red - known.covered or has_errors(results.plan.findings):
        return None
    reasons = broken_controls(results)
    more = len(reasons) - _REASONS_SHOWN
    return "; ".join(reasons[:_REASONS_SHOWN]) + (f" (and {more} more)" if more > 0 else "") or None
