"""A contract's `ladder:` block: the hosts of a release, and the models pinned on them."""

from crux_contracts.model.base import Filled, Sha256, Text, Tolerant


class LadderHost(Tolerant):
    """Only a `required` host owes cells."""

    id: Filled
    required: bool
    isa: Text | None = None
    gpu: Text | None = None
    cc: Text | None = None


class PinnedModel(Tolerant):
    """Upstream calls this a rung. It is owed where `backends` has `cuda`: on its `hosts`, else on all."""

    id: Filled
    arch: Filled
    gguf: Filled
    sha256: Sha256
    backends: list[Filled]
    hosts: list[Filled] = []
    family: Text | None = None


class LongRungsFor(Tolerant):
    """Long contexts are owed by every model of `families`, and by one file of each other architecture."""

    families: list[Filled] = []
    representatives: dict[str, Filled] = {}


class LadderCells(Tolerant):
    long_rungs_for: LongRungsFor | None = None


class Ladder(Tolerant):
    hosts: list[LadderHost] = []
    rungs: list[PinnedModel] = []
    cells: LadderCells | None = None

    @property
    def long_rungs_for(self) -> LongRungsFor | None:
        return self.cells.long_rungs_for if self.cells else None


class LadderContract(Tolerant):
    ladder: Ladder
