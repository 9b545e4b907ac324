"""This machine, with several models' servers at once where `sharing.py` allows it.

This process is one of the jobs. It takes the rounds in order, so the first results come as early as ever.
The others take the longest that is left, so that none is still busy with a long one at the end.
"""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from queue import SimpleQueue

from crux_contracts.measure.host_process import HostProcess
from crux_contracts.measure.local_host import LocalHost
from crux_contracts.measure.machine import HostScan, Statement, Task, TaskResult
from crux_contracts.measure.order import Round, rounds_of
from crux_contracts.measure.sharing import Sharing, sharing_of
from crux_contracts.system.memory import engine_processes, resident_bytes
from crux_contracts.system.threads import in_threads

Ended = tuple[Task, TaskResult]


class AtOnce:
    """`jobs` is the most that the user asked for, and `say` is told if there are fewer."""

    def __init__(self, host: LocalHost, subject: str, jobs: int | None, say: Callable[[str], None]) -> None:
        self._host = host
        self._subject = subject
        self._jobs = jobs
        self._say = say
        self._has_begun = False
        self._others: list[HostProcess] = []
        self._waiting: list[Round] = []
        self._taking = threading.Lock()
        self._ended: SimpleQueue[Ended | BaseException] = SimpleQueue()

    def scan(self, hosts: Sequence[str]) -> Mapping[str, HostScan]:
        return self._host.scan(hosts)

    def statement(self, host: str, baseline: str | None) -> Statement:
        return self._host.statement(host, baseline)

    def forget_samples(self, host: str, journal: Path) -> None:
        self._host.forget_samples(host, journal)

    def run(self, tasks: Sequence[Task]) -> Iterator[Ended]:
        rounds = rounds_of(tasks, self._subject)
        sharing = sharing_of(rounds, self._host, self._jobs)
        shared = sharing.rounds if sharing.jobs > 1 else []
        if rounds and not shared:
            self._begin(sharing)
        for one in rounds:
            if one not in shared:
                yield from self._host.run_round(one)
            elif one is shared[0]:
                yield from self._together(sharing)

    def stop_the_others(self) -> None:
        with self._taking:
            self._waiting.clear()
        in_threads(HostProcess.stop, self._others)
        self._others.clear()

    def _begin(self, sharing: Sharing) -> None:
        if self._jobs and sharing.jobs < self._jobs and not self._has_begun:
            self._say(f"--jobs {self._jobs}: running {sharing.jobs} at a time, since {sharing.why}")
        self._has_begun = True

    def _together(self, sharing: Sharing) -> Iterator[Ended]:
        self._waiting = list(sharing.rounds)
        left = sum(len(one.tasks) for one in sharing.rounds)
        for own in iter(self._take, None):
            for ended in self._host.run_round(own):
                yield ended
                left -= 1
                if ended[0] is sharing.rounds[0].tasks[0]:  # Now a server shows how much memory it takes.
                    self._start_others(sharing.within_memory(resident_bytes(engine_processes())))
                while not self._ended.empty():
                    yield self._of_another()
                    left -= 1
        for _ in range(left):
            yield self._of_another()
        self.stop_the_others()

    def _start_others(self, sharing: Sharing) -> None:
        self._begin(sharing)
        for _ in range(sharing.jobs - 1):
            if first := self._take(longest=True):
                self._others.append(other := HostProcess(self._host.briefing()))
                threading.Thread(target=self._keep_busy, args=(other, first), daemon=True).start()

    def _keep_busy(self, other: HostProcess, tasks: Round | None) -> None:
        try:
            while tasks:
                for ended in other.run(tasks):
                    self._ended.put(ended)
                tasks = self._take(longest=True)
        except BaseException as error:
            self._ended.put(error)

    def _take(self, *, longest: bool = False) -> Round | None:
        with self._taking:
            if not self._waiting:
                return None
            taken = max(self._waiting, key=lambda one: len(one.tasks)) if longest else self._waiting[0]
            self._waiting.remove(taken)
            return taken

    def _of_another(self) -> Ended:
        if isinstance(ended := self._ended.get(), BaseException):
            raise ended
        return ended


@contextmanager
def at_once(host: LocalHost, subject: str, jobs: int | None, say: Callable[[str], None]) -> Iterator[AtOnce]:
    machine = AtOnce(host, subject, jobs, say)
    try:
        yield machine
    finally:
        machine.stop_the_others()
