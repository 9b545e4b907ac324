"""One engine, one request: from a fresh scratch folder to an observation that is fit to be stored."""

import re
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from crux_contracts.digest import digest_bytes
from crux_contracts.engines.command_line import drive_command_line
from crux_contracts.engines.crashes import with_crash
from crux_contracts.engines.protocol import Bench, Engine, GivesLogits, Unavailable
from crux_contracts.judge.answers import answer_outcome
from crux_contracts.judge.code_blocks import tests_digest
from crux_contracts.judge.normalize import normalized_digest
from crux_contracts.judge.run_errors import announces
from crux_contracts.measure.code_tests import with_tests
from crux_contracts.measure.machine import Task, TaskResult
from crux_contracts.measure.scrub import Scrubber
from crux_contracts.model.adapters import APR_OVERRIDE
from crux_contracts.model.check import types_commands
from crux_contracts.model.observation import Observation, TestRun
from crux_contracts.model.request import CodeTests, Request
from crux_contracts.project.blobs import durable
from crux_contracts.system.memory import PeakWatch, fills_gpu

if TYPE_CHECKING:
    from crux_contracts.echo.model import EchoModel

EXCERPT_HEAD, EXCERPT_TAIL = 500, 1500

_FLOOD_END = 2000
_FIRST_WORD, _LAST_WORD = re.compile(r"\A\S{0,200}"), re.compile(r"\S{0,200}\Z")
_DISK_FULL = ("No space left on device", "Disk quota exceeded")

Work = Callable[[Engine, Request, Bench], Observation]


def plainly(engine: Engine, request: Request, bench: Bench) -> Observation:
    is_check = request.exercise and types_commands(request)
    return drive_command_line(engine, request, bench) if is_check else engine.observe(request, bench)


def watching_memory(work: Work) -> Work:
    def watched(engine: Engine, request: Request, bench: Bench) -> Observation:
        with PeakWatch() as watch:
            seen = work(engine, request, bench)
        figures = {"peak": watch.resident, "gpu_peak": watch.gpu, "fills_gpu": fills_gpu(watch.gpu)}
        return seen.but(memory=seen.memory and seen.memory.but(**figures))

    return watched


class EngineCall:
    """Scratch folders are made in `folder`."""

    def __init__(
        self,
        engine: Engine,
        task: Task,
        model: Path | None,
        folder: Path,
        scrubber: Scrubber,
        served: str | None = None,
        echo: "EchoModel | None" = None,
    ) -> None:
        self._echo = echo
        self._served = served
        self._engine = engine
        self._task = task
        self._model = model
        self._folder = folder
        self._scrubber = scrubber

    def observe(self, work: Work = plainly) -> TaskResult:
        request = self._task.request
        seen = self._once(work)
        if seen.refused is not None:
            return TaskResult(seen)
        added: dict[str, object] = {"output_sha256": _output_digest(seen)}
        if request.twice and seen.ended_well:
            again = self._once(work)
            if again.ended_well:
                added["repeat_sha256"] = _output_digest(again)
            else:
                seen, added = again, {}
        if request.tests:
            seen = self._scrubbed(_tested(seen, request.tests))
        return _excerpted(seen.model_copy(update=added))

    def logits(self, generated: list[int]) -> TaskResult:
        if not isinstance(self._engine, GivesLogits):
            return TaskResult()
        with self._bench() as bench:
            try:
                logits = self._engine.logits(self._task.request, bench, generated)
            except Unavailable:
                logits = None
        return TaskResult(self._scrubber.observation(self._with_crash(Observation())), logits=logits)

    def _with_crash(self, seen: Observation) -> Observation:
        return with_crash(seen, self._folder / self._task.engine)

    def _once(self, work: Work) -> Observation:
        with self._bench() as bench:
            started = time.monotonic()
            try:
                seen = work(self._engine, self._task.request, bench)
                seen = seen.model_copy(update={"seconds": round(time.monotonic() - started, 3)})
            except Unavailable as error:
                seen = Observation(refused=str(error))
            except Exception as error:  # A plug-in's fault costs its cell, and not the hours that follow.
                self._engine.release()
                seen = Observation(refused=f"its adapter failed: {type(error).__name__}: {error}")
        seen = self._with_crash(seen)
        # Were this recorded as the engine's failure, its next success would make it flaky.
        if not seen.ended_well and any(sign in f"{seen.stderr}{seen.fault}" for sign in _DISK_FULL):
            seen = seen.model_copy(update={"refused": "the disk was full"})
        if announces(APR_OVERRIDE, seen.stdout, seen.stderr):  # any adapter may be a wrapper around apr
            seen = seen.model_copy(update={"refused": APR_OVERRIDE.why})
        return self._scrubbed(_without_flood(seen), bench.scratch)

    def _scrubbed(self, seen: Observation, scratch: Path | None = None) -> Observation:
        """What is hidden must not change a verdict."""
        criteria = self._task.criteria
        hidden = self._scrubber.observation(seen, scratch, f"{self._task.public_text} {self._served}")
        if not (criteria and criteria.oracle) or (hidden.text, hidden.turns) == (seen.text, seen.turns):
            return hidden
        was, now = (answer_outcome(criteria, criteria.oracle, one) for one in (seen, hidden))
        if now.correct and not was.correct:
            return hidden.but(fault="the reply is wrong in a part that holds a secret or a path")
        if was.correct and not now.correct:  # The contract asks for that very text.
            return hidden.but(text=seen.text, turns=seen.turns)
        return hidden

    @contextmanager
    def _bench(self) -> Iterator[Bench]:
        task = self._task
        is_quick = self._echo is not None and task.request.action == "serve"
        with (_shared_while_empty if is_quick else _new_folder)(self._folder) as made:
            yield Bench(
                task.host, Path(made), task.timeout_s, self._model, task.weights, self._served, self._echo
            )


def _new_folder(within: Path) -> AbstractContextManager[str]:
    return tempfile.TemporaryDirectory(prefix="cell-", dir=within, ignore_cleanup_errors=True)


@contextmanager
def _shared_while_empty(within: Path) -> Iterator[Path]:
    """A server's echo cases come by the thousand, and hardly any writes a file."""
    folder = within / f"cells-{threading.get_ident()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    try:
        yield folder
    finally:
        with suppress(OSError):
            if any(folder.iterdir()):
                shutil.rmtree(folder)


def _tested(seen: Observation, tests: CodeTests) -> Observation:
    seen = with_tests(seen, tests)
    if tests.negative is None:
        return seen
    no_code = TestRun(digest=tests_digest("", tests.entry, tests.tests), outcome="entry_not_defined")
    run = with_tests(Observation(text=tests.negative), tests).tests
    return seen.model_copy(update={"negative_tests": run or no_code})


def _output_digest(seen: Observation) -> str:
    """Without stderr: a log that repeats a flag does not show that the flag did anything."""
    return normalized_digest("\n".join(part for part in (seen.stdout, seen.text) if part))


def _excerpted(seen: Observation) -> TaskResult:
    """Long output goes to a blob, and the receipt keeps its two ends."""
    stdout, stderr = _excerpt(seen.stdout), _excerpt(seen.stderr)
    if (stdout, stderr) == (seen.stdout, seen.stderr):
        return TaskResult(seen)
    whole = durable(f"--- stdout\n{seen.stdout or ''}\n--- stderr\n{seen.stderr or ''}".encode())
    name = digest_bytes(whole)
    return TaskResult(
        seen.model_copy(update={"stdout": stdout, "stderr": stderr, "raw": name}), {name: whole}
    )


def _without_flood(seen: Observation) -> Observation:
    """Output that ran into the limit fails whatever it says, so its two ends are enough."""
    if seen.exchanges:
        cut = [one.but(body=_ends(one.body)) if one.broke == "flooded" else one for one in seen.exchanges]
        seen = seen.but(exchanges=cut)
    if seen.exceeded != "output":
        return seen
    texts = {
        name: _ends(text)
        for name in ("text", "reasoning", "stdout", "stderr")
        if (text := getattr(seen, name))
    }
    return seen.but(**texts, turns=seen.turns and list(map(_ends, seen.turns)))


def _ends(text: str) -> str:
    """A word is not cut in two, since half a secret would not be recognised."""
    if len(text) <= 2 * _FLOOD_END:
        return text
    head, tail = _LAST_WORD.sub("", text[:_FLOOD_END]), _FIRST_WORD.sub("", text[-_FLOOD_END:])
    return f"{head}\n[{len(text) - len(head) - len(tail)} characters left out]\n{tail}"


def _excerpt(output: str | None) -> str | None:
    if output is None or (left_out := len(output) - EXCERPT_HEAD - EXCERPT_TAIL) <= 0:
        return output
    return f"{output[:EXCERPT_HEAD]}\n[{left_out} characters left out]\n{output[-EXCERPT_TAIL:]}"
