"""A kernel receipt: the GPU kernels that a host's models use, each compared with a reference."""

from typing import Annotated, Literal

from pydantic import Field

from crux_contracts.model.base import Count, Filled, Sha256, Text, Tolerant
from crux_contracts.model.upstream.stamp import Stamped

_Distance = Annotated[float, Field(ge=0)]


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
