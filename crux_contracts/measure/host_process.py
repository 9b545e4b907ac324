"""A second `LocalHost` in a process of its own, since threads would wait for each other's Python.

It reads pickles from its input: a `Briefing`, and then rounds. For each task it writes one, after its length.
"""

import gc
import os
import pickle
import signal
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from crux_contracts.engines.launcher import ending, last_lines
from crux_contracts.errors import CannotJudge
from crux_contracts.measure.local_host import Briefing, open_local_host
from crux_contracts.measure.machine import Task, TaskResult
from crux_contracts.measure.order import Round
from crux_contracts.system.process import Child

# Not by PYTHONPATH, which the servers would get too.
_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import main; main()"
_LENGTH_BYTES = 8
_WAIT_S = 3600
_GRACE_S = 15
"""Longer than a server has to stop."""


class HostProcess:
    """Its servers end with it, and it ends with us."""

    def __init__(self, briefing: Briefing) -> None:
        self._unsent = pickle.dumps(briefing)
        self._received = bytearray()
        # A relative entry may have led to this package once, and leads to a project's folder by now.
        search_path = [*filter(Path.is_absolute, map(Path, sys.path)), Path(__file__).parents[2]]
        self._child = Child(
            [sys.executable, "-c", _START, *map(str, search_path)],
            cwd=Path.cwd(),
            env=os.environ,
            limit=sys.maxsize,
            ends_by_itself=True,
        )

    def run(self, tasks: Round) -> Iterator[tuple[Task, TaskResult]]:
        """Raises `CannotJudge`, also if the process ends."""
        self._child.send(self._unsent + pickle.dumps(tasks))
        self._unsent = b""
        for task in tasks.tasks:
            answer = pickle.loads(self._next())
            if not isinstance(answer, TaskResult):
                raise CannotJudge(*answer)
            yield task, answer

    def stop(self) -> None:
        self._child.stop(_GRACE_S)

    def _next(self) -> bytes:
        received, child = self._received, self._child
        while len(received) < (end := _LENGTH_BYTES + int.from_bytes(received[:_LENGTH_BYTES])):
            child.wait(_WAIT_S, bool)
            had_ended, (more, _) = child.ended, child.take()
            if had_ended and not more:
                said = last_lines(child.last_stderr.decode(errors="replace"))
                raise CannotJudge(
                    f"the process of one job {ending(child.finish(0))}: {said}",
                    "Any receipts so far are kept. If memory ran out, try --jobs 1.",
                )
            received += more
        answer = bytes(received[_LENGTH_BYTES:end])
        del received[:end]
        return answer


def main() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a library prints must not get among the answers.
    gc.set_threshold(100_000)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt, EOFError, BrokenPipeError):
        try:
            _serve(sys.stdin.buffer, answers)
        except CannotJudge as error:
            _write(answers, (error.message, error.hint))


def _serve(orders: BinaryIO, answers: BinaryIO) -> None:
    briefing: Briefing = pickle.load(orders)
    with open_local_host(
        briefing.root, briefing.config, briefing.model_folders, briefing.as_typed_in
    ) as host:
        host.take_over(briefing)
        while True:
            for _, result in host.run_round(pickle.load(orders)):
                _write(answers, result)


def _write(answers: BinaryIO, answer: object) -> None:
    content = pickle.dumps(answer)
    answers.write(len(content).to_bytes(_LENGTH_BYTES) + content)
    answers.flush()
