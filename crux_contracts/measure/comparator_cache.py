"""What comparators were seen to do, kept so that each is asked each thing once.

The record is the project's own receipts, of any version. An observation that is in no receipt yet,
because the subject's turn has not come, waits in the cache folder and so outlives a crash.
"""

import array
from contextlib import suppress
from pathlib import Path

from crux_contracts.digest import digest_bytes, digest_data
from crux_contracts.measure.cache import cache_file, keep, recall
from crux_contracts.measure.engine_call import ended_well
from crux_contracts.measure.machine import Task, TaskResult
from crux_contracts.model.config import Comparator
from crux_contracts.model.inventory import Hardware
from crux_contracts.model.observation import Observation
from crux_contracts.model.receipt import PROTOCOL, major_of
from crux_contracts.project.evidence import Evidence


def observation_key(task: Task, settings: Comparator, hardware: Hardware) -> str:
    """The digest of all that could change what a comparator does with a task."""
    return digest_data(
        {
            "protocol": major_of(PROTOCOL),
            "engine": task.engine,
            "settings": settings.model_dump(exclude_defaults=True, exclude={"family"}),
            "build": task.build,
            "host": task.host,
            "hardware": hardware.model_dump(exclude_defaults=True),
            "request": task.request.digest(),
            "weights": task.weights,
        }
        # Left out where there are none, so that the keys of stored observations still hold.
        | ({"side_files": task.side_files} if task.side_files else {})
    )


class ComparatorCache:
    """`owner` is the folder of the receipts. It keeps one project's waiting observations apart."""

    def __init__(self, evidence: Evidence, owner: Path) -> None:
        self._evidence = evidence
        self._waiting = cache_file("waiting", digest_data(str(owner)))
        self._reusable: dict[str, Observation] = {}
        self._versions: dict[str, str] = {}
        self._read: dict[str, TaskResult | None] = {}
        for receipt in sorted((line.value for line in evidence.receipts), key=lambda one: one.measured_at):
            for seen in receipt.observations.values():
                if seen.key and seen.version:
                    self._versions[seen.key] = seen.version
                # A crash is asked for again only where it left its cell undecided.
                if seen.key and _is_finished(seen) and (ended_well(seen) or receipt.verdict != "UNJUDGED"):
                    self._reusable[seen.key] = seen

    def version(self, key: str) -> str | None:
        return self._versions.get(key)

    def recorded(self, key: str) -> TaskResult | None:
        if (seen := self._reusable.get(key)) is None:
            return None
        if key not in self._read:
            self._read[key] = _with_output(seen, self._evidence.blob(seen.raw) if seen.raw else None)
        return self._read[key]

    def waiting(self, key: str) -> TaskResult | None:
        line, _, output = (recall(self._waiting / key) or b"").partition(b"\n")
        with suppress(ValueError):
            return _with_output(Observation.model_validate_json(line), output)
        return None

    def hold(self, key: str, outcome: TaskResult) -> None:
        seen = outcome.observation
        if _is_finished(seen):
            line = seen.model_dump_json(exclude_defaults=True).encode()
            keep(self._waiting / key, b"\n".join([line, *outcome.blobs.values()]))

    def drop(self, key: str) -> None:
        with suppress(OSError):
            (self._waiting / key).unlink()


def recall_logits(key: str, index: int) -> list[float] | None:
    content = recall(cache_file("logits", f"{key}-{index}"))
    return array.array("d", content).tolist() if content and len(content) % 8 == 0 else None


def keep_logits(key: str, index: int, logits: list[float]) -> None:
    keep(cache_file("logits", f"{key}-{index}"), array.array("d", logits).tobytes())


def _is_finished(seen: Observation) -> bool:
    untested = seen.tests is not None and seen.tests.outcome == "sandbox_unavailable"
    return seen.refused is None and seen.exceeded != "time" and not untested


def _with_output(seen: Observation, output: bytes | None) -> TaskResult | None:
    """None if the raw output that the observation names is gone or changed."""
    seen = seen.model_copy(update={"divergence_cosine": None})  # That was against another subject.
    if seen.raw is None:
        return TaskResult(seen)
    return TaskResult(seen, {seen.raw: output}) if output and digest_bytes(output) == seen.raw else None
