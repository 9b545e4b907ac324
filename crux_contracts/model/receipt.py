"""One line of `evidence/receipts/<version>/<host>.jsonl`: one numbered attempt at one cell."""

from functools import lru_cache
from typing import Annotated, Literal

from pydantic import Field

from crux_contracts.model.base import Closed, Positive, Sha256
from crux_contracts.model.observation import Observation

CellVerdict = Literal["GREEN", "RED", "UNJUDGED", "ALL_WRONG"]

PROTOCOL = "1.1"
"""How cells are measured, as major.minor.

A change that can move what an engine does takes the next major, and makes every receipt stale. A correction
of the judge takes the next minor.
"""


def major_of(protocol: str) -> str:
    return protocol.partition(".")[0]


class Inputs(Closed):
    """The digests of all that could change the subject's part in a cell.

    `source` is absent for a subject built elsewhere, and `surface` for one that cannot print its own.
    `setup` digests how the subject is started and on what hardware, and `comparators` how each of those is.
    `weights` digests the model's entry in hf-sources, where an engine in the cell loads that.
    `side_files` digests what engines read beside the model's weights, such as its tokenizer.
    """

    binary: Sha256
    request: Sha256
    setup: Sha256 | None = None
    comparators: dict[str, Sha256] = Field(default_factory=dict)
    source: Sha256 | None = None
    surface: Sha256 | None = None
    model: Sha256 | None = None
    weights: Sha256 | None = None
    side_files: Sha256 | None = None


class Receipt(Closed):
    """`verdict` is what the judge said under the `criteria` of the day. It is checked, never trusted."""

    format: Literal["crux-receipt/v1"] = Field(alias="schema")
    cell: str
    attempt: Positive
    version: str
    host: str
    protocol: Annotated[str, Field(pattern=r"^[0-9]+\.[0-9]+$")]
    measured_at: str
    inputs: Inputs
    observations: dict[str, Observation]
    verdict: CellVerdict
    criteria: Sha256

    @property
    def is_of_earlier_protocol(self) -> bool:
        """If so, an earlier judge gave its `verdict`, and today's may honestly disagree."""
        return _is_earlier(self.protocol)


@lru_cache
def _is_earlier(protocol: str) -> bool:
    return [*map(float, protocol.split("."))] < [*map(float, PROTOCOL.split("."))]
