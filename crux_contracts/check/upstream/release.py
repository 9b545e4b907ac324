"""The facts of the release as a whole, and of its context rungs."""

from collections.abc import Iterator, Sequence

from crux_contracts.aprender.formats import Ladder
from crux_contracts.aprender.plan import RequiredHost
from crux_contracts.aprender.release import Release
from crux_contracts.check.upstream.facts import build, is_stated
from crux_contracts.findings import Location
from crux_contracts.model.context_rungs import CONSUMER_MAX, ContextRungs
from crux_contracts.model.parse import Loaded
from crux_contracts.model.upstream.dogfood_receipt import DogfoodReceipt
from crux_contracts.plan.rungs import rung_tokens
from crux_contracts.project import paths
from crux_contracts.shacl.node import Facts, Node


def release_node(release: Release, hosts: Sequence[RequiredHost], cell_count: int) -> Node:
    rungs, dogfood, surface = release.context_rungs, release.dogfood_receipt, release.surface
    ladders = [contract.value.ladder for contract in release.ladders]
    declared = {host.id for ladder in ladders for host in ladder.hosts}
    named = {name for ladder in ladders for model in ladder.rungs for name in model.hosts}
    named |= {receipt.value.host for receipt in release.host_receipts}
    surface_version = surface.value.binary.version if surface else ""
    facts: Facts = {
        "hasHost": bool(hosts),
        "hasContextRung": bool(rungs and rungs.value.rungs),
        # With no host or no readable surface, the lack of cells is the same fault again.
        "owesCell": bool(cell_count) if hosts and (surface or release.options.surface is None) else None,
        "dogfoodReceipt": _dogfood_facts(release),
        "goDespite": _failed_gates(dogfood.value) if dogfood and dogfood.value.verdict == "GO" else (),
        "undeclaredHost": tuple(sorted(named - declared)) if declared else (),
        "absentRepresentative": _absent_representatives(ladders, hosts),
        "otherSurfaceVersion": surface_version if surface_version not in ("", release.version) else None,
    }

    def locate(predicate: str) -> Location | None:
        if predicate == "hasContextRung":
            return rungs.at("rungs") if rungs else Location(paths.CONTEXT_RUNGS)
        if predicate == "dogfoodReceipt" and dogfood:
            return dogfood.at("verdict" if dogfood.value.verdict != "GO" else "commit")
        if predicate == "goDespite" and dogfood:
            return dogfood.at("gates", key=True)
        if predicate == "otherSurfaceVersion" and surface:
            return surface.at("binary", "version")
        return release.ladders[0].at("ladder", key=True) if release.ladders else None

    notes = {"hasContextRung": paths.CONTEXT_RUNGS, "dogfoodReceipt": release.options.dogfood_receipt or ""}
    if dogfood:
        notes |= {
            "dogfoodReceipt": "",
            "verdict": dogfood.value.verdict,
            "fresh": build(dogfood.value.version, dogfood.value.commit),
        }
    return Node("Release", f"release {release.version}", facts, locate, notes=notes)


def _absent_representatives(ladders: Sequence[Ladder], hosts: Sequence[RequiredHost]) -> tuple[str, ...]:
    """Those of an architecture that some host holds, and that no model is then measured long for."""
    holdings = [holding for host in hosts for holding in host.holdings]
    short_only = {each.entry.arch for each in holdings} - {each.entry.arch for each in holdings if each.long}
    rules = [ladder.long_rungs_for for ladder in ladders if ladder.long_rungs_for]
    return tuple(file for rule in rules for arch, file in rule.representatives.items() if arch in short_only)


def _failed_gates(receipt: DogfoodReceipt) -> tuple[str, ...]:
    return tuple(gate.gate for gate in receipt.gates if gate.result == "FAIL")


def _dogfood_facts(release: Release) -> Facts | None:
    if release.dogfood_receipt is None:
        return None
    receipt = release.dogfood_receipt.value
    fresh = receipt.version == release.version and receipt.commit.lower() == release.commit
    return {"verdict": receipt.verdict, "fresh": fresh}


def context_rung_nodes(loaded: Loaded[ContextRungs] | None) -> Iterator[Node]:
    if loaded is not None:
        yield from (_context_rung_node(loaded, index) for index in range(len(loaded.value.rungs)))


def _context_rung_node(loaded: Loaded[ContextRungs], index: int) -> Node:
    rung = loaded.value.rungs[index]
    consumers = loaded.value.consumers if rung.id == CONSUMER_MAX else []
    sources = [consumer.source for consumer in consumers] if rung.id == CONSUMER_MAX else rung.derived_from
    facts: Facts = {
        "sized": rung_tokens(loaded.value, rung) is not None,
        "sourced": any(map(is_stated, sources)),
        "unsizedConsumer": tuple(each.consumer for each in consumers if each.max_prompt_tokens is None),
    }
    return Node("ContextRung", f"context rung {rung.id}", facts, lambda _: loaded.at("rungs", index))
