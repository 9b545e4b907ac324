"""A check that runs a verb of the subject, and judges it by what it did."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol, Self, cast

from crux_contracts.model.check import Case, Check, Target
from crux_contracts.model.jobs import VerbJob
from crux_contracts.model.observation import Observation
from crux_contracts.model.request import Lane, Message, Request

if TYPE_CHECKING:
    from numpy.typing import NDArray


class JobTarget(NamedTuple):
    """One host, with one of its models if the check takes any. `texts` are those of prompts.yaml."""

    jobs: Mapping[str, VerbJob]
    backend: str
    lane: Lane
    model_sha256: str | None
    texts: Mapping[str, str]

    def case(self, command: Sequence[str], name: str = "", text: str | None = None, **options: Any) -> Case:
        """`text` is what `{prompt}` and `{input}` stand for. `options` are all else that `work` needs."""
        messages = [] if text is None else [Message(role="user", content=text)]
        fields: dict[str, Any] = {"lane": self.lane, "model": self.model_sha256, "messages": messages}
        return Case(Request(action="command", arguments=list(command), options=options, **fields), name)


class Logits(NamedTuple):
    """Row `i` of `values` scores the token that follows `ids[i]`."""

    ids: list[int]
    values: "NDArray[Any]"


class NotLoaded(Exception):
    """The reference ran, and failed on the file that it was given."""


class Shell(Protocol):
    """The subject's command line. All of a cell's runs share one home and one scratch folder."""

    scratch: Path

    @property
    def model(self) -> Path: ...

    def run(self, arguments: Sequence[str], *, with_hub: bool = False) -> Observation:
        """`seconds` is our clock. A run that does not end well ends the cell, as its observation."""

    def logits(self, text: str, file: Path | None = None, *, bos: bool = True) -> Logits | None:
        """The reference's, on `file` or else on the cell's model. None if it gave none.

        Raises `NotLoaded` for a `file` that it failed on.
        """


class JobCheck(Check):
    """Its cells' ids are `<check>/<host>`, then the model if it takes one, then the case's name."""

    on_device = False
    jobs: ClassVar[tuple[str, ...]] = ()
    """Those of `subject.jobs` that it runs."""
    needs_gguf: ClassVar[bool] = False
    needs_reference: ClassVar[bool] = False
    """Whether `work` asks for logits."""

    def cases(self, target: Target) -> Iterable[Case]:
        return []

    @abstractmethod
    def job_cases(self, target: JobTarget) -> Iterable[Case]: ...

    @classmethod
    def of_request(cls, request: Request) -> Self:
        """Options are for the judge alone, so a new limit needs no new measurement."""
        return cast(Self, cls.model_construct())

    @abstractmethod
    def work(self, request: Request, shell: Shell) -> Observation:
        """Runs the verb. What it printed goes in `printed`, and what we found ourselves in `found`."""
