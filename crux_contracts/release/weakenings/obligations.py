"""Contracts in upstream's style that promise less."""

from collections.abc import Iterator

from crux_contracts.aprender.contract import Contract
from crux_contracts.check.named import documents_below
from crux_contracts.findings import Location
from crux_contracts.model.formats import Format, recognise
from crux_contracts.model.parse import Loaded
from crux_contracts.project import paths
from crux_contracts.release.weakenings.lowering import Bar, Lowering, lost


def lowered(old: Bar, new: Bar) -> Iterator[Lowering]:
    contracts = _contracts(new)
    for path, before in _contracts(old).items():
        after = contracts.get(path)
        if after is None:
            yield Lowering(f"{path} dropped", Location(path))
            continue
        kept = {one.id or one.property: one for one in after.value.proof_obligations or []}
        at = after.at("proof_obligations")
        for was in before.value.proof_obligations or []:
            name = was.id or was.property
            if name not in kept:
                yield Lowering(f"{path} drops obligation {name}", at)
            elif was.tolerance is not None and not _is_within(kept[name].tolerance, was.tolerance):
                yield Lowering(
                    f"{path} widens the tolerance of {name} to {kept[name].tolerance or 'any'}", at
                )
        tests = ([test.id for test in one.value.falsification_tests or []] for one in (before, after))
        for name in lost(*tests):
            yield Lowering(f"{path} drops test {name}", after.at("falsification_tests"))


def _is_within(tolerance: float | None, limit: float) -> bool:
    return tolerance is not None and tolerance <= limit


def _contracts(bar: Bar) -> dict[str, Loaded[Contract]]:
    files = bar.project.files
    return {
        path: loaded
        for path in documents_below(files, paths.CONTRACTS)
        for format in map(recognise, files.documents(path))
        if isinstance(format, Format) and format.name == "contract" and (loaded := files.load(path, Contract))
    }
