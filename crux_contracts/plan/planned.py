"""A cell of the native layout, with all that `measure` needs to run it and the gate to judge it."""

import os
from functools import cached_property, lru_cache
from typing import NamedTuple

from crux_contracts.digest import canonical_json, digest_bytes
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


class _Pattern:
    """A request that is made of several models."""

    def __init__(self, request: Request) -> None:
        self.request = request

    @cached_property
    def _around_model(self) -> list[str]:
        """The text that its digest is of, before and after the model."""
        mark = os.urandom(16).hex()
        return canonical_json(self.request.but(model=mark).model_dump(exclude_defaults=True)).split(mark)

    def digest_on(self, model: str) -> str:
        return digest_bytes(model.join(self._around_model).encode())


class PlannedJob:
    """A request and the criteria for its result. Cells share jobs, so each digest is worked out once."""

    __slots__ = ("_pattern", "_request_digest", "criteria", "model")

    def __init__(self, request: Request, criteria: Criteria) -> None:
        self.criteria = criteria
        self.model = request.model
        self._pattern = _Pattern(request)
        self._request_digest: str | None = None

    def on(self, model: str) -> "PlannedJob":
        """The same job on another model. The two share one request, which is most of what a job costs."""
        job = PlannedJob.__new__(PlannedJob)
        job.criteria, job.model, job._pattern, job._request_digest = self.criteria, model, self._pattern, None
        return job

    @property
    def request(self) -> Request:
        shared = self._pattern.request
        return shared if shared.model == self.model else shared.but(model=self.model)

    @property
    def has_tests(self) -> bool:
        return self._pattern.request.tests is not None

    @property
    def is_streamed(self) -> bool:
        return self._pattern.request.stream

    @property
    def request_digest(self) -> str:
        if self._request_digest is None:
            shared = self._pattern.request
            other = self.model if self.model != shared.model else None
            self._request_digest = self._pattern.digest_on(other) if other else shared.digest()
        return self._request_digest

    @property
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
    """`owed_by` is the line of the contract that asks for the cell.

    Before protocol 1.2, one receipt held all the cases of a check. `whole_check` has the digests that its
    request could have had.
    """

    cell: Cell
    job: PlannedJob
    owed_by: Location
    prompt: Prompt | None = None
    whole_check: tuple[str, ...] = ()

    @property
    def side_files(self) -> SideFiles:
        return self.cell.model.side_files if self.cell.model else SideFiles()

    @property
    def is_control(self) -> bool:
        return self.prompt is not None and self.prompt.control and self.cell.kind == "prompt"
