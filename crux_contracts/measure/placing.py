"""Which worker of a fleet has which round, and what becomes of a round whose worker is lost."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from crux_contracts.measure.machine import Task
from crux_contracts.measure.order import Round

Present = Mapping[str, Sequence[str]]
"""The addresses of each host's workers."""
Homes = dict[tuple[str, str | None], str]
"""By host and model, the worker that had it last, and so may still have it loaded."""

_MOST_LOSSES = 3


class Placing:
    def __init__(self, rounds: Sequence[Round], homes: Homes) -> None:
        self._homes = homes
        self._waiting = list(rounds)
        self._placed: dict[str, Round] = {}
        self._open: dict[Task, str] = {}
        self._losses = Counter[Task]()

    @property
    def has_work(self) -> bool:
        return bool(self._waiting or self._open)

    def for_the_free(self, present: Present) -> Iterator[tuple[str, Round]]:
        busy = set(self._open.values())
        for one in list(self._waiting):
            host, model = one.tasks[0].host, one.tasks[0].request.model
            if free := [address for address in present[host] if address not in busy]:
                home = self._homes.get((host, model), "")
                address = self._homes[host, model] = home if home in free else free[0]
                busy.add(address)
                self._waiting.remove(one)
                self._placed[address] = one
                self._open |= dict.fromkeys(one.tasks, address)
                yield address, one

    def finish(self, task: Task) -> None:
        del self._open[task]

    def without_the_lost(self, present: Present) -> tuple[set[Task], list[Task]]:
        """The tasks that lost workers left, which wait again, and those among them that are given up."""
        all_left, given_up = set[Task](), []
        for address in {address for task, address in self._open.items() if address not in present[task.host]}:
            lost = self._placed.pop(address)
            left = [task for task in lost.tasks if self._open.pop(task, None)]
            all_left.update(left)
            self._losses[left[0]] += 1
            if self._losses[left[0]] == _MOST_LOSSES:
                given_up.append(left.pop(0))
            if left:
                self._waiting.insert(0, Round(left, lost.last))
        return all_left, given_up

    def give_up(self, host: str) -> list[Task]:
        """The tasks of a host that has no worker."""
        tasks = [task for one in self._waiting for task in one.tasks if task.host == host]
        self._waiting = [one for one in self._waiting if one.tasks[0].host != host]
        return tasks
