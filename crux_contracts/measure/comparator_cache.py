"""What comparators were seen to do, kept so that each is asked each thing once.

The record is the project's own receipts, of any version. An observation that is in no receipt yet,
because the subject's turn has not come, waits in the cache folder and so outlives a crash.
"""

import array
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from crux_contracts.digest import digest_bytes, digest_data
from crux_contracts.measure.machine import Task, TaskResult
from crux_contracts.model.config import Comparator
from crux_contracts.model.inventory import Hardware
from crux_contracts.model.observation import Observation
from crux_contracts.model.receipt import PROTOCOL, major_of
from crux_contracts.project.blobs import durable
from crux_contracts.project.evidence import Evidence
from crux_contracts.project.receipt_file import Attempt
from crux_contracts.system.cache import cache_file, keep, recall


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


class _Stored(NamedTuple):
    """By key: the latest version line with its time, and the latest observation that may be reused."""

    versions: dict[str, tuple[str, str]]
    reusable: dict[str, tuple[Attempt, str]]


class ComparatorCache:
    """`owner` is the folder of the receipts. It keeps one project's waiting observations apart."""

    def __init__(self, evidence: Evidence, owner: Path) -> None:
        self._evidence = evidence
        self._waiting = cache_file("waiting", digest_data(str(owner)))
        self._read: dict[str, TaskResult | None] = {}

    @cached_property
    def _stored(self) -> _Stored:
        """Only where each observation is, and only once a comparator is needed."""
        stored = _Stored({}, {})
        for attempt in self._evidence.stores[-1].every_attempt(lambda line: b'"key"' in line):
            for engine, seen in attempt.value.observations.items():
                if seen.key and seen.version:
                    latest = attempt.measured_at, seen.version
                    stored.versions[seen.key] = max(latest, stored.versions.get(seen.key, latest))
                # A crash is asked for again only where it left its cell undecided.
                if seen.key and _is_finished(seen) and (seen.ended_well or attempt.verdict != "UNJUDGED"):
                    known, _ = stored.reusable.get(seen.key, (attempt, engine))
                    if attempt.measured_at >= known.measured_at:
                        stored.reusable[seen.key] = attempt, engine
        return stored

    def version(self, key: str) -> str | None:
        return self._stored.versions[key][1] if key in self._stored.versions else None

    def recorded(self, key: str) -> TaskResult | None:
        if key not in self._read and key in self._stored.reusable:
            attempt, engine = self._stored.reusable[key]
            seen = attempt.value.observations[engine]
            self._read[key] = _with_output(
                seen, self._evidence.output(seen.raw, attempt) if seen.raw else None
            )
        return self._read.get(key)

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
    if not output or digest_bytes(output) != seen.raw:
        return None
    name = digest_bytes(output := durable(output))  # an earlier release stored output as it came
    return TaskResult(seen.but(raw=name), {name: output})
