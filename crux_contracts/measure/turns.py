"""A cell whose samples the subject and the baseline take in turn."""

import errno
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from crux_contracts.digest import digest_data
from crux_contracts.judge.run_errors import off_lane
from crux_contracts.measure.machine import Sampling, Task, TaskResult
from crux_contracts.model.comparison import Samples, Turn, by_id
from crux_contracts.model.observation import Observation, Sample
from crux_contracts.system.cache import cache_file, recall
from crux_contracts.system.memory import fits_twice


class Host(NamedTuple):
    """`do` runs a task, and leaves the named engine loaded beside it. `build_of` identifies a baseline."""

    do: Callable[[Task, str | None], TaskResult]
    is_loaded: Callable[[Task], bool]
    build_of: Callable[[Task], str | None]
    unload: Callable[[], None]


class Turns:
    def __init__(self, task: Task, sampling: Sampling, host: Host) -> None:
        self._sampling = sampling
        self._host = host
        self._tasks = {False: task} | ({True: task.reference} if task.reference else {})
        self._last: dict[bool, TaskResult] = {}
        self._side_by_side: bool | None = False if sampling.check.loads_one_at_a_time else None
        self._build = host.build_of(task.reference) if task.reference else None
        self._samples = self._earlier()
        self._journal = _Journal(sampling.journal and digest_data([sampling.journal, self._build]))
        for is_baseline, sample in self._journal.read():
            self._side(is_baseline)[sample.id] = sample

    def take(self) -> TaskResult:
        task = self._tasks[False]
        for turn in self._sampling.check.turns(task.request, self._samples, task.timeout_s):
            if not self._took(turn):
                break
        theirs = self._result(True) if task.reference else None
        return replace(self._result(False), reference=theirs, journal=self._journal.file)

    def _earlier(self) -> Samples:
        """Times count only beside the same baseline. The subject's replies stand by themselves."""
        check, has_baseline = self._sampling.check, True in self._tasks
        samples = Samples({}, {} if has_baseline else None)
        for ours, theirs in self._sampling.earlier:
            is_same = (theirs and theirs.build) == self._build
            samples.subject |= by_id(ours) if is_same or not check.is_timed else {}
            if samples.baseline is not None and is_same:
                samples.baseline |= by_id(theirs)
        if self._sampling.again and check.is_complete(samples):
            return Samples({}, {} if has_baseline else None)
        return samples

    def _side(self, is_baseline: bool) -> dict[str, Sample]:
        side = self._samples.baseline if is_baseline else self._samples.subject
        return {} if side is None else side

    def _took(self, turn: Turn) -> bool:
        """Whether the cell can go on."""
        task, other = self._tasks[turn.is_baseline], self._tasks.get(not turn.is_baseline)
        if turn.restarts:
            self._host.unload()
        is_loaded = self._host.is_loaded(task)
        if self._side_by_side is None and turn.is_baseline:
            on_gpu = task.request.lane == "gpu" or self._last.get(False, TaskResult()).observation.may_use_gpu
            self._side_by_side = is_loaded or fits_twice(on_gpu=on_gpu)
        is_warm = is_loaded and turn.is_baseline in self._last
        request = task.request.but(samples=dict(turn.prompts), warm_up=not is_warm)
        task = replace(task, request=request.but(clients=turn.clients or request.clients))
        beside = other.engine if other and (self._side_by_side or is_loaded) else None
        result = self._host.do(task, beside)
        # The two may not fit after all. The subject is loaded first, so a failure of its own stands.
        if turn.is_baseline and beside and not is_loaded and not _went_well(task, result):
            self._side_by_side = False
            result = self._host.do(task, None)
        seen = result.observation
        self._side(turn.is_baseline).update(by_id(seen))
        has_room = self._journal.add(turn.is_baseline, seen.samples or [])
        before = self._last.get(turn.is_baseline, TaskResult()).observation.seconds or 0
        self._last[turn.is_baseline] = replace(
            result, observation=seen.but(seconds=round(before + (seen.seconds or 0), 3))
        )
        taken = [sample for sample in seen.samples or () if sample.asked]
        return has_room and _went_well(task, result) and len(taken) == len(turn.prompts)

    def _result(self, is_baseline: bool) -> TaskResult:
        """How its last turn ended, with all of its samples."""
        idle = TaskResult(Observation(refused="the subject gave nothing to compare"), asked=False)
        result = self._last.get(is_baseline, idle)
        seen = result.observation.but(samples=list(self._side(is_baseline).values()) or None)
        seen = seen.but(build=self._build) if is_baseline else seen
        return replace(result, observation=seen)


def _went_well(task: Task, result: TaskResult) -> bool:
    return result.observation.ended_well and not off_lane(result.observation.device, task.request.lane)


class _Journal:
    """Samples that are in no receipt yet. They outlive a crash, and Ctrl-C cannot undo a bad start."""

    def __init__(self, name: str | None) -> None:
        self.file: Path | None = cache_file("samples", name) if name else None

    def read(self) -> Iterator[tuple[bool, Sample]]:
        for line in ((self.file and recall(self.file)) or b"").splitlines():
            with suppress(ValueError):  # A crash can leave half a line.
                yield line.startswith(b"1"), Sample.model_validate_json(line[1:])

    def add(self, is_baseline: bool, samples: list[Sample]) -> bool:
        """False if the disk is full, so that no more is asked than can be kept."""
        lines = [f"\n{is_baseline:d}{one.model_dump_json(exclude_defaults=True)}" for one in samples]
        try:
            if self.file:
                self.file.parent.mkdir(parents=True, exist_ok=True)
                with self.file.open("ab") as stream:
                    stream.write("".join(lines).encode())
        except OSError as error:
            return error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        return True
