"""Tries one case: counts it, and says which causes of failure it shows that are not known."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from crux_contracts.apis.content import Json
from crux_contracts.apis.registry import generating
from crux_contracts.echo.turns import PLAIN
from crux_contracts.fuzz.causes import KnownCauses, cause_of, reasons_of
from crux_contracts.fuzz.found import Found, Tally
from crux_contracts.fuzz.sections import REPLIES, Section
from crux_contracts.fuzz.servers import Servers, Start, was_cut_off, was_reached
from crux_contracts.plan.planned import PlannedCell
from crux_contracts.setup.asking import silence
from crux_contracts.setup.check_plan import CheckPlan
from crux_contracts.setup.check_run import CheckResult

Watch = Callable[[Tally, Found | None], None]

_OVERTIME_S = 45
"""To finish the last case and confirm the last failure, besides two starts. It is enough to see a hang."""


class Over(BaseException):
    """The search ends. Hypothesis would take an `Exception` for a failing case."""


class Turn(NamedTuple):
    """Where a batch of cases is tried."""

    start: Start
    section: Section
    api: str


class Trial(NamedTuple):
    """One cell of a case, which ended `seconds` into the run."""

    turn: Turn
    case: Json
    result: CheckResult
    seconds: float


Failures = dict[str, Trial]
"""By their causes."""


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
        self.judged_under: set[str] = set()
        """The flags of variants."""
        self.last: Trial | None = None
        """What the running server was asked last."""
        self.is_gone = False
        """Of a server at a URL."""
        self._known, self._limits = known, limits
        self._start_s = 0.0
        self._baseline_works: set[str] = set()

    @property
    def elapsed_s(self) -> float:
        return time.monotonic() - self._limits.began

    def go_on(self, *, has_to_start: bool = False) -> None:
        """Raises `Over` if the time or the number of cases is used up, or the server is gone."""
        if self._limits.cases is not None and self.tally.tried.total() >= self._limits.cases:
            raise Over
        if self.is_gone or self.elapsed_s + self._start_s * has_to_start >= self._limits.seconds:
            raise Over

    def plain(self, start: Start) -> Trial | None:
        """The check `echo`, with a case that `check` would run after it."""
        turn, began = Turn(start, REPLIES, generating(self.plan.target.apis)[0]), self.elapsed_s
        trial = self._run(turn, {"says": {"content": PLAIN.content}}, start.first)
        if trial and trial.result.word == "GREEN":
            self._start_s = max(self._start_s, self.elapsed_s - began)
        return trial

    def attempt(self, turn: Turn, case: Json) -> Failures:
        """Raises `Over`, before it sends anything."""
        self.go_on()
        trials = [one for cell in self._cells(turn, case) if (one := self._run(turn, case, cell))]
        if not trials:
            return {}
        results = [one.result for one in trials]
        self.tally.tried[turn.section.name] += 1
        if any(one.word == "GREEN" or one.has_failed for one in results):
            self.tally.judged[turn.section.name] += 1
            self.judged_on.add((turn.section.name, turn.api))
            self.judged_under.update([turn.start.variant.flags] if turn.start.variant else [])
        else:
            self.refusals.setdefault((turn.section.name, turn.api), results[0].why)
        self.tally.unmeasured.update(cause_of(one.why) for one in results if one.word == "UNMEASURED")
        failures = self.failures(trials)
        self.tally.seconds = self.elapsed_s
        self.watch(self.tally, None)
        return failures

    def afresh(self, turn: Turn, case: Json, *, to_its_end: bool) -> Failures:
        """Each cell on a new server. `to_its_end` also shows a crash that follows the last reply."""
        trials = []
        for cell in self._cells(turn, case):
            self.servers.stop()
            trial = self._run(turn, case, cell)
            trials.append((to_its_end and self._late_crash()) or trial)
        return self.failures(list(filter(None, trials)))

    def stop(self) -> Failures:
        """The failure of the last case, if the server has died since its reply."""
        crash = self._late_crash()
        self.servers.stop()
        return self.failures([crash] if crash else [])

    def failures(self, trials: Sequence[Trial]) -> Failures:
        """Those that are not known, and that the baseline does not have."""
        found: Failures = {}
        for trial in trials:
            reasons = self._unknown(trial.result)
            if self.plan.baseline and (reasons or trial.result.word == "UNSUPPORTED"):
                if not (beside := self._beside_the_baseline(trial, is_a_failure=bool(reasons))):
                    continue
                trial, reasons = trial._replace(result=beside), self._unknown(beside)
            found |= dict.fromkeys(map(cause_of, reasons), trial)
        return found

    def _run(self, turn: Turn, case: Json, cell: PlannedCell) -> Trial | None:
        if self.is_gone or not (result := self._in_time(partial(self.servers.result, cell))):
            return None
        if was_cut_off(result) and silence(self.plan.target):
            self.is_gone = True
            if self.last and not was_reached(result):
                return self._late_crash()
        self.last = Trial(turn, case, result, self.elapsed_s)
        return self.last

    def _late_crash(self) -> Trial | None:
        last, self.last = self.last, None
        if last is None or not last.result.seen.ended_well or was_cut_off(last.result):
            return None
        self.is_gone = self.is_gone or bool(silence(self.plan.target))
        result = self.servers.with_its_end(last.result, is_gone=self.is_gone)
        return last._replace(result=result) if result else None

    def _in_time(self, ask: Callable[[float], CheckResult]) -> CheckResult | None:
        """What our own clock has cut short shows nothing, and the run cannot pass."""
        end_s = self._limits.seconds + _OVERTIME_S + 2 * self._start_s
        if (left_s := end_s - self.elapsed_s) > 0:
            result = ask(min(self.plan.given.timeout_s, left_s))
            if self.elapsed_s < end_s or result.word == "GREEN":
                return result
        self.tally.unmeasured["a server was still busy long after the time was up"] += 1
        return None

    def _beside_the_baseline(self, trial: Trial, *, is_a_failure: bool) -> CheckResult | None:
        """None unless the baseline passes the case. One that is down excuses nothing."""
        if not (theirs := self._in_time(partial(self.servers.of_the_baseline, trial.result.planned))):
            return None
        if theirs.word == "GREEN":
            return self.servers.compared(trial.result, theirs)
        if why := self._why_no_baseline(trial.turn.start, theirs):
            self.tally.unmeasured[f"the baseline does not work with {trial.turn.start.title}: {why}"] += 1
        else:
            self.tally.in_baseline += is_a_failure
        return None

    def _why_no_baseline(self, start: Start, theirs: CheckResult) -> str | None:
        if theirs.word == "UNMEASURED" or not was_reached(theirs):
            return cause_of(theirs.why)
        if start.model.kind == "echo" and start.title not in self._baseline_works:
            plain = self._in_time(partial(self.servers.of_the_baseline, start.first))
            if plain and plain.word != "GREEN":
                return cause_of(plain.why)
            self._baseline_works.add(start.title)
        return None

    def _unknown(self, result: CheckResult) -> list[str]:
        entries = {reason: self._known.entry_for(result, reason) for reason in reasons_of(result)}
        self.tally.known.update(one.shows for one in entries.values() if one)
        return [reason for reason, entry in entries.items() if entry is None]

    def _cells(self, turn: Turn, case: Json) -> list[PlannedCell]:
        return self.servers.cells(turn.start, turn.section, turn.api, turn.section.named(case))
