"""What a release of aprender's keeps beside its host receipts.

The ladder names its hosts and pinned models. The kernel and tokenizer receipts compare each with a
reference. The dogfood receipt, which has no `schema`, is the verdict of its other pre-release checks.
"""

import re
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from crux_contracts.model.base import Commit, Count, Filled, Sha256, Text, Tolerant

SHAPES = "upstream-release-readiness.ttl"

_VERSION = re.compile(r"(?<![\w.+-])v?(\d+\.\d[\w.-]*)")
_COMMIT = re.compile(r"(?<![\w.])[0-9a-f]{7,40}(?![\w.])")

_Distance = Annotated[float, Field(ge=0)]


class Stamped(Tolerant):
    """`apr_sha` is the commit that the receipt claims."""

    version: Filled
    apr_sha: Commit | None = None


def build_name(version: str, commit: str | None) -> str:
    return f"{version} at {commit[:9] if commit else 'no commit'}"


class VersionLine(NamedTuple):
    """What a binary says of itself, as in `apr 0.69.0 (225b2a9ab)`. Either part may be left unsaid."""

    version: str | None
    commit: str | None

    @classmethod
    def parse(cls, line: str) -> "VersionLine":
        version, commit = _VERSION.search(line), _COMMIT.search(line.lower())
        return cls(version[1] if version else None, commit[0] if commit else None)

    def names_version(self, version: str) -> bool:
        """Whole versions are compared: 1.2.0 is neither 11.2.0 nor 1.2.0-rc.1."""
        return self.version == version.removeprefix("v").partition("+")[0]


class LadderHost(Tolerant):
    """Only a `required` host owes cells."""

    id: Filled
    required: bool
    isa: Text | None = None
    gpu: Text | None = None
    cc: Text | None = None


class PinnedModel(Tolerant):
    """aprender calls this a rung. It is owed where `backends` has `cuda`: on its `hosts`, else on all."""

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


class Kernel(Tolerant):
    kernel: Filled
    quant: Text | None = None

    @property
    def label(self) -> str:
        """`gemv@q4_k`, or the bare name of a kernel that has no quantisation."""
        return f"{self.kernel}@{self.quant.lower()}" if self.quant else self.kernel


class Dispatch(Tolerant):
    """The kernels on one model's path."""

    sha256: Sha256 | None = None
    file: Text | None = None
    kernels: list[Filled | Kernel] = []

    @property
    def labels(self) -> list[str]:
        return [kernel if isinstance(kernel, str) else kernel.label for kernel in self.kernels]


class KernelRow(Kernel):
    """A kernel that picks indices has `index_mismatch`, and is excused a mismatch only by a near tie."""

    verdict: Text | None = None
    max_err: _Distance | None = None
    bound: _Distance | None = None
    bound_source: Text | None = None
    index_mismatch: Count | None = None
    tie_margin: _Distance | None = None


class KernelReceipt(Stamped):
    format: Literal["apr-kernel-diff-receipt/v1"] = Field(alias="schema")
    host: Filled
    dispatch: list[Dispatch] = []
    rows: list[KernelRow] = []


class TokenizerRow(Tolerant):
    sha256: Sha256 | None = None
    file: Text | None = None
    verdict: Text | None = None
    corpus_sha256: Text | None = None
    comparator_sha: Text | None = None
    tokens_compared: Count | None = None
    mismatches: Count | None = None
    roundtrip_ok: bool | None = None


class TokenizerReceipt(Stamped):
    format: Literal["apr-tokenizer-parity-receipt/v1"] = Field(alias="schema")
    rows: list[TokenizerRow] = []


class DogfoodGate(Tolerant):
    gate: Filled
    result: Text | None = None


class DogfoodReceipt(Tolerant):
    """`verdict` is `GO` or `NO-GO`."""

    verdict: Filled
    version: Filled
    commit: Filled
    gates: list[DogfoodGate] = []
