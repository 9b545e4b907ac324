"""Each section gets its turn on each template and API, and each new cause is shrunk.

Only the end depends on the clock. All else follows from the seed and the server's replies.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import count, product
from math import ceil

from crux_contracts.apis.content import Json
from crux_contracts.apis.registry import generating
from crux_contracts.digest import digest_data
from crux_contracts.fuzz.confirming import Suspects
from crux_contracts.fuzz.generating import Fails, generate
from crux_contracts.fuzz.sections import Section
from crux_contracts.fuzz.servers import Start, was_cut_off, was_reached
from crux_contracts.fuzz.suspect import Shrunk, Suspect
from crux_contracts.fuzz.trials import Over, Trials, Turn
from crux_contracts.model.listing import first_few

_FEW_TEMPLATES = 6
"""With more, each has shorter turns, so that a short run reaches them all."""
_LONGEST_TURN = 4
_SHARE_OF_OTHER_APIS = 1 / 3
_MOST_REMEMBERED = 50_000


class Search:
    def __init__(self, trials: Trials, sections: Sequence[Section]) -> None:
        self._trials, self._tally, self._sections = trials, trials.tally, sections
        self._apis = generating(trials.plan.target.apis)
        self._starts = [one for one in trials.servers.starts if any(map(one.takes, sections))]
        self._suspects = Suspects(trials)
        self._works: dict[str, bool] = {}
        self._causes: dict[str, tuple[str, ...]] = {}
        """Those of each case that was tried, so that none is sent twice."""
        self._shrinking: Suspect | None = None

    def run(self) -> None:
        """However it ends, each new failure is in the tally."""
        try:
            with suppress(Over):
                self._search()
            with suppress(Over):
                if self._shrinking and not self._trials.is_gone:
                    self._suspects.conclude(self._shrinking)
                self._suspects.conclude_the_rest()
        finally:
            self._suspects.keep_the_rest()
            self._tally.untested += self._untested()
            self._tally.gaps += self._gaps()

    def _search(self) -> None:
        for number in count():
            tried = self._tally.tried.total()
            if len(self._causes) > _MOST_REMEMBERED:
                self._causes.clear()
            for turn, batch in self._round(number):
                self._take(turn, number, batch)
            if self._tally.tried.total() == tried and number >= _LONGEST_TURN:
                return

    def _round(self, number: int) -> Iterator[tuple[Turn, int]]:
        """The first rounds are short, so that a slow server gets some of each section."""
        templates = sum(one.model.kind == "echo" and not one.variant for one in self._starts)
        for start in filter(self._change_to, self._starts):
            for api, section in product(self._apis, filter(start.takes, self._sections)):
                scale = (number + 1) / 2 * (1 if api == self._apis[0] else _SHARE_OF_OTHER_APIS)
                scale *= min(1, _FEW_TEMPLATES / templates) if section.is_for_each_template else 1
                yield Turn(start, section, api), 1 + ceil(section.batch * min(scale, _LONGEST_TURN))

    def _change_to(self, start: Start) -> bool:
        """False if no case can be tried on it."""
        trials = self._trials
        if not all(self._works.get(one.title, True) for one in (start, trials.servers.without_flags(start))):
            return False
        if trials.last is None or trials.last.turn.start is not start:
            trials.go_on(has_to_start=True)
            self._suspects.stop_the_server()
        if start.title not in self._works:
            self._works[start.title] = start.model.kind == "random" or self._echo_works(start)
        return self._works[start.title]

    def _echo_works(self, start: Start) -> bool:
        """If one plain sentence does not come back from a new server, no generated case could show more."""
        if (plain := self._trials.plain(start)) is None:
            raise Over
        if (result := plain.result).word == "GREEN":
            return True
        self._tally.untested.append(f"{start.title}: {result.why}")
        self._tally.unmeasured.update([result.why] * (not result.has_failed))
        self._works[start.title] = False
        for suspect in self._suspects.note(self._trials.failures([plain]))[:1]:
            self._suspects.add(suspect, is_confirmed=True)
        return False

    def _take(self, turn: Turn, number: int, batch: int) -> None:
        """A finding ends a run of Hypothesis, so the rest of the batch gets another."""
        for part in count():
            before = self._tally.tried.total()
            seed = digest_data(
                [self._tally.seed, number, part, turn.start.title, turn.section.name, turn.api]
            )
            with suppress(Shrunk):
                generate(
                    turn.section.name,
                    turn.start.echo,
                    turn.api,
                    int(seed[:16], 16),
                    batch,
                    lambda case: self._attempt(turn, case),
                )
            suspect, self._shrinking = self._shrinking, None
            if suspect is None:
                return
            self._suspects.conclude(suspect)
            if (batch := batch - (self._tally.tried.total() - before - suspect.runs)) < 2:
                return

    def _attempt(self, turn: Turn, case: Json) -> None:
        key = digest_data([turn.start.title, turn.section.name, turn.api, json.dumps(case)])
        if key not in self._causes:
            if self._shrinking and not self._shrinking.is_worth_a_run(case):
                return
            before = self._trials.last
            failures = self._trials.attempt(turn, case)
            self._causes[key] = tuple(failures)
            new = self._suspects.note(failures, before)
            if self._trials.is_gone:  # It cannot be started again, so dying in mid-request is all the proof.
                self._shrinking = None
                if before:
                    said = json.dumps(before.case, ensure_ascii=False)
                    self._tally.untested.append(f"whether the server died of the case before: {said}")
                for one in new:
                    if was_cut_off(one.smallest.result) and was_reached(one.smallest.result):
                        self._suspects.add(one, is_confirmed=True)
                        break
            elif self._shrinking:
                self._shrinking.note(failures)
            elif new:
                self._shrinking = new[0]
                new[0].smallest = failures[new[0].cause]  # Hypothesis sets out from this case.
        if self._shrinking and self._shrinking.cause in self._causes[key]:
            raise Fails

    def _untested(self) -> Iterator[str]:
        for (section, api), why in self._trials.refusals.items():
            if (section, api) not in self._trials.judged_on:
                yield f"`{section}` on {api}: {why}"
        if unreached := [one.title for one in self._starts if one.title not in self._works]:
            yield f"the search did not reach {first_few(unreached, 5)}"
        if untried := [one.name for one in self._sections if not self._tally.tried[one.name]]:
            yield f"no case was tried of {', '.join(untried)}"

    def _gaps(self) -> Iterator[str]:
        if self._trials.is_gone:
            yield "the search ended early, since the server no longer answers"
        for flags in dict.fromkeys(one.variant.flags for one in self._starts if one.variant):
            if flags not in self._trials.judged_under:
                yield f"no case was judged under `{flags}`"
