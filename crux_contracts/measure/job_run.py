"""One cell of a job: the subject's verb, and then the engines that examine what it did."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from crux_contracts.engines.arguments import filled
from crux_contracts.engines.command import private_copy
from crux_contracts.engines.job import Job
from crux_contracts.engines.protocol import AllLogits, Bench, Engine, GivesAllLogits, Unavailable
from crux_contracts.judge.run_errors import failed_run
from crux_contracts.measure.engine_call import Work
from crux_contracts.measure.machine import Task, TaskResult
from crux_contracts.measure.protected_files import ProtectedFiles
from crux_contracts.model.check import Failed, check_of
from crux_contracts.model.job_check import CHANGED, Change, JobCheck, Logits, NotLoaded, Role, with_found
from crux_contracts.model.observation import Observation
from crux_contracts.model.request import Message, Request

Do = Callable[[Task, Work], TaskResult]

_NOT_ASKED = TaskResult(Observation(refused="the subject gave nothing to examine"), asked=False)


def run_job(task: Task, do: Do) -> TaskResult:
    references = _References(task, do)

    def work(engine: Engine, request: Request, bench: Bench) -> Observation:
        check = check_of(request)
        if not isinstance(check, JobCheck):
            raise Unavailable(f"`{request.exercise}` talks to a server, and runs no command")
        shell = _Shell(engine, request, bench, references)
        try:
            seen = check.work(request, shell)
        except Failed as failure:
            return failure.seen
        return with_found(seen, **{CHANGED: shell.changes})

    return replace(do(task, work), reference=references.result(task.reference))


class _References:
    """The first reads GGUF files. The last reads the cell's model, which may be a checkpoint."""

    def __init__(self, task: Task, do: Do) -> None:
        self._tasks = task.references
        self._do = do
        self._results: dict[Task, TaskResult] = {}

    def logits(self, request: Request, file: Path | None) -> Logits | None:
        import numpy as np

        task, got = self._tasks[0 if file else -1], []

        def work(engine: Engine, _: Request, bench: Bench) -> Observation:
            if not isinstance(engine, GivesAllLogits):
                raise Unavailable("its adapter cannot get the full logits at each position")
            got.append(engine.all_logits(request, replace(bench, model=file or bench.model), None))
            return got[0].seen.but(ids=None)

        result = self._results[task] = self._do(task, work)
        failure = failed_run(result.observation, None)
        if file and failure and failure.measured:
            self._results[task] = replace(result, observation=result.observation.but(status=0, fault=None))
            cause = re.search(r"error loading model: (.*)", got[0].seen.stderr or "")
            raise NotLoaded(f"{task.engine} cannot load it ({cause[1] if cause else failure.why})")
        seen, values = got[0] if got else AllLogits(Observation())
        return None if failure or values is None else Logits(seen.ids or [], np.asarray(values))

    def result(self, task: Task | None) -> TaskResult | None:
        if task is None:
            return None
        return replace(self._results.get(task, _NOT_ASKED), reference=self.result(task.reference))


class _Shell:
    def __init__(self, engine: Engine, request: Request, bench: Bench, references: _References) -> None:
        self.scratch = bench.scratch
        self._engine = engine
        self._request = request.but(exercise=None, options={})
        self._bench = bench
        self._references = references
        self._protected = ProtectedFiles(self.scratch)
        self.changes: list[Change] = []
        for folder in (self.scratch, self.scratch / ".home", self.scratch / ".home/.cache/another-program"):
            self.add_neighbour(folder)

    @property
    def model(self) -> Path:
        if self._bench.model is None:
            raise Unavailable("the model has no file here")
        return self._bench.model

    def run(self, arguments: Sequence[str], *, with_hub: bool = False) -> Observation:
        request = self._request.but(arguments=list(arguments), with_hub=with_hub)
        self._protect_inputs(Job(request, self._bench))
        seen = self._engine.observe(request, self._bench)
        self.changes += [one for one in self._protected.changes(arguments[0]) if one not in self.changes]
        if not seen.ended_well:
            raise Failed(seen)
        return seen

    def protect(self, files: Iterable[Path], role: Role) -> None:
        self._protected.add(files, role)

    def add_neighbour(self, folder: Path) -> None:
        self._protected.add_neighbour(folder)

    def _protect_inputs(self, job: Job) -> None:
        """They are put in place here, so that we see them before the verb does."""
        if model := private_copy(job):
            self._protected.add_model(model)
            self._protected.add_neighbour(self.scratch, ".gguf")
        if any("{input}" in word for word in job.request.arguments):
            self.protect(map(Path, filled(job, words=["{input}"])), "input")

    def logits(self, text: str, file: Path | None = None, *, bos: bool = True) -> Logits | None:
        request = Request(
            action="parity",
            lane="cpu",
            messages=[Message(role="user", content=text)],
            options={} if bos else {"bos": False},
        )
        return self._references.logits(request, file)
