"""One owed measurement. Both layouts list their cells in these terms."""

from typing import Literal, NamedTuple

from crux_contracts.findings import ModelKind
from crux_contracts.model.check import EchoTarget
from crux_contracts.model.encoder import EncoderTask

CellKind = Literal[
    "fixed", "prompt", "probe", "matrix", "base", "effect", "sampling", "parity", "drift", "check"
]

COMPARES_OUTPUT = ("base", "effect", "sampling")
"""The kinds of cell that show something only beside each other's output."""


class Rung(NamedTuple):
    """A prompt size. `tokens` is None where it could not be worked out."""

    id: str
    tokens: int | None


class SideFiles(NamedTuple):
    """The digest of a model's side files today, and whether the host first recorded others."""

    digest: str | None = None
    have_changed: bool = False

    def match(self, recorded: str | None) -> bool:
        """A failure in an older receipt, which names none, counts until the side files change."""
        return not self.have_changed if recorded is None else recorded == self.digest


class OwedModel(NamedTuple):
    """A model file on one host, with the thinking modes and the rungs that it owes there."""

    file: str
    sha256: str
    arch: str | None
    thinking: tuple[str, ...]
    rungs: tuple[Rung, ...]
    weights_bytes: int | None = None
    kv_bytes_per_token: int | None = None
    workspace_bytes: int | None = None
    switches_thinking: bool = False
    side_files: SideFiles = SideFiles()
    echo: EchoTarget | None = None
    is_tiny: bool = False
    encoder: EncoderTask | None = None

    @property
    def kind(self) -> ModelKind:
        if self.echo:
            return "random" if self.echo.is_random else "echo"
        return "tiny" if self.is_tiny else "real"


class OwedHost(NamedTuple):
    """Only checks have cells on its `echo_models` and `random_models`, and only verbs that answer no prompt
    on its `tiny_models`.
    """

    name: str
    models: tuple[OwedModel, ...]
    gpu_memory_bytes: int | None = None
    echo_models: tuple[OwedModel, ...] = ()
    tiny_models: tuple[OwedModel, ...] = ()
    random_models: tuple[OwedModel, ...] = ()
    encoders: tuple[OwedModel, ...] = ()
    """Our tiny models that embed or rerank. Only checks have cells on them."""
    tokenizer_models: tuple[OwedModel, ...] = ()

    @property
    def has_only_small_models(self) -> bool:
        return not self.models and bool(self.written_models or self.tiny_models or self.encoders)

    @property
    def written_models(self) -> tuple[OwedModel, ...]:
        """Those that `measure` writes from a `template`."""
        return (*self.echo_models, *self.random_models, *self.tokenizer_models)

    @property
    def on_any_weights(self) -> "OwedHost":
        """For cells that need a model to work on, and not its answers."""
        return self._replace(models=self.tiny_models or self.models)


class Setting(NamedTuple):
    """An argument that a cell sets. A flag has no value."""

    spelling: str
    value: str | None = None

    def __str__(self) -> str:
        return self.spelling if self.value is None else f"{self.spelling}={self.value}"


class Cell(NamedTuple):
    """`shape` spells the argument that carries the input, and `control` names a sampling control.

    A cell that does not `fit` in its host's GPU memory owes a refusal instead of an answer. A check's cell
    may be one `case` of several, which share the id `group`.
    """

    id: str
    kind: CellKind
    verb: str
    host: str
    model: OwedModel | None = None
    thinking: str | None = None
    rung: Rung | None = None
    shape: str | None = None
    settings: tuple[Setting, ...] = ()
    control: str | None = None
    generates: bool = False
    fits: bool = True
    case: str = ""
    group: str | None = None

    @property
    def ids(self) -> tuple[str, ...]:
        """Those by which a pattern can name it."""
        return (self.id, self.group) if self.group else (self.id,)
