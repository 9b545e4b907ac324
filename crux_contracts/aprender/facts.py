"""The facts of each required host, and of each model that one holds."""

from collections import Counter
from collections.abc import Sequence

from crux_contracts.aprender.host_receipt import HeldModel
from crux_contracts.aprender.plan import THINKING_MODES, Holding, RequiredHost
from crux_contracts.aprender.release import Release
from crux_contracts.check.upstream.facts import stale_builds
from crux_contracts.check.upstream.rows import Row
from crux_contracts.findings import Location
from crux_contracts.shacl.node import Facts, Node


def host_node(release: Release, host: RequiredHost, unkeyed: Sequence[Row]) -> Node:
    receipts = [loaded.value for loaded in host.receipts]
    unmeasured = [
        (entry.file, loaded, index)
        for loaded in host.receipts
        for index, entry in enumerate(loaded.value.inventory)
        if entry.sha256 is None
    ]
    names = Counter(holding.entry.file for holding in host.models.values())
    facts: Facts = {
        "hostReceipt": tuple({"schema": each.format, "fresh": release.is_fresh(each)} for each in receipts),
        "holdsModel": bool(host.models),
        "unmeasuredModel": tuple(file for file, _, _ in unmeasured),
        "unkeyedRow": tuple(f"cells[{row.position}]" for row in unkeyed),
        "sharedFileName": tuple(name for name, count in names.items() if count > 1),
    }

    def locate(predicate: str) -> Location:
        if predicate == "unmeasuredModel":
            _, loaded, index = unmeasured[0]
            return loaded.at("inventory", index)
        if predicate == "unkeyedRow":
            return unkeyed[0].location
        return host.receipts[-1].at() if host.receipts else host.declared_at

    notes = {
        "hostReceipt": ", ".join(each.document.file for each in host.receipts) or f"in {release.host_folder}",
        "fresh": stale_builds(release, receipts),
    }
    return Node("Host", f"host {host.name}", facts, locate, notes=notes)


def holdings_by_digest(hosts: Sequence[RequiredHost]) -> dict[str, list[Holding]]:
    """Every entry for each model, whatever its host or its name."""
    holdings: dict[str, list[Holding]] = {}
    for host in hosts:
        for holding in host.holdings:
            holdings.setdefault(holding.owed.sha256, []).append(holding)
    return dict(sorted(holdings.items()))


def model_node(holdings: Sequence[Holding]) -> Node:
    """One file is one model, so all that is said of it must agree."""
    entries = [holding.entry for holding in holdings]
    lengths = sorted({entry.context_length for entry in entries if entry.context_length})
    architectures = sorted({entry.arch for entry in entries if entry.arch})
    # An entry with no architecture owes no long rung, so another host's word cannot stand in for it.
    unnamed = [holding for holding in holdings if not holding.entry.arch]
    contradicted = [holding for holding in holdings if _thinking_is_contradicted(holding.entry)]
    misclaimed = [
        holding for holding in holdings if holding.entry.owes_long_rungs not in (None, holding.long)
    ]
    facts: Facts = {
        # Numbered, not quoted: only how many there are is judged, and models then fall into few classes.
        "contextLength": tuple(range(len(lengths))),
        "arch": tuple(range(len(architectures))) if not unnamed else (),
        "thinkingAgrees": not contradicted,
        "longRungsAgree": not misclaimed,
    }
    notes = {
        "contextLength": ", ".join(map(str, lengths)),
        "arch": "" if unnamed else ", ".join(architectures),
    }
    if contradicted:
        entry = contradicted[0].entry
        notes["thinkingAgrees"] = f"modes {entry.thinking_modes}, markers {entry.thinking_markers}"
    if misclaimed:
        notes["longRungsAgree"] = "it owes them" if misclaimed[0].long else "it does not owe them"

    def locate(predicate: str) -> Location:
        if predicate == "thinkingAgrees":
            return contradicted[0].locate("thinking_modes")
        if predicate == "longRungsAgree":
            return misclaimed[0].locate("owes_long_rungs")
        if predicate == "arch":
            return (unnamed or holdings)[0].locate("arch")
        return holdings[0].locate("context_length")

    return Node("Model", f"model {entries[0].file}", facts, locate, notes=notes)


def _thinking_is_contradicted(entry: HeldModel) -> bool:
    """Both modes go with an `enable_thinking` switch in the template, and no marker with `off` alone."""
    modes, markers = entry.thinking_modes, entry.thinking_markers
    if modes is None:
        return False
    if not modes or not set(modes) <= set(THINKING_MODES):
        return True
    has_switch = "enable_thinking" in (markers or ())
    return has_switch != (set(modes) == set(THINKING_MODES)) or (markers == [] and modes != ["off"])
