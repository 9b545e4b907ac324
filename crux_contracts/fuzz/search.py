"""Each section gets its turn on each template and API, and each new cause is shrunk and confirmed.

Only the end depends on the clock. All else follows from the seed and the server's replies.
"""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count, product
from math import ceil
from operator import ge

from crux_contracts.apis.content import Json
from crux_contracts.apis.registry import generating
from crux_contracts.digest import digest_data
from crux_contracts.echo.turns import PLAIN
from crux_contracts.engines.serving import MOST_ERRORS
from crux_contracts.fuzz.causes import cause_of, reasons_of
from crux_contracts.fuzz.found import Found
from crux_contracts.fuzz.generating import Fails, generate
from crux_contracts.fuzz.sections import REPLIES, Section
from crux_contracts.fuzz.servers import Start
from crux_contracts.fuzz.trials import Failures, Over, Trials, Turn
from crux_contracts.model.listing import first_few
from crux_contracts.setup.check_run import CheckResult

_MOST_RUNS, _MOST_IN_VAIN, _MOST_RESTARTS, _MOST_OFFERS = 120, 40, 12, 1000
"""Shrinking ends after so many runs, runs in a row that pass, restarts, or cases that Hypothesis offers."""
_RESTARTS_IN_A_HANG = 3
_MOST_UNCONFIRMED = 3
"""After so many tries, a cause that shows only on a server in use is no longer shrunk."""
_FEW_TEMPLATES = 6
"""With more, each has shorter turns, so that a short run reaches them all."""
_LONGEST_TURN = 4
_SHARE_OF_OTHER_APIS = 1 / 3


class _Shrunk(BaseException):
    pass


@dataclass
class _Suspect:
    """A failure that is being shrunk. `before` is the case that the server got just before the `first`."""

    cause: str
    first: Json
    before: Json | None
    seconds: float
    case: Json
    result: CheckResult
    offers: int = 0
    runs: int = 0
    runs_in_vain: int = 0
    restarts: int = 0

    def is_worth_a_run(self, case: Json) -> bool:
        """Most cases that Hypothesis offers are simpler only in how they were drawn."""
        self.offers += 1
        counts = self.runs, self.runs_in_vain, self.restarts, self.offers
        if any(map(ge, counts, (_MOST_RUNS, _MOST_IN_VAIN, _MOST_RESTARTS, _MOST_OFFERS))):
            raise _Shrunk
        return len(json.dumps(case)) < len(json.dumps(self.case))

    def note(self, case: Json, failures: Failures) -> None:
        self.runs += 1
        self.runs_in_vain += 1
        self.restarts += max(map(_restarts, failures.values()), default=0)
        if self.cause in failures:
            self.case, self.result, self.runs_in_vain = case, failures[self.cause], 0


class Search:
    def __init__(self, trials: Trials, sections: Sequence[Section]) -> None:
        self._trials, self._tally, self._sections = trials, trials.tally, sections
        self._apis = generating(trials.plan.target.apis)
        self._works: dict[str, bool] = {}
        self._causes: dict[str, tuple[str, ...]] = {}
        self._by_cause: dict[str, Found] = {}
        self._unconfirmed: Counter[str] = Counter()
        self._suspect: _Suspect | None = None
        self._last: Json | None = None

    def run(self) -> None:
        try:
            with suppress(Over):
                for number in count():
                    tried = self._tally.tried.total()
                    for turn, batch in self._round(number):
                        self._take(turn, number, batch)
                    if self._tally.tried.total() == tried and number >= _LONGEST_TURN:
                        break
        finally:
            self._tally.untested += self._untested()

    def _round(self, number: int) -> Iterator[tuple[Turn, int]]:
        """The first rounds are short, so that a slow server gets some of each section."""
        starts = self._trials.servers.starts
        templates = sum(one.model.kind == "echo" and not one.variant for one in starts)
        for start in starts:
            sections = [one for one in self._sections if start.takes(one)]
            for api, section in product(self._apis, sections) if sections and self._echo_works(start) else ():
                scale = (number + 1) / 2 * (1 if api == self._apis[0] else _SHARE_OF_OTHER_APIS)
                scale *= min(1, _FEW_TEMPLATES / templates) if section.is_for_each_template else 1
                yield Turn(start, section, api), 1 + ceil(section.batch * min(scale, _LONGEST_TURN))

    def _echo_works(self, start: Start) -> bool:
        """If one plain sentence does not come back, no generated case could show more."""
        if start.title not in self._works:
            result = self._trials.in_time(start.first)
            self._works[start.title] = result.word == "GREEN" or start.model.kind == "random"
            if not self._works[start.title]:
                self._tally.untested.append(f"{start.title}: {result.why}")
                turn, case = Turn(start, REPLIES, self._apis[0]), {"says": {"content": PLAIN.content}}
                self._tally.unmeasured.update([result.why] * (result.word == "UNMEASURED"))
                for cause, failure in self._trials.failures([result]).items():
                    self._add(turn, _Suspect(cause, case, None, self._trials.elapsed_s, case, failure), True)
        return self._works[start.title]

    def _take(self, turn: Turn, number: int, batch: int) -> None:
        """A finding ends a run of Hypothesis, so the rest of the batch gets another."""
        for part in count():
            before = self._tally.tried.total()
            seed = digest_data(
                [self._tally.seed, number, part, turn.start.title, turn.section.name, turn.api]
            )
            try:
                with suppress(_Shrunk):
                    generate(
                        turn.section.name,
                        turn.start.echo,
                        turn.api,
                        int(seed[:16], 16),
                        batch,
                        lambda case: self._attempt(turn, case),
                    )
            except Over:
                self._conclude(turn)
                raise
            except KeyboardInterrupt:
                self._keep_unconfirmed(turn)
                raise
            if (suspect := self._suspect) is None:
                return
            self._conclude(turn)
            if (batch := batch - (self._tally.tried.total() - before - suspect.runs)) < 2:
                return

    def _attempt(self, turn: Turn, case: Json) -> None:
        key = digest_data([turn.start.title, turn.section.name, turn.api, json.dumps(case)])
        if key not in self._causes:
            if self._suspect and not self._suspect.is_worth_a_run(case):
                return
            failures = self._trials.attempt(turn, case)
            self._causes[key] = tuple(failures)
            if self._suspect:
                self._suspect.note(case, failures)
            elif cause := self._new_cause(turn, failures):
                self._suspect = _Suspect(
                    cause, case, self._last, self._trials.elapsed_s, case, failures[cause]
                )
            self._last = case
            self._end_if_gone(turn, case, failures)
        if self._suspect and self._suspect.cause in self._causes[key]:
            raise Fails

    def _new_cause(self, turn: Turn, failures: Failures) -> str | None:
        new = []
        for cause in failures:
            found = self._by_cause.get(cause)
            if found is None or (not found.is_confirmed and self._unconfirmed[cause] < _MOST_UNCONFIRMED):
                new.append(cause)
            else:
                found.times += 1
                found.templates.add(turn.start.model.file)
                found.apis.add(turn.api)
        return next(iter(new), None)

    def _end_if_gone(self, turn: Turn, case: Json, failures: Failures) -> None:
        """A server at a URL cannot be started again, and every further case would be blamed."""
        for cause, result in failures.items():
            if _has_broken(result, "hung", "dropped", "unreachable") and self._trials.plan.target.silence():
                self._suspect = None
                self._tally.untested.append("the search ended early, since the server no longer answers")
                self._add(turn, _Suspect(cause, case, None, self._trials.elapsed_s, case, result), True)
                raise Over

    def _conclude(self, turn: Turn) -> None:
        if (suspect := self._suspect) is None:
            return
        try:
            is_confirmed = self._confirm(turn, suspect)
            if is_confirmed and turn.start.variant:
                plain = turn._replace(start=self._trials.servers.without_flags(turn.start))
                if result := self._trials.afresh(plain, suspect.case, to_its_end=False).get(suspect.cause):
                    turn, suspect.result = plain, result
        except KeyboardInterrupt:
            self._keep_unconfirmed(turn)
            raise
        self._suspect = None
        self._add(turn, suspect, is_confirmed)

    def _confirm(self, turn: Turn, suspect: _Suspect) -> bool:
        """A server may die just after it has answered, and then the case before is the cause."""
        is_crash = bool(suspect.result.seen.status)
        cases = [suspect.case, *[suspect.first] * (suspect.first != suspect.case)]
        for case in (*cases, *filter(None, [suspect.before] * is_crash)):
            for cause, result in self._trials.afresh(turn, case, to_its_end=is_crash).items():
                if cause == suspect.cause or (is_crash and result.seen.status):
                    suspect.case, suspect.result = case, result
                    return True
        return False

    def _keep_unconfirmed(self, turn: Turn) -> None:
        if suspect := self._suspect:
            self._suspect = None
            self._add(turn, suspect, False, may_end=False)

    def _add(self, turn: Turn, suspect: _Suspect, is_confirmed: bool, *, may_end: bool = True) -> None:
        start, earlier = turn.start, self._by_cause.get(suspect.cause)
        self._unconfirmed[suspect.cause] += not is_confirmed
        if earlier and (earlier.is_confirmed or not is_confirmed):
            earlier.times += 1
            earlier.templates.add(start.model.file)
            return
        case = turn.section.named(suspect.case)
        found = Found(
            suspect.cause, turn.section.name, case, turn.api, suspect.result, suspect.seconds, start.variant
        )
        found.is_confirmed, found.templates, found.apis = is_confirmed, {start.model.file}, {turn.api}
        self._tally.found = [*(one for one in self._tally.found if one is not earlier), found]
        # The smallest case is one finding, also if it is wrong in several ways.
        for cause in (suspect.cause, *map(cause_of, reasons_of(suspect.result))):
            if self._by_cause.get(cause, earlier) is earlier:
                self._by_cause[cause] = found
        self._trials.watch(self._tally, found)
        if may_end and is_confirmed and self._trials.plan.given.fail_fast:
            raise Over

    def _untested(self) -> Iterator[str]:
        trials = self._trials
        for (section, api), why in trials.refusals.items():
            if (section, api) not in trials.judged_on:
                yield f"`{section}` on {api}: {why}"
        starts = (one for one in trials.servers.starts if any(map(one.takes, self._sections)))
        if unreached := [one.title for one in starts if one.title not in self._works]:
            yield f"the search ended before it reached {first_few(unreached, 5)}"
        if untried := [one.name for one in self._sections if not self._tally.tried[one.name]]:
            yield f"no case was tried of {', '.join(untried)}"


def _has_broken(result: CheckResult, *ways: str) -> bool:
    return any(one.broke in ways for one in result.seen.exchanges or ())


def _restarts(result: CheckResult) -> int:
    """What a failure costs a shrink, counted without a clock. Many errors make us start a server again."""
    errors = sum((one.status or 0) >= 500 for one in result.seen.exchanges or ())
    return _RESTARTS_IN_A_HANG if _has_broken(result, "hung") else int(errors > MOST_ERRORS)
