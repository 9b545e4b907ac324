"""From failures to findings: each new cause waits as a suspect until it has been tried on a new server."""

from collections import Counter

from crux_contracts.fuzz.causes import cause_of, reasons_of
from crux_contracts.fuzz.found import Found
from crux_contracts.fuzz.servers import was_reached
from crux_contracts.fuzz.suspect import Suspect
from crux_contracts.fuzz.trials import Failures, Over, Trial, Trials

_MOST_UNCONFIRMED = 3
"""After so many tries, a cause that shows only on a server in use is no longer shrunk."""


class Suspects:
    def __init__(self, trials: Trials) -> None:
        self._trials, self._tally = trials, trials.tally
        self._waiting: dict[str, Suspect] = {}
        self._by_cause: dict[str, Found] = {}
        self._unconfirmed: Counter[str] = Counter()

    def note(self, failures: Failures, before: Trial | None = None) -> list[Suspect]:
        """Gives those whose cause is new. The others are counted with their finding."""
        new = []
        for cause, trial in failures.items():
            found = self._by_cause.get(cause)
            if found and (found.is_confirmed or self._unconfirmed[cause] >= _MOST_UNCONFIRMED):
                _count(found, trial)
                continue
            suspect = self._waiting.setdefault(cause, Suspect(cause, trial, trial, before))
            if suspect.is_smaller(trial.case):
                suspect.smallest = trial
            new.append(suspect)
        return new

    def stop_the_server(self) -> None:
        """Or a crash after its last reply would be missed, or laid to the next server."""
        self.note(self._trials.stop())

    def conclude(self, suspect: Suspect) -> None:
        """Raises `Over` for --fail-fast."""
        self.stop_the_server()
        is_confirmed = self._confirm(suspect)
        turn, case, _, _ = suspect.smallest
        if is_confirmed and turn.start.variant:
            plain = turn._replace(start=self._trials.servers.without_flags(turn.start))
            again = self._trials.afresh(plain, case, to_its_end=bool(suspect.smallest.result.seen.status))
            suspect.smallest = again.get(suspect.cause, suspect.smallest)
        self.add(suspect, is_confirmed=is_confirmed)

    def conclude_the_rest(self) -> None:
        """Those that showed while another was being shrunk, and that the search did not meet again."""
        self.stop_the_server()
        for cause in list(self._waiting):
            if cause in self._waiting:
                self.conclude(self._waiting[cause])

    def keep_the_rest(self) -> None:
        """Asks nothing more of the server."""
        while self._waiting:
            self.add(next(iter(self._waiting.values())), is_confirmed=False)

    def add(self, suspect: Suspect, *, is_confirmed: bool) -> None:
        """Raises `Over` for --fail-fast."""
        (start, section, api), case, result, _ = suspect.smallest
        earlier = self._by_cause.get(suspect.cause)
        self._unconfirmed[suspect.cause] += not is_confirmed
        if earlier and not is_confirmed:
            self._waiting.pop(suspect.cause, None)
            return _count(earlier, suspect.smallest)
        causes = list(map(cause_of, reasons_of(result)))
        # A crash reads in two ways, by whether the next request had been sent.
        if (
            is_confirmed
            and len(causes) == 1
            and (same := self._by_cause.get(causes[-1]))
            and same.is_confirmed
        ):
            self._by_cause[suspect.cause] = same
            self._waiting.pop(suspect.cause, None)
            return _count(same, suspect.smallest)
        seconds, named = suspect.first.seconds, section.named(case)
        found = Found(suspect.cause, section.name, named, api, result, seconds, start.variant, is_confirmed)
        found.templates, found.apis = {start.model.file}, {api}
        self._tally.found = [*(one for one in self._tally.found if one is not earlier), found]
        # The smallest case is one finding, also if it is wrong in several ways.
        for cause in (suspect.cause, *causes):
            if self._by_cause.get(cause, earlier) is earlier:
                self._by_cause[cause] = found
                self._waiting.pop(cause, None)
        self._trials.watch(self._tally, found)
        if is_confirmed and self._trials.plan.given.fail_fast:
            self._waiting.clear()
            raise Over
        return None

    def _confirm(self, suspect: Suspect) -> bool:
        """A server may die just after it has answered, and then the case before is the cause."""
        result = suspect.smallest.result
        is_crash = bool(result.seen.status) or not was_reached(result)
        tries = [suspect.smallest, suspect.first, suspect.before if is_crash else None]
        for trial in (one for at, one in enumerate(tries) if one and one not in tries[:at]):
            for cause, again in self._trials.afresh(trial.turn, trial.case, to_its_end=is_crash).items():
                if cause == suspect.cause or (is_crash and again.result.seen.status):
                    suspect.smallest = again
                    return True
        return False


def _count(found: Found, trial: Trial) -> None:
    found.times += 1
    found.templates.add(trial.turn.start.model.file)
    found.apis.add(trial.turn.api)
