"""How far a run is, and how long the rest will take."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from crux_contracts.judge.judgement import Judgement
from crux_contracts.measure.machine import Task
from crux_contracts.model.observation import Observation
from crux_contracts.plan.planned import PlannedCell


class Progress(NamedTuple):
    """A cell got its receipt, or else the comparator `engine` did its part in it and `verdict` is None."""

    cell: str
    engine: str
    verdict: str | None
    why: str | None
    cells_done: int
    cells_due: int
    seconds_left: float
    judgement: Judgement | None = None
    observations: Mapping[str, Observation] = {}
    planned: PlannedCell | None = None

    @property
    def fraction(self) -> str:
        return f"[{self.cells_done:>{len(str(self.cells_due))}}/{self.cells_due}]"


Listener = Callable[[Progress], None]


class Forecast:
    """Takes each task that is left to last as long as its like have in this run."""

    def __init__(self, tasks: Sequence[Task], clock: Callable[[], float] = time.monotonic) -> None:
        self._left = Counter(map(_kind, tasks))
        self._done = Counter[object]()
        self._spent = defaultdict[object, float](float)
        self._clock = clock
        self._started = clock()

    def note(self, task: Task, seconds: float) -> None:
        kind = _kind(task)
        self._left[kind] -= 1
        self._done[kind] += 1
        self._spent[kind] += seconds

    def seconds_left(self) -> float:
        if not (spent := sum(self._spent.values())):
            return 0.0
        usual = spent / self._done.total()
        work = sum(
            count * (self._spent[kind] / self._done[kind] if self._done[kind] else usual)
            for kind, count in self._left.items()
        )
        # Several workers get through more than a second of work in a second, and a queue through less.
        return work * (self._clock() - self._started) / spent


def _kind(task: Task) -> object:
    request = task.request
    return task.host, task.engine, request.model, request.action, request.context, request.thinking
