"""What a release may pass with, but must not keep quiet about; and hosts that measured different builds."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from crux_contracts.findings import Finding, Location
from crux_contracts.gate.facts import measure_command, source_changes, spell_change
from crux_contracts.gate.results import CellResults, Record
from crux_contracts.plan.owed import Plan
from crux_contracts.project.source import Changes
from crux_contracts.shacl.node import Node


def beyond(plan: Plan, others: Sequence[Plan]) -> list[Plan]:
    """The other plans, without the cells that this one owes."""
    owed = {planned.cell.id for planned in plan.cells} if others else set()
    return [replace(one, cells=[it for it in one.cells if it.cell.id not in owed]) for one in others]


def wider_profiles(others: Sequence[CellResults]) -> dict[str, Counter[str]]:
    """For each profile that owes cells which this one does not, the states of those cells."""
    return {
        str(other.plan.profile_name): Counter(record.result.state for record in other.records)
        for other in others
        if other.records
    }


def verdict_node(
    results: CellResults, listing: Mapping[str, str] | None, wider: Mapping[str, Counter[str]]
) -> Node:
    config, readiness = results.project.config, results.project.readiness
    assert config and readiness
    facts = {
        "commitsDiffer": _differing_commits(results) if listing is None else (),
        "notRebuilt": tuple(_not_rebuilt(results, listing))
        if listing is not None and not config.value.subject.build
        else (),
        "comparatorAbsent": _absent_comparators(results),
        "widerFailure": tuple(
            f"{states['failed']} in {name}" for name, states in wider.items() if states["failed"]
        ),
    }
    places: dict[str, Location] = {
        "commitsDiffer": config.at("hosts", key=True),
        "notRebuilt": config.at("subject", key=True),
        "comparatorAbsent": config.at("engines", key=True),
        "widerFailure": readiness.at("profiles", key=True),
    }
    return Node("Verdict", "the release", facts, places.get)


def unconfirmed_cells(results: CellResults) -> list[Finding]:
    return [
        _warning("cell-unconfirmed", record, f"is GREEN, but {record.judgement.unconfirmed}")
        for record in results.records
        if record.judgement and record.judgement.unconfirmed and record.verdict == "GREEN"
    ]


def own_baselines(results: CellResults) -> Iterator[Finding]:
    """One for each host on which the baseline is the subject's own build."""
    project, profile = results.project, results.plan.profile
    if not (profile and profile.baseline and project.readiness):
        return
    compared = (one for one in results.records if profile.baseline in one.planned.job.criteria.comparators)
    receipts = (record.current.value for record in compared if record.current)
    hosts = {
        one.host
        for one in receipts
        if (seen := one.observations.get(profile.baseline)) and seen.build == one.inputs.binary
    }
    inventories = filter(None, map(project.evidence.inventory, results.plan.hosts))
    hosts |= {one.value.host for one in inventories if profile.baseline in one.value.subject.twins}
    at = project.readiness.at("profiles", results.plan.profile_name or "", "baseline")
    for host in sorted(hosts):
        message = f"on {host}, the baseline `{profile.baseline}` is the subject's own build"
        yield Finding("baseline-is-subject", message, at, "warning")


def no_reply_passed(results: CellResults, covered: Collection[str]) -> list[Finding]:
    """A GREEN `inspect` or `tok` is enough to pass, though every answer may be a known failure."""
    asked = [record for record in results.records if record.planned.job.criteria.owes == "answer"]
    if not asked or not all(record.planned.cell.id in covered for record in asked):
        return []
    return [
        Finding(
            "no-reply-passed", "every cell that asks for an answer is a known failure", severity="warning"
        )
    ]


def older_receipts(results: CellResults) -> Iterator[Finding]:
    for record in results.records:
        if record.is_revised and record.current:
            stored = record.current.value
            message = (
                f"was stored as {stored.verdict} under protocol {stored.protocol}, and is {record.verdict}"
            )
            yield _warning("verdict-revised", record, message, measure_command(results, stored.host))


def _warning(rule: str, record: Record, message: str, hint: str | None = None) -> Finding:
    cell, at = record.planned.cell.id, record.current.at() if record.current else None
    return Finding(rule, f"{cell}: {message}", at, "warning", cell, hint)


def _commits(results: CellResults) -> dict[str, str]:
    inventories = {host: results.project.evidence.inventory(host) for host in results.plan.hosts}
    reported = {host: one.value.subject.commit for host, one in inventories.items() if one}
    return {host: commit.lower() for host, commit in reported.items() if commit}


def _differing_commits(results: CellResults) -> tuple[str, ...]:
    """With no source to hold them to, the commits are all that ties the hosts' builds together."""
    commits = _commits(results)
    longest = max(commits.values(), key=len, default="")
    if all(longest.startswith(commit) for commit in commits.values()):
        return ()
    return tuple(f"{commit} on {host}" for host, commit in commits.items())


def _not_rebuilt(results: CellResults, listing: Mapping[str, str]) -> Iterator[str]:
    """A binary that reports no commit, and was measured under an earlier source too, may predate this one."""
    settled, since = set(_commits(results)), source_changes(results, listing)
    for record in results.records:
        host, first = record.planned.cell.host, None
        if record.current and len(record.attempts) > 1 and host not in settled:
            build = record.current.job.binary, record.current.job.setup
            first = next(one for one in record.attempts if (one.job.binary, one.job.setup) == build)
        if first and first.source != results.source and (moved := since(first)) != Changes([], [], []):
            settled.add(host)
            yield f"on {host} ({spell_change(moved)})"


def _absent_comparators(results: CellResults) -> tuple[str, ...]:
    cells: Counter[str] = Counter()
    reasons: dict[str, str | None] = {}
    for record in results.records:
        if record.judgement and record.verdict == "GREEN":
            for name, outcome in record.judgement.comparators.items():
                if not outcome.measured:
                    cells[name] += 1
                    reasons.setdefault(name, outcome.why)
    return tuple(f"{name} in {count} ({reasons[name]})" for name, count in cells.items())
