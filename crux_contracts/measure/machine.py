"""What the runner asks of the place where cells run: this machine, or a fleet."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

from crux_contracts.engines.protocol import SourceWeights
from crux_contracts.model.comparison import SampledCheck
from crux_contracts.model.criteria import Criteria
from crux_contracts.model.inventory import Hardware, ModelFile, Origin
from crux_contracts.model.observation import Observation
from crux_contracts.model.request import Request


class HostScan(NamedTuple):
    """What a host holds, found without starting an engine.

    `builds` has the digest of each installed engine's files, with what they load. It is None for a URL.
    The fields from `variables` on are those of the inventory's `subject`.
    """

    hardware: Hardware
    models: list[ModelFile]
    builds: dict[str, str | None]
    source: dict[str, str] | None
    variables: Mapping[str, str] = {}
    serves: str | None = None
    is_launcher: bool = False
    twins: Sequence[str] = ()
    binary: str | None = None
    loads: str | None = None
    origin: Origin = "unknown"
    doubt: str | None = None


class Statement(NamedTuple):
    """What the subject says of itself when it is run. Either part is None if it does not say."""

    version_line: str | None
    surface: bytes | None
    baseline_version: str | None = None


class Sampling(NamedTuple):
    """For a check that takes samples in turn. `earlier` has the subject's and the baseline's observation of
    each attempt to go on from. `journal` names the place for samples that are in no receipt yet.
    """

    check: SampledCheck
    earlier: Sequence[tuple[Observation, Observation | None]]
    again: bool
    journal: str | None


@dataclass(frozen=True, eq=False)
class Task:
    """One engine's part in a cell. It runs only where the engine has the digest `build`.

    `version` is what this very build said before, so that it need not be started to say it again.
    With `logits_after`, it asks for the logits that follow those generated ids, and for no observation.
    A `reference` works on what this task gives, so the two run together on one machine.
    With `side_files`, it runs only on a copy of the model whose side files have that digest.
    `criteria` are the cell's, so that nothing is hidden that they need.
    """

    host: str
    engine: str
    build: str | None
    request: Request
    timeout_s: float
    weights: SourceWeights | None = None
    version: str | None = None
    logits_after: list[int] | None = None
    reference: "Task | None" = None
    side_files: str | None = None
    sampling: Sampling | None = None
    criteria: Criteria | None = None

    @property
    def public_text(self) -> str:
        """What the contract itself asks and expects. None of it is a secret."""
        oracle, case = self.criteria and self.criteria.oracle, self.criteria and self.criteria.check
        parts = [one.content for one in self.request.messages], oracle and oracle.model_dump()
        return f"{parts} {case.check.expected_text if case else ''}"

    @property
    def references(self) -> list["Task"]:
        """Its reference, then that one's."""
        return [self.reference, *self.reference.references] if self.reference else []


@dataclass(frozen=True)
class TaskResult:
    """`asked` is false if the task was refused before it reached the engine.

    `journal` holds its samples until they are in a receipt.
    """

    observation: Observation = field(default_factory=Observation)
    blobs: Mapping[str, bytes] = field(default_factory=dict)
    logits: list[float] | None = None
    asked: bool = True
    reference: "TaskResult | None" = None
    journal: Path | None = None


class Lost(NamedTuple):
    """Nothing is known of a host or a task, so its cells stay missing."""

    rule: str
    why: str


class Machine(Protocol):
    def scan(self, hosts: Sequence[str]) -> Mapping[str, HostScan | Lost]: ...

    def statement(self, host: str, baseline: str | None) -> Statement | Lost: ...

    def forget_samples(self, host: str, journal: Path) -> None:
        """Once they are in a receipt."""

    def run(self, tasks: Sequence[Task]) -> Iterator[tuple[Task, TaskResult | Lost]]:
        """Does each model's tasks in order, and yields each as it ends. May be called between two yields."""
