"""What a release owes in aprender's layout: each required host, the models that it holds, their cells."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from crux_contracts.aprender.formats import LadderContract, PinnedModel
from crux_contracts.aprender.host_receipt import HeldModel, HostReceipt
from crux_contracts.aprender.release import Release
from crux_contracts.findings import Location
from crux_contracts.model.parse import Loaded
from crux_contracts.plan.cell import Cell, OwedHost, OwedModel
from crux_contracts.plan.derived import derived_cells, within_limit
from crux_contracts.plan.memory import fits
from crux_contracts.plan.rungs import owed_rungs

FIXED_VERBS = ("run", "chat", "serve", "code")
THINKING_MODES = ("on", "off")


@dataclass(frozen=True)
class HostModel:
    """One entry for a model on a host: in a receipt's inventory, or failing that in the ladder.

    `long` is what the ladder says of this entry's own name.
    `owed_by` is the ladder's line for the model if it is pinned there, else its line for the host.
    """

    entry: HeldModel
    owed: OwedModel
    long: bool
    owed_by: Location
    listed: tuple[Loaded[HostReceipt], int] | None

    def locate(self, *keys: str) -> Location:
        return self.listed[0].at("inventory", self.listed[1], *keys) if self.listed else self.owed_by


@dataclass(frozen=True)
class RequiredHost:
    name: str
    declared_at: Location
    receipts: Sequence[Loaded[HostReceipt]]
    host_models: Sequence[HostModel]

    @cached_property
    def models(self) -> dict[str, HostModel]:
        """By digest, in its order. A file that is listed under several names keeps the first."""
        firsts = {host_model.owed.sha256: host_model for host_model in reversed(self.host_models)}
        return dict(sorted(firsts.items()))

    @cached_property
    def owed(self) -> OwedHost:
        memory = next(filter(None, (receipt.value.gpu_mem_total_bytes for receipt in self.receipts)), None)
        return OwedHost(self.name, tuple(host_model.owed for host_model in self.models.values()), memory)

    def owed_by(self, cell: Cell) -> Location:
        return self.models[cell.model.sha256].owed_by if cell.model else self.declared_at


def required_hosts(release: Release) -> list[RequiredHost]:
    """By name. The ladders of all contracts count as one."""
    declared: dict[str, Location] = {}
    for contract in release.ladders:
        for index, host in enumerate(contract.value.ladder.hosts):
            if host.required:
                declared.setdefault(host.id, contract.at("ladder", "hosts", index))
    return [_required_host(release, name, declared[name]) for name in sorted(declared)]


def owed_cells(release: Release, hosts: Sequence[RequiredHost]) -> list[Cell]:
    """Derived from the surface if one is named, else the four fixed verbs."""
    if release.options.surface is None:
        return within_limit(cell for host in hosts for cell in _fixed_cells(host.owed))
    return derived_cells(release.surface.value, [host.owed for host in hosts]) if release.surface else []


def _fixed_cells(host: OwedHost) -> Iterator[Cell]:
    name = host.name
    for model in host.models:
        rungs = [(rung, fits(host, model, rung)) for rung in model.rungs]
        for verb in FIXED_VERBS:
            for mode in model.thinking:
                head = f"{name}/{model.file}/{verb}/think-{mode}/"
                for rung, fitting in rungs:
                    yield Cell(
                        head + rung.id, "fixed", verb, name, model, mode, rung, None, (), None, True, fitting
                    )


def _required_host(release: Release, name: str, declared_at: Location) -> RequiredHost:
    receipts = [receipt for receipt in release.host_receipts if receipt.value.host == name]
    pinned: dict[str, tuple[PinnedModel, Location]] = {}
    for contract in release.ladders:
        for index, model in enumerate(contract.value.ladder.rungs):
            if "cuda" in model.backends and (not model.hosts or name in model.hosts):
                pinned.setdefault(model.sha256, (model, contract.at("ladder", "rungs", index)))

    # Else a second name, listed first, would excuse the representative of its long rungs.
    entries = (entry for receipt in receipts for entry in receipt.value.inventory)
    long_by_any_name = {entry.sha256 for entry in entries if _owes_long_rungs(release.ladders, entry)}

    def hold(entry: HeldModel, digest: str, listed: tuple[Loaded[HostReceipt], int] | None) -> HostModel:
        long = _owes_long_rungs(release.ladders, entry)
        owed_by = pinned[digest][1] if digest in pinned else declared_at
        owed = _owed_model(release, entry, digest, long=long or digest in long_by_any_name)
        return HostModel(entry, owed, long, owed_by, listed)

    host_models = [
        hold(entry, entry.sha256, (receipt, index))
        for receipt in receipts
        for index, entry in enumerate(receipt.value.inventory)
        if entry.sha256
    ]
    listed = {host_model.owed.sha256 for host_model in host_models}
    host_models += [
        hold(HeldModel(file=model.gguf, sha256=digest, arch=model.arch), digest, None)
        for digest, (model, _) in pinned.items()
        if digest not in listed
    ]
    return RequiredHost(name, declared_at, receipts, host_models)


def _owes_long_rungs(ladders: Sequence[Loaded[LadderContract]], entry: HeldModel) -> bool:
    rules = [rule for contract in ladders if (rule := contract.value.ladder.long_rungs_for)]
    return not rules or any(
        entry.arch in rule.families or rule.representatives.get(entry.arch or "") == entry.file
        for rule in rules
    )


def _owed_model(release: Release, entry: HeldModel, digest: str, *, long: bool) -> OwedModel:
    # A list that names no known mode owes both, so that it cannot make the model vanish.
    thinking = (
        tuple(mode for mode in THINKING_MODES if mode in (entry.thinking_modes or ())) or THINKING_MODES
    )
    document = release.context_rungs.value if release.context_rungs else None
    return OwedModel(
        entry.file,
        digest,
        entry.arch,
        thinking,
        owed_rungs(document, entry.context_length, long=long),
        entry.weights_bytes,
        entry.kv_bytes_per_token,
        entry.workspace_bytes,
    )
