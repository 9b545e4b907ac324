"""The facts of a release besides its cells: its context rungs, hosts, models, kernels and tokenizers."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from crux_contracts.aprender.cells import Row, lowered
from crux_contracts.aprender.formats import (
    DogfoodReceipt,
    KernelReceipt,
    KernelRow,
    Ladder,
    Stamped,
    TokenizerReceipt,
    build_name,
)
from crux_contracts.aprender.host_receipt import HeldModel
from crux_contracts.aprender.plan import THINKING_MODES, HostModel, RequiredHost
from crux_contracts.aprender.release import Release
from crux_contracts.findings import Location
from crux_contracts.model.context_rungs import CONSUMER_MAX, ContextRungs
from crux_contracts.model.parse import Loaded
from crux_contracts.plan.rungs import rung_tokens
from crux_contracts.project import paths
from crux_contracts.shacl.node import Facts, Node

_Receipts = Sequence[Loaded[KernelReceipt]]


def is_stated(text: str | None) -> bool:
    return bool(text and text.strip())


def stale_builds(release: Release, receipts: Iterable[Stamped]) -> str:
    """What the stale receipts are of, beside what they should be of."""
    stale = {build_name(each.version, each.apr_sha) for each in receipts if not release.is_fresh(each)}
    return f"{', '.join(sorted(stale))}, not {build_name(release.version, release.receipts_commit)}"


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
            "fresh": build_name(dogfood.value.version, dogfood.value.commit),
        }
    return Node("Release", f"release {release.version}", facts, locate, notes=notes)


def _absent_representatives(ladders: Sequence[Ladder], hosts: Sequence[RequiredHost]) -> tuple[str, ...]:
    """Those of an architecture that some host holds, and that no model is then measured long for."""
    host_models = [host_model for host in hosts for host_model in host.host_models]
    short_only = {each.entry.arch for each in host_models} - {
        each.entry.arch for each in host_models if each.long
    }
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


def host_node(release: Release, host: RequiredHost, unkeyed: Sequence[Row]) -> Node:
    receipts = [loaded.value for loaded in host.receipts]
    unmeasured = [
        (entry.file, loaded, index)
        for loaded in host.receipts
        for index, entry in enumerate(loaded.value.inventory)
        if entry.sha256 is None
    ]
    names = Counter(host_model.entry.file for host_model in host.models.values())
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


def models_by_digest(hosts: Sequence[RequiredHost]) -> dict[str, list[HostModel]]:
    """Every entry for each model, whatever its host or its name."""
    host_models: dict[str, list[HostModel]] = {}
    for host in hosts:
        for host_model in host.host_models:
            host_models.setdefault(host_model.owed.sha256, []).append(host_model)
    return dict(sorted(host_models.items()))


def model_node(host_models: Sequence[HostModel]) -> Node:
    """One file is one model, so all that is said of it must agree."""
    entries = [host_model.entry for host_model in host_models]
    lengths = sorted({entry.context_length for entry in entries if entry.context_length})
    architectures = sorted({entry.arch for entry in entries if entry.arch})
    # An entry with no architecture owes no long rung, so another host's word cannot stand in for it.
    unnamed = [host_model for host_model in host_models if not host_model.entry.arch]
    contradicted = [host_model for host_model in host_models if _thinking_is_contradicted(host_model.entry)]
    misclaimed = [
        host_model
        for host_model in host_models
        if host_model.entry.owes_long_rungs not in (None, host_model.long)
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
            return (unnamed or host_models)[0].locate("arch")
        return host_models[0].locate("context_length")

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


def kernel_nodes(release: Release, hosts: Sequence[RequiredHost]) -> Iterator[Node]:
    """A kernel that any host dispatches is owed on every host."""
    receipts = {
        host.name: [loaded for loaded in release.kernel_receipts if loaded.value.host == host.name]
        for host in hosts
    }
    labels = sorted({label for own in receipts.values() for label in _dispatched(own)})
    for host in hosts:
        yield _dispatch_node(release, host, receipts[host.name])
    for host in hosts:
        rows = defaultdict(list)
        for loaded in receipts[host.name]:
            for index, row in enumerate(loaded.value.rows):
                rows[row.label].append((loaded, index))
        yield from (_kernel_node(release, host, label, rows[label]) for label in labels)


def _dispatched(receipts: _Receipts) -> set[str]:
    return {label for loaded in receipts for dispatch in loaded.value.dispatch for label in dispatch.labels}


def _dispatch_node(release: Release, host: RequiredHost, receipts: _Receipts) -> Node:
    # A model listed with no kernel has shown no dispatch path.
    listed = {each.sha256 for loaded in receipts for each in loaded.value.dispatch if each.kernels}
    facts: Facts = {
        "kernelReceipt": tuple({"fresh": release.is_fresh(loaded.value)} for loaded in receipts),
        "dispatchesKernel": bool(_dispatched(receipts)),
        "modelWithoutDispatch": tuple(model.file for model in host.owed.models if model.sha256 not in listed),
    }
    stale = [loaded for loaded in receipts if not release.is_fresh(loaded.value)]

    def locate(predicate: str) -> Location:
        if predicate == "kernelReceipt" and stale:
            return stale[0].at("apr_sha")
        return receipts[0].at("dispatch", key=True) if receipts else host.declared_at

    notes = {
        "kernelReceipt": "" if receipts else f"in {release.kernel_folder}",
        "fresh": stale_builds(release, (loaded.value for loaded in receipts)),
    }
    return Node("KernelHost", f"host {host.name}", facts, locate, notes=notes)


def _kernel_node(
    release: Release, host: RequiredHost, label: str, found: Sequence[tuple[Loaded[KernelReceipt], int]]
) -> Node:
    rows = tuple(
        {
            "verdict": lowered(row.verdict),
            "withinBound": _is_within_bound(row),
            "boundSourced": is_stated(row.bound_source),
            "fresh": release.is_fresh(loaded.value),
        }
        for loaded, index in found
        for row in [loaded.value.rows[index]]
    )

    def locate(_: str) -> Location:
        return found[0][0].at("rows", found[0][1]) if found else host.declared_at

    return Node("KernelCell", f"kernel {label} on {host.name}", {"row": rows}, locate)


def _is_within_bound(row: KernelRow) -> bool:
    if row.index_mismatch == 0:
        return True
    distance = row.max_err if row.index_mismatch is None else row.tie_margin
    return distance is not None and row.bound is not None and distance <= row.bound


def tokenizer_nodes(release: Release, models: Mapping[str, Sequence[HostModel]]) -> Iterator[Node]:
    """A tokenizer is the same on every host, so each model owes it once."""
    rows = defaultdict(list)
    for loaded in release.tokenizer_receipts:
        for index, row in enumerate(loaded.value.rows):
            rows[row.sha256].append((loaded, index))
    return (_tokenizer_node(release, host_models[0], rows[digest]) for digest, host_models in models.items())


def _tokenizer_node(
    release: Release, host_model: HostModel, found: Sequence[tuple[Loaded[TokenizerReceipt], int]]
) -> Node:
    rows = tuple(
        {
            "verdict": lowered(row.verdict),
            "idsEqual": row.mismatches == 0 and bool(row.tokens_compared),
            "roundTrip": row.roundtrip_ok,
            "corpusNamed": is_stated(row.corpus_sha256),
            "comparatorNamed": is_stated(row.comparator_sha),
            "fresh": release.is_fresh(loaded.value),
        }
        for loaded, index in found
        for row in [loaded.value.rows[index]]
    )

    def locate(_: str) -> Location:
        return found[0][0].at("rows", found[0][1]) if found else host_model.owed_by

    return Node("TokenizerCell", f"model {host_model.entry.file}", {"row": rows}, locate)
