"""What is true of the release as a whole: what it must not keep quiet about, and what refuses it."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from crux_contracts.findings import Finding, Location
from crux_contracts.gate.facts import measure_command
from crux_contracts.gate.identity import not_rebuilt
from crux_contracts.gate.known_failures import KnownFailures
from crux_contracts.gate.results import CellResults, Record
from crux_contracts.model.listing import first_few
from crux_contracts.plan.owed import Plan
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
    results: CellResults, listing: Mapping[str, str] | None, wider: Sequence[CellResults]
) -> Node:
    config, readiness = results.project.config, results.project.readiness
    assert config and readiness
    facts = {
        "commitsDiffer": _differing_commits(results) if listing is None else (),
        "notRebuilt": () if listing is None else tuple(not_rebuilt(results, listing)),
        "comparatorAbsent": _absent_comparators(results),
        "widerFailure": tuple(_wider_failures(wider)),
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


def unproven(results: CellResults) -> Iterator[Finding]:
    readiness = results.project.readiness
    for index, entry in enumerate(readiness.value.unproven if readiness else ()):
        if readiness and set(entry.hosts or results.plan.hosts) & set(results.plan.hosts):
            yield Finding("unproven", str(entry), readiness.at("unproven", index), "warning")


def no_reply_passed(results: CellResults, covered: Collection[str]) -> list[Finding]:
    """A GREEN `inspect` or `tok` does not show that the program can answer anything."""
    asked = [record for record in results.records if record.planned.job.criteria.owes == "answer"]
    if not asked or not all(record.planned.cell.id in covered for record in asked):
        return []
    return [Finding("no-reply-passed", "every cell that asks for an answer is a known failure")]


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


def _wider_failures(others: Sequence[CellResults]) -> Iterator[str]:
    """This very build is known to be wrong there, whichever profile the release needs."""
    for other in others:
        covered = KnownFailures(other).covered
        failed = [
            one.planned.cell.id for one in other.records if one.verdict in ("RED", "FLAKY", "ALL_WRONG")
        ]
        if unknown := [cell for cell in failed if cell not in covered]:
            yield f"{len(unknown)} in {other.plan.profile_name} ({first_few(unknown, 2)})"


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
