"""A cell of the native layout, with all that `measure` needs to run it and the gate to judge it."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from crux_contracts.entry_points import is_built_in
from crux_contracts.findings import Location
from crux_contracts.model.criteria import Criteria
from crux_contracts.model.prompts import Prompt
from crux_contracts.model.receipt import Receipt
from crux_contracts.model.request import Request
from crux_contracts.plan.cell import Cell, SideFiles


class _Same:
    """Criteria as a key, by identity: thousands of jobs share a few, and comparing them costs a digest."""

    def __init__(self, criteria: Criteria) -> None:
        self.criteria = criteria

    def __hash__(self) -> int:
        return id(self.criteria)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and other.criteria is self.criteria


@lru_cache(maxsize=1024)
def _digest(same: _Same) -> str:
    return same.criteria.digest()


@dataclass(frozen=True)
class PlannedJob:
    """A request and the criteria for its result. Cells share jobs, so each digest is worked out once."""

    request: Request
    criteria: Criteria

    @cached_property
    def request_digest(self) -> str:
        return self.request.digest()

    @cached_property
    def criteria_digest(self) -> str:
        return _digest(_Same(self.criteria))

    def can_verify(self, receipt: Receipt) -> bool:
        """Whether today's judge must give the verdict that the receipt stores.

        Not so under other criteria, an earlier protocol, or a third party's code, which may have been fixed.
        """
        judge = self.criteria.check.check if self.criteria.check else self.criteria.oracle
        is_ours = judge is None or is_built_in(judge)
        return is_ours and receipt.criteria == self.criteria_digest and not receipt.is_of_earlier_protocol

    def may_overrule(self, receipt: Receipt) -> bool:
        """Whether an earlier judge gave the receipt's verdict, to the same question.

        Protocol 1.0 digested the criteria of a check in another form, and its checks had no options.
        """
        is_same = receipt.criteria == self.criteria_digest or self.criteria.check is not None
        return is_same and receipt.is_of_earlier_protocol


class PlannedCell(NamedTuple):
    """`owed_by` is the line of the contract that asks for the cell."""

    cell: Cell
    job: PlannedJob
    owed_by: Location
    prompt: Prompt | None = None

    @property
    def side_files(self) -> SideFiles:
        return self.cell.model.side_files if self.cell.model else SideFiles()

    @property
    def is_control(self) -> bool:
        return self.prompt is not None and self.prompt.control and self.cell.kind == "prompt"
