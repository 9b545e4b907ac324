"""One line of a file in `evidence/receipts/<version>/`: one numbered attempt at one cell."""

from functools import lru_cache
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from crux_contracts.digest import digest_data
from crux_contracts.model.base import Closed, Digest, Positive
from crux_contracts.model.observation import Observation

CellVerdict = Literal["GREEN", "RED", "UNJUDGED", "ALL_WRONG"]

PROTOCOL = "1.2"
"""How cells are measured, as major.minor.

A change that can move what an engine does takes the next major, and makes every receipt stale. A correction
of the judge takes the next minor.
"""


@lru_cache
def major_of(protocol: str) -> str:
    return protocol.partition(".")[0]


class Inputs(Closed):
    """The digests of all that could change the subject's part in a cell.

    `source` is absent for a subject built elsewhere, and `surface` for one that cannot print its own.
    `setup` digests how the subject is started, with what libraries and variables, and on what hardware.
    `comparators` digests how each of those is started.
    `weights` digests the model's entry in hf-sources, where an engine in the cell loads that.
    `side_files` digests what engines read beside the model's weights, such as its tokenizer.
    `builds` are those of the comparators.
    """

    binary: Digest
    request: Digest
    setup: Digest | None = None
    comparators: dict[str, Digest] = Field(default_factory=dict)
    source: Digest | None = None
    surface: Digest | None = None
    model: Digest | None = None
    weights: Digest | None = None
    side_files: Digest | None = None
    builds: dict[str, Digest] | None = None


class Job(NamedTuple):
    """What was run. Attempts at one job must agree, whatever their cell, source or version."""

    host: str
    binary: str
    setup: str | None
    request: str


def job_of(host: str, inputs: Inputs) -> Job:
    return Job(host, inputs.binary, inputs.setup, inputs.request)


def job_digest(job: Job) -> str:
    """Receipts store this, so a part that a job lacks is left out."""
    return digest_data({name: part for name, part in job._asdict().items() if part is not None})[:16]


class Failure(Closed):
    """Names a failed attempt. `job` is a short digest of its host, binary, set-up and request."""

    attempt: Positive
    measured_at: str
    job: str


class Receipt(Closed):
    """`verdict` is what the judge said under the `criteria` of the day. It is checked, never trusted.

    `failed_before` names the cell's earlier failures, so that the loss of one shows. `mends` lists the
    numbers of the attempts that were missing or repeated when this one was made.
    """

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
    criteria: Digest
    failed_before: list[Failure] | None = None
    mends: list[Positive] | None = None

    @property
    def is_of_earlier_protocol(self) -> bool:
        """If so, an earlier judge gave its `verdict`, and today's may honestly disagree."""
        return _is_earlier(self.protocol)


@lru_cache
def _is_earlier(protocol: str) -> bool:
    return [*map(float, protocol.split("."))] < [*map(float, PROTOCOL.split("."))]
