"""Tries one case: counts it, and says which causes of failure it shows that are not known."""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from crux_contracts.apis.content import Json
from crux_contracts.fuzz.causes import KnownCauses, cause_of, reasons_of
from crux_contracts.fuzz.found import Found, Tally
from crux_contracts.fuzz.sections import Section
from crux_contracts.fuzz.servers import Servers, Start
from crux_contracts.plan.planned import PlannedCell
from crux_contracts.setup.check_plan import CheckPlan
from crux_contracts.setup.check_run import CheckResult

Watch = Callable[[Tally, Found | None], None]
Failures = dict[str, CheckResult]
"""By their causes."""

_GRACE_S = 2
"""For the case that is running when the time is up."""


class Over(BaseException):
    """The search ends. Hypothesis would take an `Exception` for a failing case."""


class Turn(NamedTuple):
    """Where a batch of cases is tried."""

    start: Start
    section: Section
    api: str


class Limits(NamedTuple):
    """`began` is by the monotonic clock."""

    began: float
    seconds: float
    cases: int | None


class Trials:
    def __init__(
        self,
        plan: CheckPlan,
        servers: Servers,
        known: KnownCauses,
        tally: Tally,
        limits: Limits,
        watch: Watch,
    ) -> None:
        self.plan, self.servers, self.tally, self.watch = plan, servers, tally, watch
        self.refusals: dict[tuple[str, str], str] = {}
        """By section and API, the first reason why a case was not judged."""
        self.judged_on: set[tuple[str, str]] = set()
        self._known, self._limits = known, limits

    @property
    def elapsed_s(self) -> float:
        return time.monotonic() - self._limits.began

    def attempt(self, turn: Turn, case: Json) -> Failures:
        """Raises `Over` if the time or the number of cases is used up."""
        if self._limits.cases is not None and self.tally.tried.total() >= self._limits.cases:
            raise Over
        results = list(map(self.in_time, self._cells(turn, case)))
        if not results:
            return {}
        self.tally.tried[turn.section.name] += 1
        if any(one.word == "GREEN" or one.has_failed for one in results):
            self.tally.judged[turn.section.name] += 1
            self.judged_on.add((turn.section.name, turn.api))
        else:
            self.refusals.setdefault((turn.section.name, turn.api), results[0].why)
        self.tally.unmeasured.update(cause_of(one.why) for one in results if one.word == "UNMEASURED")
        failures = self.failures(results)
        self.tally.seconds = self.elapsed_s
        self.watch(self.tally, None)
        return failures

    def afresh(self, turn: Turn, case: Json, *, to_its_end: bool) -> Failures:
        """On a freshly started server, and also when the time is up, so that a last finding is not lost."""
        results = []
        for cell in self._cells(turn, case):
            self.servers.stop()
            results.append(self.servers.result(cell, self.plan.given.timeout_s, to_its_end=to_its_end))
        return self.failures(results)

    def in_time(self, cell: PlannedCell) -> CheckResult:
        """A case that our own clock may have cut short shows nothing."""
        if (left_s := self._limits.seconds - self.elapsed_s) <= 0:
            raise Over
        result = self.servers.result(cell, min(self.plan.given.timeout_s, left_s + _GRACE_S))
        if self.elapsed_s > self._limits.seconds and result.word != "GREEN":
            raise Over
        return result

    def failures(self, results: Sequence[CheckResult]) -> Failures:
        """Those that are not known, and that the baseline does not have."""
        found: Failures = {}
        for result in results:
            reasons = self._unknown(result)
            if self.plan.baseline and (reasons or result.word == "UNSUPPORTED"):
                beside = self.servers.beside_the_baseline(result, self.plan.given.timeout_s)
                self.tally.in_baseline += bool(reasons and beside is None)
                result, reasons = beside or result, self._unknown(beside) if beside else []
            found |= dict.fromkeys(map(cause_of, reasons), result)
        return found

    def _unknown(self, result: CheckResult) -> list[str]:
        entries = {reason: self._known.entry_for(result, reason) for reason in reasons_of(result)}
        self.tally.known.update(one.shows for one in entries.values() if one)
        return [reason for reason, entry in entries.items() if entry is None]

    def _cells(self, turn: Turn, case: Json) -> list[PlannedCell]:
        return self.servers.cells(turn.start, turn.section, turn.api, turn.section.named(case))
