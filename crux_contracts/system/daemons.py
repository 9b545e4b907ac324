"""Finding the processes that a child started outside its process group, by a variable that they inherit."""

import os
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from psutil import Process

_VARIABLE = "CRUX_CHILD"
_ROUNDS = 5


class Daemons:
    """Make it before the child, whose environment must get `mark`. No other process is touched."""

    def __init__(self) -> None:
        import psutil

        self.mark = {_VARIABLE: os.urandom(16).hex()}
        self._older = set(psutil.pids())
        self._descendants: list[Process] = []

    def family_of(self, leader: int) -> list["Process"]:
        import psutil

        found = set()
        for pid in {*psutil.pids()} - self._older | {leader}:
            with suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                if os.getsid(pid) == leader or self._is_marked(process):
                    found.add(process)
                found.update(process.children(recursive=True) if pid == leader else ())
        return list(found)

    def note_descendants(self, leader: int) -> None:
        """One that has emptied its environment is known only while its parent lives."""
        import psutil

        with suppress(psutil.Error):
            self._descendants = psutil.Process(leader).children(recursive=True)

    def kill(self) -> None:
        """In rounds, since one may start another meanwhile."""
        import psutil

        for process in self._descendants:
            with suppress(psutil.Error):
                process.kill()
        seen = set(self._older)
        for _ in range(_ROUNDS):
            new = set(psutil.pids()) - seen
            seen |= new
            marked = []
            for pid in new:
                with suppress(psutil.Error, OSError):
                    if self._is_marked(process := psutil.Process(pid)):
                        process.kill()
                        marked.append(process)
            if not marked:
                return

    def _is_marked(self, process: "Process") -> bool:
        return process.environ().get(_VARIABLE) == self.mark[_VARIABLE]
