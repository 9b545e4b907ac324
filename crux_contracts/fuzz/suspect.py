"""A failure that is being shrunk, and when to stop."""

import json
from dataclasses import dataclass
from operator import ge

from crux_contracts.apis.content import Json
from crux_contracts.engines.serving import MOST_ERRORS
from crux_contracts.fuzz.trials import Failures, Trial
from crux_contracts.setup.check_run import CheckResult

_MOST_RUNS, _MOST_IN_VAIN, _MOST_RESTARTS, _MOST_OFFERS = 120, 40, 12, 1000
"""Shrinking ends after so many runs, runs in a row that pass, restarts, or cases that Hypothesis offers."""
_RESTARTS_IN_A_HANG = 3


class Shrunk(BaseException):
    """Hypothesis has no limit of its own on the runs of a shrink."""


@dataclass
class Suspect:
    """`before` is what the server got just before the `first`."""

    cause: str
    first: Trial
    smallest: Trial
    before: Trial | None = None
    offers: int = 0
    runs: int = 0
    runs_in_vain: int = 0
    restarts: int = 0

    def is_smaller(self, case: Json) -> bool:
        return len(json.dumps(case)) < len(json.dumps(self.smallest.case))

    def is_worth_a_run(self, case: Json) -> bool:
        """Most cases that Hypothesis offers are simpler only in how they were drawn. Raises `Shrunk`."""
        self.offers += 1
        counts = self.runs, self.runs_in_vain, self.restarts, self.offers
        if any(map(ge, counts, (_MOST_RUNS, _MOST_IN_VAIN, _MOST_RESTARTS, _MOST_OFFERS))):
            raise Shrunk
        return self.is_smaller(case)

    def note(self, failures: Failures) -> None:
        self.runs += 1
        self.runs_in_vain = 0 if self.cause in failures else self.runs_in_vain + 1
        self.restarts += max((_restarts(one.result) for one in failures.values()), default=0)


def _restarts(result: CheckResult) -> int:
    """What a failure costs a shrink, counted without a clock. Many errors make us start a server again."""
    errors = sum((one.status or 0) >= 500 for one in result.seen.exchanges or ())
    has_hung = any(one.broke == "hung" for one in result.seen.exchanges or ())
    return _RESTARTS_IN_A_HANG if has_hung else int(errors > MOST_ERRORS)
