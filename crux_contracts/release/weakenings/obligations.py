"""Contracts in aprender's style that are gone, or that promise less."""

from collections.abc import Iterator

from pydantic import BaseModel

from crux_contracts.findings import Location
from crux_contracts.gate.documents import documents_below
from crux_contracts.model.formats import BY_NAME, recognise
from crux_contracts.model.parse import Loaded
from crux_contracts.project import paths
from crux_contracts.release.weakenings.requirements import Requirements, Weakening

_CONTRACT = BY_NAME["contract"]


def weakened(old: Requirements, new: Requirements) -> Iterator[Weakening]:
    contracts = _contracts(new)
    for path, before in _contracts(old).items():
        if path in contracts:
            yield from map(Weakening._make, _CONTRACT.rules().weakened(path, before, contracts[path]))
        else:
            yield Weakening(f"{path} dropped", Location(path))


def _contracts(requirements: Requirements) -> dict[str, Loaded[BaseModel]]:
    files = requirements.project.files
    return {
        path: loaded
        for path in documents_below(files, paths.CONTRACTS)
        if _CONTRACT in map(recognise, files.documents(path))
        and (loaded := files.load(path, _CONTRACT.model()))
    }
