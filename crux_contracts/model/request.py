"""What an engine is asked to do. A request's digest is part of a receipt's identity."""

from typing import Literal

from pydantic import Field, JsonValue

from crux_contracts.digest import digest_data
from crux_contracts.model.base import Closed, Count, Filled, Positive, Sha256, Text

Thinking = Literal["on", "off"]
Lane = Literal["cpu", "gpu"]
Corroboration = Literal["any", "families", "oracle"]
Action = Literal["command", "run", "chat", "serve", "code", "tok", "tmpl", "greedy", "parity"]
Exercise = str
"""`drift`, or the name of a check."""

DEFAULT_BUDGET = 128


class Message(Closed):
    role: Literal["system", "user", "assistant"]
    content: Text


# Stated, since engines differ in the system prompt that they supply when there is none.
_SYSTEM = "You are a helpful assistant. You write plain English with no emoji."


def conversation(*turns: str) -> list[Message]:
    """User and assistant in turn, after a plain system message."""
    said = (
        Message(role="assistant" if index % 2 else "user", content=turn) for index, turn in enumerate(turns)
    )
    return [Message(role="system", content=_SYSTEM), *said]


class Sampling(Closed):
    temperature: float = 0.0
    seed: Count = 42
    top_k: Positive | None = None


class CodeTests(Closed):
    """Python statements to run after the reply's last fenced block, which must define `entry`.

    They are also run on `negative`, a wrong reply, because the gate runs nothing itself.
    """

    entry: str
    tests: str
    timeout_s: Positive = 10
    negative: str | None = None


class Needle(Closed):
    """Stands for a prompt of at least `tokens` tokens with `secret` in its middle."""

    tokens: Positive
    secret: str


class Terminal(Closed):
    """A chat on a terminal. It shows `prompt` when it awaits a turn, and ends at `leave` or else Ctrl-D."""

    prompt: Filled
    leave: Filled | None = None


class Request(Closed):
    """One job, the same on every machine: it holds no path, port or time limit.

    `arguments` is the whole command line of a `command`, and further arguments for the subject
    otherwise; `{model}`, `{prompt}`, `{input}` and `{scratch}` in it stand for the model file, the
    prompt, a file that holds the prompt, and the scratch folder. `shape` spells the subject's argument
    that carries the prompt. `thinking` is None for a model that has no such switch. The last of
    `messages` is the raw text of a `tok`. With `twice`, the job runs again to show whether its output
    repeats. `expose_gpus` leaves the GPUs in sight on the cpu lane, to test a flag that must shun them,
    and `hide_gpus` hides them on the gpu lane, to test that the request is refused.

    `parity` takes the logits at each token of a raw text. An `exercise` is what `serve` does in place of one
    plain exchange, and `others` are the conversations that it has besides `messages`. If a check drives the
    server, `exercise`, `options` and `revision` are the check's. `clients` is how many requests it has open
    at once, and `flags` are those of a command line that it drives. `parameters` join the body of `serve`.
    With `watch_memory`, the program is started anew and its memory is read. The runner sets `samples`, the
    prompts of one turn by id, and `warm_up`, so neither is part of a receipt's identity.
    `with_reference` asks for the errors against the logits that are stored with a tiny model.
    `with_projector` starts the server with the model's projector for images, if it has one.
    `with_hub` puts a mock hub beside a `command`. `command_line`, `flags` and `terminal` say how the adapter
    `command` starts the verb. A run that `is_timed` is there for its time or memory, and is not repeated.
    A check's run may have its server asked for a `page` too, or `counts_writes` to its stdout.
    `variant` holds more flags for the server. With it, even if it is empty, an echo model has its wide shape.
    """

    action: Action
    lane: Lane
    model: Sha256 | None = None
    # A release makes thousands of requests, and a factory is quicker than the copy that `= []` would get.
    messages: list[Message] = Field(default_factory=list)
    needle: Needle | None = None
    thinking: Thinking | None = None
    max_tokens: Positive | None = None
    context: Positive | None = None
    sampling: Sampling = Field(default_factory=Sampling)
    route: str | None = None
    stream: bool = False
    tests: CodeTests | None = None
    arguments: list[str] = Field(default_factory=list)
    shape: str | None = None
    twice: bool = False
    expose_gpus: bool = False
    hide_gpus: bool = False
    exercise: Exercise | None = None
    others: list[list[Message]] = Field(default_factory=list)
    options: dict[str, JsonValue] = Field(default_factory=dict)
    revision: Positive = 1
    clients: Positive = 1
    flags: dict[str, str] = Field(default_factory=dict)
    parameters: dict[str, JsonValue] = Field(default_factory=dict)
    watch_memory: bool = False
    samples: dict[str, str] = Field(default_factory=dict)
    warm_up: bool = False
    with_reference: bool = False
    with_hub: bool = False
    with_projector: bool = False
    command_line: list[str] = Field(default_factory=list)
    terminal: Terminal | None = None
    is_timed: bool = False
    page: str | None = None
    counts_writes: bool = False
    variant: list[str] | None = None

    @property
    def sees_gpus(self) -> bool:
        return self.expose_gpus if self.lane == "cpu" else not self.hide_gpus

    def digest(self) -> str:
        # Defaults are left out, so that a field added later makes no stored receipt stale.
        return digest_data(self.model_dump(exclude_defaults=True))

    def for_comparator(self) -> "Request":
        """The same job without what only the subject is given, so that many cells share its result."""
        return self.but(arguments=[], shape=None, twice=False, expose_gpus=False)
