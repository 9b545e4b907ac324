"""What a check is: the cells that it owes, what it sends, how it judges, and examples that it must refuse."""

import inspect
from abc import abstractmethod
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, Protocol, Self

from crux_contracts import entry_points
from crux_contracts.digest import digest_data
from crux_contracts.documents.document import Step
from crux_contracts.documents.json_values import dig
from crux_contracts.errors import CannotJudge, UnreadableFile
from crux_contracts.findings import Finding, Location
from crux_contracts.model.base import Closed
from crux_contracts.model.encoder import EncoderTask
from crux_contracts.model.observation import Exchange, Observation
from crux_contracts.model.parse import Loaded, parse_part
from crux_contracts.model.prompts import Prompt
from crux_contracts.model.readiness import Readiness
from crux_contracts.model.request import Lane, Message, Request, Thinking
from crux_contracts.outcome import Outcome

START = "start"
"""In a server's `memo`: what tells this start of it from the next, if it is one that we started."""
CASE = "@case"
"""In a request's `options`: which of a check's cases it is for."""
ECHO = "echo"
"""In a server's `memo`: the echo model that it holds, if it holds one. Also the check that proves it."""
FLAGS = "flags"
"""The check that judges each flag of a verb that answers prompts."""
ECHO_SERVER: dict[str, Any] = {"clients": 4, "context": 8192}
"""The same for every case, so that an adapter starts its server once for each template."""


def is_on_echo(request: Request) -> bool:
    return bool(dig(request.options, CASE, ECHO))


def is_on_random(request: Request) -> bool:
    """Such a request is also `is_on_echo`, since the same code writes and serves both models."""
    return bool(dig(request.options, CASE, "random"))


def is_on_encoder(request: Request) -> bool:
    """Whether its model is one of our tiny encoders."""
    return bool(dig(request.options, CASE, "encoder"))


def types_commands(request: Request) -> bool:
    """Whether a check's requests become runs of a verb, each with its own arguments."""
    return request.action == "run" or bool(dig(request.options, CASE, "verb"))


class EchoTarget(NamedTuple):
    """A template that `writes` these built-in cases. Checks that any format would do for take the first."""

    name: str
    writes: frozenset[str] | None = None
    """None stands for any template."""
    is_first: bool = True
    is_random: bool = False
    """The model is the template's random model, which acts nothing out."""
    is_tokenizer: bool = False
    """The model carries a tokenizer, and acts nothing out either."""


class Case(NamedTuple):
    """One cell, whose id is `<check>/<host>/<model>`, then `/<name>` if the case has one.

    `with_baseline` asks that the profile's baseline get the request too. A case may be `part_of` another
    name, by which a known failure or `--cell` names it together with its siblings.
    """

    request: Request
    name: str = ""
    prompt: Prompt | None = None
    with_baseline: bool = False
    part_of: str | None = None


@dataclass(frozen=True)
class Target:
    """One model on one host, and what the profile offers to ask it.

    `thinking` lists the modes that are owed. `verbs` are the ways in which the profile answers prompts:
    `run`, `chat`, `serve` or `code`. `texts` are those of prompts.yaml. `command_line` is a request for the
    subject's one-shot command, if the project declares its flags. `one_shot` is that also where the profile
    only names `run`. `speaks_http` says that its adapter lets a check send its own requests. `apis` and
    `thinking_tokens` are the profile's. `typed_verbs` has a request for each of its verbs that is no server.
    """

    model_sha256: str
    lane: Lane
    thinking: Sequence[Thinking]
    switches_thinking: bool
    verbs: Sequence[str]
    prompts: Sequence[Prompt]
    texts: Mapping[str, str]
    has_server: bool = True
    command_line: Request | None = None
    one_shot: Request | None = None
    speaks_http: bool = True
    takes_a_projector: bool = False
    has_baseline: bool = False
    apis: Sequence[str] = ("chat",)
    thinking_tokens: int | None = None
    typed_verbs: Mapping[str, Request] = field(default_factory=dict)
    encoder: EncoderTask | None = None
    """The task of its model, if that is one of our tiny encoders."""

    def served(self, **fields: Any) -> Request | None:
        return self.request(**fields) if self.speaks_http else None

    def cases(self, **fields: Any) -> list[Case]:
        """The one cell on the subject's server, if it has one."""
        return [Case(self.request(**fields))] if self.has_server else []

    def request(self, thinking: Thinking | None = "off", **fields: Any) -> Request:
        """A request to the subject's server, on this model and device, unless `fields` say otherwise."""
        switch = thinking if self.switches_thinking or thinking == "on" else None
        defaults = {"action": "serve", "lane": self.lane, "model": self.model_sha256, "thinking": switch}
        return Request.model_validate(defaults | fields)


class Attempt(NamedTuple):
    """What a check judges: what the subject was `seen` to do, and by name what the comparators did.

    `absent` says why each of the rest gave nothing. `unproven` is what the contract says cannot be proved.
    Under a variant, `without` is what the subject did with none of its flags.
    """

    request: Request
    subject: str
    seen: Observation
    others: Mapping[str, Observation]
    absent: Mapping[str, str | None] = {}
    unproven: Container[str] = ()
    prompt: Prompt | None = None
    without: Observation | None = None


class Call(NamedTuple):
    """One HTTP request. It is a GET if `body` is None, and text is sent as it is.

    With `leave_after`, the client closes the connection once it has had that many pieces of a stream. A call
    that `may_be_slow` gets only a short wait, and no reply by then is not a hang. `budget` is the most tokens
    that it asks for, by which the wait is set.
    """

    path: str
    body: Mapping[str, Any] | str | None = None
    leave_after: int | None = None
    may_be_slow: bool = False
    budget: int = 0

    def digest(self) -> str:
        return digest_data([self.path, self.body, self.leave_after, self.may_be_slow])[:16]


class Failed(Exception):
    """A step on the way to an answer broke. That is a fact about the engine, not a refusal."""

    def __init__(self, seen: Observation) -> None:
        super().__init__(
            seen.fault or f"status {seen.status}" if not seen.exceeded else f"{seen.exceeded} limit"
        )
        self.seen = seen


class Server(Protocol):
    """The engine's server, ready to answer."""

    memo: dict[str, Any]
    """What a check has learnt of it, kept for as long as it runs."""

    def ask(self, messages: Sequence[Message], **parameters: Any) -> Observation:
        """One reply, with the request's route, sampling and token budget."""

    def call(self, path: str, body: Mapping[str, Any] | None = None) -> Observation:
        """Any other route. The response is in `stdout`, and a status that is no success in `fault`."""

    def send(self, calls: Sequence[Call]) -> list[Exchange]:
        """Sends the calls at the same time, and returns each with its raw response."""


class ProjectFiles(Protocol):
    """Paths start at the project's root."""

    def read(self, path: str) -> bytes:
        """Raises `UnreadableFile`."""

    def files(self, folder: str = "") -> list[str]:
        """Every file below `folder`, sorted. There are none if it is no folder."""


class Check(Closed):
    """A kind of cell that a profile can name in `checks`. Its fields are its YAML options.

    Its docstring is its manual, whose first sentence says when a cell is GREEN.
    """

    revision: ClassVar[int] = 1
    """Raise it when the check sends something else. The receipts that `drive` made are then stale."""
    compares: ClassVar[bool] = False
    """Whether the other engines get the request too."""
    needs: ClassVar[str] = "case"
    """What the profile lacks if there are no `cases`."""
    on_device: ClassVar[bool] = True
    """Whether the work must be shown to have run on the host's device."""
    expects_failure: ClassVar[bool] = False
    """Whether an exit status other than 0 reaches `judge`."""
    cost: ClassVar[int] = 100
    """About how many tokens it takes. `check` runs the cheap ones first."""
    is_gentle: ClassVar[bool] = False
    """Whether it is safe on a server in use: it sends only short, valid requests, and one at a time."""

    @property
    def label(self) -> str:
        """A profile may name a check several times, if this tells them apart."""
        return ""

    @property
    def takes_model(self) -> bool:
        """Whether its cells are on the models that the profile selects."""
        return True

    @property
    def needs_baseline(self) -> bool:
        """Whether these options ask for something that only a baseline can show."""
        return False

    @property
    def files_digest(self) -> str | None:
        """Of what `with_files` read, as far as it can change a verdict."""
        return None

    @property
    def expected_text(self) -> str:
        """What a right reply holds, from the project's files. It is never hidden as a secret or a path."""
        return ""

    def is_gentle_in(self, request: Request) -> bool:
        """Of one cell. An echo case may repeat an error on purpose."""
        return self.is_gentle and not is_on_echo(request)

    def idle_options(self, cases: Sequence[Case]) -> list[str]:
        """Those that were given, and that none of these cells would read."""
        return []

    def idle_cases(self, cases: Sequence[Case]) -> list[str]:
        """The names of the project's own echo cases that are not among these."""
        return []

    def sections_of_files(self) -> Iterable[tuple[str, str, bool]]:
        """Each of its files of echo cases, with each section that has some, and whether it runs those."""
        return ()

    def with_files(self, read: Callable[[str], bytes]) -> tuple[Self, list[Finding]]:
        """A copy that holds what it needs of the project's files, and what is wrong with them."""
        return self, []

    def with_project(self, project: ProjectFiles) -> tuple[Self, list[Finding]]:
        """In place of `with_files`, for a check that lists folders too."""
        return self.with_files(project.read)

    def request_options(self, request: Request) -> dict[str, Any]:
        """What a request must carry for `of_request`. A change to it makes the receipts stale."""
        return self.model_dump(mode="json", exclude_defaults=True)

    @classmethod
    def of_request(cls, request: Request) -> Self:
        return cls.model_validate(request.options, strict=False)

    @abstractmethod
    def cases(self, target: Target) -> Iterable[Case]:
        """The cells owed for one model on one host."""

    def echo_cases(self, target: Target, template: EchoTarget) -> Iterable[Case]:
        """The cells owed for the echo model of one template."""
        return ()

    def random_cases(self, target: Target) -> Iterable[Case]:
        """The cells owed for the random model."""
        return ()

    def drive(self, request: Request, server: Server) -> Observation:
        """Talks to the server. Left as it is, the engine's adapter does what the request says."""
        return server.ask(request.messages)

    def encoder_cases(self, target: Target) -> Iterable[Case]:
        """The cells owed for a tiny model that embeds or reranks."""
        return ()

    def for_comparators(self, request: Request) -> Request:
        return request.for_comparator()

    def unusable(self, seen: Observation) -> Outcome | None:
        """Why an engine that ran gave nothing to judge. It is asked of the comparators too."""
        return None

    @abstractmethod
    def judge(self, attempt: Attempt) -> Outcome:
        """Reads and runs nothing. Crashes, time limits and the wrong device never get this far."""

    @abstractmethod
    def counterexamples(self, good: Observation) -> Mapping[str, Observation]:
        """By name, faulty variants of a GREEN observation. `selftest` requires that each is refused."""

    def counterexamples_of(self, request: Request, good: Observation) -> Mapping[str, Observation]:
        """For a check whose cells each have their own."""
        return self.counterexamples(good)

    def tolerating(self, tolerance: float) -> Self:
        """As it judges a variant that may move a logprob by this much more than rounding does."""
        return self

    def weaker_than(self, old: Self) -> bool:
        """Whether these options ask for less than the previous release's."""
        return self != old

    def expected(self, request: Request) -> str:
        """What one of its cells must show, for a report."""
        return self.summary()

    @property
    def drives(self) -> bool:
        return type(self).drive is not Check.drive

    @classmethod
    def summary(cls) -> str:
        return " ".join(inspect.cleandoc(cls.__doc__ or "").partition("\n\n")[0].split())


def check_class(name: str) -> type[Check]:
    """Raises `CannotJudge` unless the check is installed and loads."""
    known = entry_points.installed(entry_points.CHECKS)
    if name not in known:
        from crux_contracts.model.mistakes import closest

        meant = closest(name, known)
        hint = f"Did you mean `{meant}`?" if meant else "Install the package that provides it."
        raise CannotJudge(f"the check `{name}` is not installed", f"{hint} Installed: {', '.join(known)}.")
    return entry_points.load(entry_points.CHECKS, name, Check)  # type: ignore[type-abstract]


def check_of(request: Request) -> Check:
    """The check that drives a request."""
    return check_class(request.exercise or "").of_request(request)


class NamedCheck(NamedTuple):
    name: str
    check: Check
    at: Location

    @property
    def title(self) -> str:
        return f"{self.name} {self.check.label}".strip()


def read_checks(
    readiness: Loaded[Readiness],
    profile: str,
    project: ProjectFiles,
    only: Container[str] | None = None,
) -> tuple[list[NamedCheck], list[Finding]]:
    """A profile's checks, and what is wrong with their options and with the files that they read."""
    checks: dict[str, NamedCheck] = {}
    findings: list[Finding] = []
    written = readiness.value.profiles[profile]
    for index, (name, entry) in enumerate(zip(written.check_names, written.checks, strict=True)):
        if only is not None and name not in only:
            continue
        path: tuple[Step, ...] = ("profiles", profile, "checks", index)
        options, at = {} if isinstance(entry, str) else entry[name] or {}, readiness.at(*path)
        loaded, mistakes = parse_part(readiness.document, (*path, name), options, check_class(name))
        try:
            check, mistakes = loaded.value.with_project(project) if loaded else (None, mistakes)
        except UnreadableFile as error:
            check, mistakes = None, [Finding("file-unreadable", error.message, at)]
        findings += mistakes
        if check and not mistakes:
            named = NamedCheck(name, check, at)
            if checks.setdefault(named.title, named).check != check:
                message = f"`{named.title}` is named twice, with different options"
                findings.append(Finding("value-invalid", message, at))
    return list(checks.values()), findings
