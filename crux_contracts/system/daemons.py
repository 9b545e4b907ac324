"""Finding the processes that a child started outside its process group, by a variable that they inherit."""

import os
from contextlib import suppress

_VARIABLE = "CRUX_CHILD"
_ROUNDS = 5


class Daemons:
    """Make it before the child, whose environment must get `mark`. No other process is touched."""

    def __init__(self) -> None:
        import psutil

        self.mark = {_VARIABLE: os.urandom(16).hex()}
        self._seen = set(psutil.pids())

    def kill(self) -> None:
        """In rounds, since one may start another meanwhile."""
        import psutil

        for _ in range(_ROUNDS):
            new = set(psutil.pids()) - self._seen
            self._seen |= new
            marked = []
            for pid in new:
                with suppress(psutil.Error, OSError):
                    process = psutil.Process(pid)
                    if process.environ().get(_VARIABLE) == self.mark[_VARIABLE]:
                        process.kill()
                        marked.append(process)
            if not marked:
                return
