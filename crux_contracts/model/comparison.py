"""Checks that put a figure on the subject, and hold it against a baseline's or a limit."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Self, cast

from crux_contracts.model.check import Attempt, Check
from crux_contracts.model.observation import Observation, Sample
from crux_contracts.model.request import Request
from crux_contracts.outcome import Outcome, unmeasured


class Comparison(Check):
    """Its options stay out of its requests, so a new limit is judged on what was measured before.

    `drive` therefore reads the request, and no option.
    """

    def request_options(self, request: Request) -> dict[str, Any]:
        return request.options

    @classmethod
    def of_request(cls, request: Request) -> Self:
        return cast(Self, cls.model_construct())

    def for_comparators(self, request: Request) -> Request:
        """The baseline is another build of the same program, and takes the same arguments."""
        return request


@dataclass
class Samples:
    """By id. `baseline` is None in a cell that has no baseline."""

    subject: dict[str, Sample] = field(default_factory=dict)
    baseline: dict[str, Sample] | None = None

    @classmethod
    def of(cls, attempt: Attempt) -> Self:
        baseline = next(map(by_id, attempt.others.values()), None)
        return cls(by_id(attempt.seen), baseline)


class Turn(NamedTuple):
    """One program's turn: the prompt of each sample that it is to take, by id.

    `clients` stands in for the request's, where how many are sent at once is no part of what is measured.
    A turn that `restarts` stops both programs first.
    """

    is_baseline: bool
    prompts: Mapping[str, str]
    clients: int | None = None
    restarts: bool = False


class SampledCheck(Comparison):
    """The subject and the baseline take samples in turn, and an attempt goes on from the earlier ones."""

    is_timed: ClassVar[bool] = False
    """If so, both programs stay loaded where they fit, and samples add up over all attempts of two builds."""

    @abstractmethod
    def turns(self, request: Request, samples: Samples, time_limit_s: float) -> Iterator[Turn]:
        """`samples` gains each turn's before the next turn is asked for."""

    def is_complete(self, samples: Samples) -> bool:
        """Whether nothing is left to resume, so that `measure --again` starts anew."""
        return False

    @property
    def loads_one_at_a_time(self) -> bool:
        return not self.is_timed


def by_id(seen: Observation | None) -> dict[str, Sample]:
    return {sample.id: sample for sample in (seen and seen.samples) or ()}


def failed_baseline(attempt: Attempt) -> Outcome | None:
    for name, why in attempt.absent.items():
        return unmeasured(f"the baseline `{name}` failed: {why}")
    return None
