"""Waiting for this machine's GPU: in the host's queue if it has one, else at a lock file."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from crux_contracts.engines.launcher import ending, last_lines
from crux_contracts.model.request import Request
from crux_contracts.system.locks import Busy, file_lock
from crux_contracts.system.process import CannotStart, Child

WAIT_S = 3600.0

_LOCK_VARIABLE = "CRUX_GPU_LOCK"
_SHARED_LOCK = "/tmp/crux-contracts-gpu.lock"  # not under TMPDIR, which differs between users
_LONG_WAIT_S = 60.0
_LEAVE_S = 10.0
_ADMITTED = b"crux-has-the-gpu"
# What the queue runs: it holds our place, across many cells, until we close its input or die.
_PLACEHOLDER = ("/bin/sh", "-c", "printf 'crux-has-the-%s\\n' gpu; read never; exit 0")


def needs_gpu(request: Request) -> bool:
    return request.model is not None and request.sees_gpus


class GpuLock:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._held: ExitStack | None = None
        self._given_up: str | None = None

    def take(self, queue: Sequence[str] | None) -> None:
        """Raises `Busy`. Once a long wait has failed, it raises at once and does not wait for each cell."""
        if self._held:
            return
        if self._given_up:
            raise Busy(self._given_up)
        lock = Path(os.environ.get(_LOCK_VARIABLE) or _SHARED_LOCK)
        started, held = time.monotonic(), ExitStack()
        try:
            held.enter_context(self._place_in(queue) if queue else file_lock(lock, WAIT_S))
        except Busy as busy:
            why = f"the GPU was not obtained: {busy}"
            self._given_up = why if time.monotonic() - started >= _LONG_WAIT_S else None
            raise Busy(why) from None
        self._held = held

    def give_back(self) -> None:
        if self._held:
            self._held.close()
            self._held = None

    @contextmanager
    def _place_in(self, queue: Sequence[str]) -> Iterator[None]:
        try:
            child = Child([*queue, *_PLACEHOLDER], cwd=self._root, env=os.environ)
        except CannotStart as error:
            raise Busy(error.message) from error
        with child:
            if not child.wait(WAIT_S, lambda output: _ADMITTED in output):
                raise Busy(f"`{queue[0]}` did not grant the GPU within {WAIT_S:g} s")
            if child.ended:
                ended = child.finish(0)
                said = last_lines(ended.stderr.decode(errors="replace"))
                raise Busy(f"`{queue[0]}` {ending(ended)}: {said}")
            try:
                yield
            finally:
                child.send(b"", close=True)
                child.wait(_LEAVE_S)
