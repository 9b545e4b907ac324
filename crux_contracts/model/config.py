"""`crux.yaml`: what is released, what it is compared with, and where."""

from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field, model_validator

from crux_contracts.model.adapters import Family as Family
from crux_contracts.model.adapters import traits_of
from crux_contracts.model.base import Closed, Count, Filled, Name, Positive, Sha256, Text, Words
from crux_contracts.model.deployment import SETTINGS, Extra, Gentle, Headers
from crux_contracts.model.derivation import Derivation
from crux_contracts.model.encoder import EncoderTask
from crux_contracts.model.on_demand import on_demand
from crux_contracts.model.placeholders import CHECKPOINT
from crux_contracts.model.user_rules import UserRules
from crux_contracts.model.versions import Part
from crux_contracts.system.credentials import remember, remember_header

if TYPE_CHECKING:
    from crux_contracts.model.jobs import Jobs
    from crux_contracts.model.request import Terminal
    from crux_contracts.model.tiny import TinyModels
else:
    Jobs = on_demand("jobs", "Jobs")
    Terminal = on_demand("request", "Terminal")
    TinyModels = on_demand("tiny", "TinyModels")

Backend = Literal["cpu", "cuda", "rocm", "metal", "vulkan", "wgpu"]


class EngineSettings(Closed):
    """How to drive an engine. Paths and keys come from the environment, never from here.

    `url` is where a server is when `CRUX_<NAME>_URL` is not set.

    The rest is for `adapter: openai`. `${NAME}` in a value of `headers` comes from the environment. `ca_file`
    holds certificates to trust, `extra` joins the body of every request, and `context` is the size of a
    context that the server does not state. A server with `gentle` limits gets only safe checks.
    """

    adapter: Name | None = None
    command: Words | None = None
    model_name: Filled | None = None
    threads: Positive | None = None
    url: Filled | None = None
    headers: Headers = {}
    ca_file: Filled | None = None
    extra: Extra = {}
    context: Positive | None = None
    gentle: Gentle | None = None

    def adapter_as(self, name: str) -> str:
        """The adapter of the engine called `name`."""
        return self.adapter or name

    def takes_a_checkpoint_as(self, name: str) -> bool:
        """Whether it is a server that is given source weights in place of a GGUF."""
        return self.adapter_as(name) == "openai" and any(CHECKPOINT in word for word in self.command or ())


class Comparator(EngineSettings):
    """`pin` is text that the engine's version line must hold.

    `version` holds the arguments with which the program of a server that we start prints that line.
    """

    pin: Filled
    version: Words | None = None
    family: Family | None = None

    def family_as(self, name: str) -> Family | None:
        return self.family or traits_of(self.adapter_as(name)).family


class Source(Closed):
    """Which files the subject is built from, as glob patterns."""

    include: Annotated[list[Filled], Field(min_length=1)] = ["**"]
    exclude: list[Filled] = []


class Flags(Closed):
    """How the subject's command line spells each setting, such as `max_tokens: -n`."""

    system: Filled | None = None
    max_tokens: Filled | None = None
    seed: Filled | None = None
    temperature: Filled | None = None
    stop: Filled | None = None
    top_k: Filled | None = None
    top_p: Filled | None = None
    min_p: Filled | None = None
    repeat_penalty: Filled | None = None
    repeat_last_n: Filled | None = None
    frequency_penalty: Filled | None = None
    presence_penalty: Filled | None = None
    logprobs: Filled | None = None
    json_schema: Filled | None = None


class Subject(EngineSettings):
    """The program being released.

    `surface` holds the arguments that print its command tree, and `probes` the safe arguments with
    which to probe a verb in place of `--help`. `arguments` are what a verb needs, besides a model, to do
    its work. `answers` are the verbs of a plain program that, like `run`, print the reply to one prompt.
    `binary` lists, as glob patterns, the project's files that make up a subject which is not
    one executable. `build` is the command that makes it from its source, which `measure` runs first.
    With `bump`, `measure` moves on from a `version` that is tagged: to the one that the subject states, or
    else by raising that part.
    """

    name: Name
    version: Name | None = None
    bump: Part | None = None
    surface: Words | None = None
    probes: dict[Filled, list[Text]] = {}
    arguments: dict[Filled, list[Text]] = {}
    answers: list[Filled] = []
    flags: Flags | None = None
    terminal: Terminal | None = None
    jobs: Jobs | None = None
    build: Words | None = None
    offline: list[Text] = []
    binary: list[Filled] = []
    source: Source | Literal["elsewhere"] = Field(default_factory=Source)

    @property
    def is_plain_program(self) -> bool:
        """Whether all that we know of its command line is its surface and `arguments`."""
        return self.adapter_as(self.name) == "command"

    @model_validator(mode="after")
    def _answers_need_a_plain_program(self) -> Self:
        if self.answers and not self.is_plain_program:
            raise ValueError("`answers` is for `adapter: command`; other adapters know their own verbs")
        if self.terminal and not self.is_plain_program:
            raise ValueError("`terminal` is for `adapter: command`; other adapters know their own chat")
        return self


class Host(Closed):
    """A machine with one backend. `queue` is the command that GPU work waits in, such as `gpu-q --`."""

    backend: Backend
    queue: Words | None = None
    workspace_bytes: Count | None = None


class ModelSelector(Closed):
    """Takes the model files that match on every axis given. `file` is a glob pattern.

    `served` is the name of a model that the subject's server lists, and needs no file. `template` takes an
    echo model for each chat template that it names. With both, the served model is that echo model. `delay`
    is the least number of tokens that an echo model can say or read back, for long cases of your own.
    With `random: true`, each template gives its random model, whose logprobs depend on every token.
    With `tokenizer: true`, it gives a small model that carries the tokenizer which comes with the template.
    `tiny` takes that family's tiny model, in F32 or `quant`, for the verbs that answer no prompt.
    `encoder` takes our tiny model that does that task, for the checks of embeddings and rerank.
    """

    served: Filled | None = None
    template: Filled | None = None
    delay: Annotated[int, Field(gt=0, le=4096)] | None = None
    random: Literal[True] | None = None
    tokenizer: Literal[True] | None = None
    tiny: Name | None = None
    encoder: EncoderTask | None = None
    file: Filled | None = None
    sha256: Sha256 | None = None
    arch: Filled | None = None
    quant: Filled | None = None
    hosts: Annotated[list[Name], Field(min_length=1)] | None = None

    @model_validator(mode="after")
    def _served_has_no_file(self) -> Self:
        if (self.served or self.template) and (self.file or self.sha256 or self.arch or self.quant):
            key = "served" if self.served else "template"
            raise ValueError(
                f"`{key}` names a model that has no file, so it takes no `file`, `sha256`, `arch` or `quant`"
            )
        if self.tiny and (self.served or self.template):
            raise ValueError("`tiny` names a model of its own, so it takes no `served` or `template`")
        if self.template and (self.template.startswith(("/", "~")) or ".." in self.template.split("/")):
            raise ValueError("the gate must see a `template` change, so copy it into the project")
        if self.random and (self.served or self.delay or not self.template):
            raise ValueError("`random` goes with a `template`, and takes no `served` or `delay`")
        if self.tokenizer and (self.served or self.delay or self.random or not self.template):
            raise ValueError("`tokenizer` goes with a `template`, and takes no `served`, `delay` or `random`")
        if self.delay and (self.served or not self.template):
            raise ValueError("`delay` goes with a `template` whose echo model `measure` writes")
        return self

    @model_validator(mode="after")
    def _encoder_is_alone(self) -> Self:
        if self.encoder and (others := self.model_dump(exclude={"encoder", "hosts"}, exclude_none=True)):
            raise ValueError(f"`encoder` names a model of its own, so it takes no `{next(iter(others))}`")
        return self

    @property
    def takes_files(self) -> bool:
        return not (self.served or self.template or self.encoder)

    def applies_to(self, host: str) -> bool:
        return self.hosts is None or host in self.hosts


class Config(Closed):
    format: Literal["crux-project/v1"] = Field(alias="schema")
    subject: Subject
    engines: dict[Name, Comparator] = {}
    hosts: Annotated[dict[Name, Host], Field(min_length=1)]
    models: dict[Name, ModelSelector] = {}
    tiny_models: TinyModels | None = None
    derive: Derivation = Field(default_factory=Derivation)
    rules: UserRules = Field(default_factory=UserRules)

    def remember_secrets(self) -> None:
        """Each command, list of arguments, URL and header may hold one."""
        subject, tiny = self.subject, self.tiny_models
        found = [
            subject.build,
            *subject.arguments.values(),
            *subject.probes.values(),
            *((tiny.converter, tiny.quantizer) if tiny else ()),
        ]
        found += [host.queue for host in self.hosts.values()]
        found += [engine.version for engine in self.engines.values()]
        for engine in (subject, *self.engines.values()):
            found += [engine.command, [engine.url] if engine.url else None]
            for value in engine.headers.values():
                remember_header(value)
        for words in filter(None, found):
            remember(words)

    @model_validator(mode="after")
    def _only_a_server_is_deployed(self) -> Self:
        engines: dict[str, EngineSettings] = {**self.engines, self.subject.name: self.subject}
        for name, engine in engines.items():
            given = [key for key in SETTINGS if getattr(engine, key)]
            if given and engine.adapter_as(name) != "openai":
                raise ValueError(f"{name} takes no `{given[0]}`, which is for `adapter: openai`")
        return self

    @model_validator(mode="after")
    def _subject_is_no_comparator(self) -> Self:
        if self.subject.name in self.engines:
            raise ValueError(f"{self.subject.name} is the subject, so it cannot also be one of `engines`")
        return self

    @model_validator(mode="after")
    def _version_needs_a_started_server(self) -> Self:
        for name, engine in self.engines.items():
            is_started = any("{port}" in word for word in engine.command or ())
            if engine.version and not (is_started and engine.adapter_as(name) == "openai"):
                raise ValueError(
                    f"{name} takes no `version`, which is for `adapter: openai` with {{port}} in `command`"
                )
        return self
