"""An engine from a Python entry point. Its faults refuse a cell and never end the run."""

import os
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import TypeVar

from crux_contracts.engines.job import Job
from crux_contracts.engines.launcher import placed
from crux_contracts.engines.protocol import (
    AllLogits,
    Bench,
    Engine,
    GivesAllLogits,
    GivesLogits,
    History,
    ReplyToken,
    ScoresReplies,
    Unavailable,
)
from crux_contracts.model.observation import Observation
from crux_contracts.model.request import Request
from crux_contracts.parity.drift import ScoredToken
from crux_contracts.system.gpu import GpuWatch

T = TypeVar("T")


class Plugin:
    def __init__(self, name: str, engine: Engine) -> None:
        self._name = name
        self._engine = engine

    def programs(self) -> list[Path]:
        return self._guarded(lambda: [Path(program) for program in self._engine.programs()])

    def version(self) -> str:
        return self._guarded(lambda: self._engine.version().strip())

    def observe(self, request: Request, bench: Bench) -> Observation:
        """It runs in our process, so that is the one which the GPU's driver must list."""
        with GpuWatch(os.getpgrp(), os.environ) if request.lane == "gpu" else nullcontext() as watch:
            seen = self._guarded(
                lambda: Observation.model_validate(self._engine.observe(request, bench).model_dump())
            )
        return placed(seen, Job(request, bench), watch.seen) if watch and watch.seen else seen

    def logits(self, request: Request, bench: Bench, generated: list[int]) -> list[float]:
        engine = self._engine
        if not isinstance(engine, GivesLogits):
            raise Unavailable(f"the plug-in {self._name} gives no logits")
        return self._guarded(lambda: [float(value) for value in engine.logits(request, bench, generated)])

    def all_logits(self, request: Request, bench: Bench, tokens: list[int] | None) -> AllLogits:
        engine = self._engine
        if not isinstance(engine, GivesAllLogits):
            raise Unavailable(f"the plug-in {self._name} does not give the full logits at each position")
        return self._guarded(lambda: AllLogits(*engine.all_logits(request, bench, tokens)))

    def score(
        self, request: Request, bench: Bench, history: History, reply: list[ReplyToken]
    ) -> tuple[int, list[ScoredToken]]:
        engine = self._engine
        if not isinstance(engine, ScoresReplies):
            raise Unavailable(f"the plug-in {self._name} cannot score another engine's reply")
        return self._guarded(lambda: engine.score(request, bench, history, reply))

    def release(self) -> None:
        self._engine.release()

    def _guarded(self, call: Callable[[], T]) -> T:
        try:
            return call()
        except Unavailable:
            raise
        except Exception as error:
            raise Unavailable(f"the plug-in {self._name} failed: {error!r}") from error
