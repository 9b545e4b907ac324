"""The facts of the kernel receipts. A kernel that any host dispatches is owed on every host."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from crux_contracts.aprender.plan import RequiredHost
from crux_contracts.aprender.release import Release
from crux_contracts.check.upstream.facts import is_stated, lowered, stale_builds
from crux_contracts.findings import Location
from crux_contracts.model.parse import Loaded
from crux_contracts.model.upstream.kernel_receipt import KernelReceipt, KernelRow
from crux_contracts.shacl.node import Facts, Node

_Receipts = Sequence[Loaded[KernelReceipt]]


def kernel_nodes(release: Release, hosts: Sequence[RequiredHost]) -> Iterator[Node]:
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
