"""What the runner asks of an engine. An engine plug-in imports all that it needs from here."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol, runtime_checkable

from crux_contracts.model.config import EngineSettings
from crux_contracts.model.encoder import TINY_NAME
from crux_contracts.model.observation import Device as Device
from crux_contracts.model.observation import Observation as Observation
from crux_contracts.model.observation import Position as Position
from crux_contracts.model.request import Request as Request
from crux_contracts.parity.drift import ScoredToken as ScoredToken

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from crux_contracts.echo.model import EchoModel

History = list[dict[str, str]]


class Unavailable(Exception):
    """The engine cannot be run here, or cannot do this job. The runner records the message as a refusal."""


class SourceWeights(NamedTuple):
    repo: str
    revision: str
    dtype: str


@dataclass(frozen=True)
class Setup:
    """What an engine is made from. `workspace` is its own for as long as it lives, and is then removed."""

    name: str
    settings: EngineSettings
    root: Path
    workspace: Path
    environ: Mapping[str, str]
    offline: tuple[str, ...] = ()
    as_typed_in: Path | None = None
    """If set, a server is started in this folder with the user's own environment, as their shell would."""


@dataclass(frozen=True)
class Bench:
    """This machine's side of one request. `scratch` is empty, and is removed after the cell."""

    host: str
    scratch: Path
    timeout_s: float
    model: Path | None = None
    source: SourceWeights | None = None
    served: str | None = None
    """In place of `model`: the name of one that the server lists."""
    echo: "EchoModel | None" = None
    """What the model was written from, if it is an echo model."""

    @property
    def is_ours(self) -> bool:
        """We wrote the model. It is then tiny, and its folder is also a checkpoint."""
        return bool(self.echo or (self.model and self.model.name.startswith(TINY_NAME)))


class Engine(Protocol):
    def programs(self) -> list[Path]:
        """The files whose bytes identify this build. Starts nothing. Raises `Unavailable`."""

    def version(self) -> str:
        """The engine's own version line. Raises `Unavailable`."""

    def observe(self, request: Request, bench: Bench) -> Observation:
        """Do the job and say what was seen, failures included. Raises `Unavailable` if it cannot begin."""

    def release(self) -> None:
        """Stop warm servers and free the model's memory. The engine may be used again afterwards."""


@runtime_checkable
class GivesLogits(Protocol):
    def logits(self, request: Request, bench: Bench, generated: list[int]) -> list[float]:
        """The next token's logits, up to a constant, after the prompt and these ids. Raises `Unavailable`."""


class AllLogits(NamedTuple):
    """Row `i` of `values` scores the token that follows `seen.ids[i]`. A run that failed has none."""

    seen: Observation
    values: "ArrayLike | None" = None


@runtime_checkable
class GivesAllLogits(Protocol):
    def all_logits(self, request: Request, bench: Bench, tokens: list[int] | None) -> AllLogits:
        """The raw logits at each of `tokens`, or of the request's text. Raises `Unavailable`."""


class ReplyToken(NamedTuple):
    """One token of a server's reply, with its top list. A server may spell a special token as nothing."""

    spelling: bytes
    top: list[tuple[bytes, float]]


@runtime_checkable
class ScoresReplies(Protocol):
    def score(
        self, request: Request, bench: Bench, history: History, reply: list[ReplyToken]
    ) -> tuple[int, list[ScoredToken]]:
        """The length of the rendered prompt, and the reply teacher-forced. Raises `Unavailable`."""


EngineFactory = Callable[[Setup], Engine]
