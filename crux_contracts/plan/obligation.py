"""A cell of our own layout, with all that `measure` needs to run it and the gate to judge it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from crux_contracts.findings import Location
from crux_contracts.model.criteria import Criteria
from crux_contracts.model.prompts import Prompt
from crux_contracts.model.request import Request
from crux_contracts.plan.cell import Cell


@dataclass(frozen=True)
class Job:
    """A request and the criteria for its result. Cells share jobs, so each digest is worked out once."""

    request: Request
    criteria: Criteria

    @cached_property
    def request_digest(self) -> str:
        return self.request.digest()

    @cached_property
    def criteria_digest(self) -> str:
        return self.criteria.digest()


class Obligation(NamedTuple):
    """`owed_by` is the line of the contract that asks for the cell."""

    cell: Cell
    job: Job
    owed_by: Location
    prompt: Prompt | None = None

    @property
    def is_control(self) -> bool:
        return self.prompt is not None and self.prompt.control and self.cell.kind == "prompt"
