"""What a release may pass with, but must not keep quiet about; and hosts that measured different builds."""

from collections import Counter
from collections.abc import Iterator, Mapping

from crux_contracts.check.cells import measure_command, source_change, spell_change
from crux_contracts.check.ledger import Ledger, Record
from crux_contracts.findings import Finding, Location
from crux_contracts.plan.owed import Plan
from crux_contracts.shacl.node import Node


def wider_profiles(ledger: Ledger, others: list[Plan]) -> dict[str, Counter[str]]:
    """For each profile that owes cells which this one does not, the states of those cells."""
    owed = {obligation.cell.id for obligation in ledger.plan.obligations}
    found = {}
    for other in others:
        records = Ledger(ledger.project, other, source=ledger.source).records
        states: Counter[str] = Counter(
            one.result.state for one in records if one.obligation.cell.id not in owed
        )
        if states:
            found[str(other.profile_name)] = states
    return found


def verdict_node(
    ledger: Ledger, listing: Mapping[str, str] | None, wider: Mapping[str, Counter[str]]
) -> Node:
    config, readiness = ledger.project.config, ledger.project.readiness
    assert config and readiness
    facts = {
        "commitsDiffer": _differing_commits(ledger) if listing is None else (),
        "notRebuilt": tuple(_not_rebuilt(ledger, listing)) if listing is not None else (),
        "comparatorAbsent": _absent_comparators(ledger),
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


def unconfirmed_cells(ledger: Ledger) -> list[Finding]:
    return [
        _warning("cell-unconfirmed", record, f"is GREEN, but {record.judgement.unconfirmed}")
        for record in ledger.records
        if record.judgement and record.judgement.unconfirmed and record.verdict == "GREEN"
    ]


def older_receipts(ledger: Ledger) -> Iterator[Finding]:
    for record in ledger.records:
        if unrecorded := ledger.unrecorded(record):
            again = f"{measure_command(ledger, record.obligation.cell.host)} --again"
            yield _warning(
                "identity-unrecorded", record, f"does not name the {' or '.join(unrecorded)}", again
            )
        if record.is_revised and record.current:
            stored = record.current.value
            message = (
                f"was stored as {stored.verdict} under protocol {stored.protocol}, and is {record.verdict}"
            )
            yield _warning("verdict-revised", record, message, measure_command(ledger, stored.host))


def _warning(rule: str, record: Record, message: str, hint: str | None = None) -> Finding:
    cell, at = record.obligation.cell.id, record.current.at() if record.current else None
    return Finding(rule, f"{cell}: {message}", at, "warning", cell, hint)


def _commits(ledger: Ledger) -> dict[str, str]:
    inventories = {host: ledger.project.evidence.inventory(host) for host in ledger.plan.hosts}
    reported = {host: one.value.subject.commit for host, one in inventories.items() if one}
    return {host: commit.lower() for host, commit in reported.items() if commit}


def _differing_commits(ledger: Ledger) -> tuple[str, ...]:
    """With no source to hold them to, the commits are all that ties the hosts' builds together."""
    commits = _commits(ledger)
    longest = max(commits.values(), key=len, default="")
    if all(longest.startswith(commit) for commit in commits.values()):
        return ()
    return tuple(f"{commit} on {host}" for host, commit in commits.items())


def _not_rebuilt(ledger: Ledger, listing: Mapping[str, str]) -> Iterator[str]:
    """A binary that reports no commit, and was measured under an earlier source too, may predate this one."""
    settled = set(_commits(ledger))
    for record in ledger.records:
        host, first = record.obligation.cell.host, None
        if record.current and len(record.attempts) > 1 and host not in settled:
            binary = record.current.value.inputs.binary
            first = next(one.value.inputs for one in record.attempts if one.value.inputs.binary == binary)
        if first and first.source != ledger.source:
            settled.add(host)
            yield f"on {host} ({spell_change(source_change(ledger, listing, first.source))})"


def _absent_comparators(ledger: Ledger) -> tuple[str, ...]:
    cells: Counter[str] = Counter()
    reasons: dict[str, str | None] = {}
    for record in ledger.records:
        if record.judgement and record.verdict == "GREEN":
            for name, standing in record.judgement.comparators.items():
                if not standing.measured:
                    cells[name] += 1
                    reasons.setdefault(name, standing.why)
    return tuple(f"{name} in {count} ({reasons[name]})" for name, count in cells.items())
