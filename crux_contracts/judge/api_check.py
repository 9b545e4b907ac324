"""Checks that talk to a server: a set of named cases on every API, or one function on the chat API."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Literal, NamedTuple, Self, cast

from crux_contracts.apis.api import Api, Task
from crux_contracts.apis.registry import CHAT, api_named
from crux_contracts.documents.json_values import dig
from crux_contracts.judge.baseline import against_an_exact_baseline, against_baseline, weigh_misses
from crux_contracts.judge.client import Client, Send
from crux_contracts.judge.echo_client import EchoClient, Knowledge
from crux_contracts.judge.http_reply import Reply
from crux_contracts.judge.quirks import THINKING_TOKENS, ServerQuirks, known_quirks
from crux_contracts.judge.replay import Replay, recorded
from crux_contracts.model.check import (
    CASE,
    ECHO,
    ECHO_SERVER,
    Attempt,
    Case,
    Check,
    EchoTarget,
    Server,
    Target,
    is_on_echo,
    is_on_encoder,
    is_on_random,
    types_commands,
)
from crux_contracts.model.observation import Observation
from crux_contracts.model.readiness import cell_matches
from crux_contracts.model.request import Request
from crux_contracts.outcome import HARMLESS, RIGHT, Outcome, Settled, unmeasured

Basis = Literal["reference", "convention"]
Counterexamples = Callable[[Observation], Mapping[str, Observation]]


class ApiCase(NamedTuple):
    """One cell on each API that has the features which it `needs`. A check's only case needs no name.

    Its `basis` says whether the API's reference demands what it tests, or our own convention does.
    `counterexamples` gives faulty variants of a GREEN observation, by name, for `selftest`.
    Unless it is for `every_api`, it is a cell only on the first of those APIs.

    A case of the echo model is run with an `EchoClient`. It is owed for the templates whose names match
    `templates`, and that can act out the built-in cases which it `builds_on`. Its `data` goes into its
    request.
    """

    name: str
    run: Callable[[Client], Outcome] | Callable[[EchoClient], Outcome]
    counterexamples: Counterexamples
    needs: Collection[str] = ()
    basis: Basis = "reference"
    every_api: bool = True
    builds_on: Collection[str] = ()
    templates: str = "*"
    data: Mapping[str, Any] | None = None


class ApiCheck(Check):
    """Write `cases_on`. Each case is the cell `<check>/<host>/<model>/<api>/<name>`.

    `measure` runs a case on the live server, and stores each request with its raw response. The gate runs it
    again on what was stored. So what it sends must depend only on its options and on the replies so far.
    """

    needs = "server with an API that it tests, or command line with the `flags` that it tests,"
    flags: ClassVar[tuple[str, ...] | None] = None
    """It also runs on a command line for which the project declares these flags."""

    tasks: ClassVar[frozenset[Task]] = frozenset({"generate"})
    """It has cases only on APIs that do one of these."""

    needs_no_real_model: ClassVar[bool] = False
    """Its echo cases show all that its others do, so a host that has an echo model owes only those."""
    tests_the_format: ClassVar[bool] = False
    """Its echo cases run on each template, and not on one."""
    tests_the_tokenizer: ClassVar[bool] = False
    """Its echo cases run on the model of each tokenizer, and on no other."""

    @abstractmethod
    def cases_on(self, api: Api) -> Iterable[ApiCase]: ...

    def echo_cases_on(self, api: Api) -> Iterable[ApiCase]:
        """Those for the echo model, which know the right answer."""
        return ()

    def random_cases_on(self, api: Api) -> Iterable[ApiCase]:
        """Those for the random model, whose logprobs depend on every token. They get an `EchoClient` too."""
        return ()

    def encoder_cases_on(self, api: Api) -> Iterable[ApiCase]:
        """Those for a tiny model that embeds or reranks, whose right results are known."""
        return self.cases_on(api)

    def command_line_cases(self) -> Iterable[ApiCase]:
        return self.cases_on(api_named(CHAT))

    def echo_cases_typed(self, request: Request) -> Iterable[ApiCase]:
        """Those for the echo model on a verb that is no server. `request.action` says how it is asked."""
        return ()

    def apis(self, listed: Sequence[str]) -> Sequence[str]:
        """Those that it runs on, given those that the profile lists."""
        return listed

    @property
    def server_needs(self) -> dict[str, Any]:
        """Fields of a `Request` that say how the server must be started, such as `clients` and `context`."""
        return {}

    def owed_cases(
        self, listed: Sequence[str], *, on_echo: bool = False, on_random: bool = False
    ) -> Iterator[tuple[str, ApiCase]]:
        """Each with the name of its API."""
        owed: set[str] = set()
        for name in (one for one in self.apis(listed) if api_named(one).task in self.tasks):
            api = api_named(name)
            on = self.random_cases_on if on_random else self.echo_cases_on if on_echo else self.cases_on
            for case in on(api):
                if api.features >= set(case.needs) and (case.every_api or case.name not in owed):
                    owed.add(case.name)
                    yield name, case

    def echo_cases(self, target: Target, template: EchoTarget) -> Iterable[Case]:
        if template.writes is not None and template.is_tokenizer != self.tests_the_tokenizer:
            return
        is_for_each = self.tests_the_format or self.tests_the_tokenizer
        for whole in target.cases(**ECHO_SERVER) if is_for_each or template.is_first else ():
            yield from self.written_cases(whole, template, target.apis)
        for verb, request in target.typed_verbs.items() if template.is_first else ():
            for case in self.echo_cases_typed(request):
                which = {"verb": verb, "name": case.name, "echo": True}
                yield self._cell(Case(request), f"{verb} command", which)

    def random_cases(self, target: Target) -> Iterable[Case]:
        for whole in target.cases(**ECHO_SERVER):
            yield from self.written_cases(whole, EchoTarget("", is_random=True), target.apis)

    def written_cases(self, whole: Case, model: EchoTarget, apis: Sequence[str]) -> Iterator[Case]:
        """The parts of `whole` on a model that we write: an echo model, or a random one."""
        kind = {"echo": True} | ({"random": True} if model.is_random else {})
        for api, case in self.owed_cases(apis, on_echo=True, on_random=model.is_random):
            is_named = cell_matches(case.templates.lower(), model.name.lower())
            if model.is_random or model.writes is None or (is_named and model.writes >= set(case.builds_on)):
                data = {"data": case.data} if case.data else {}
                yield self._cell(whole, api, {"api": api, "name": case.name} | kind | data)

    def cases(self, target: Target) -> Iterable[Case]:
        room = {"thinking_tokens": target.thinking_tokens} if target.thinking_tokens else {}
        for whole in target.cases(**self.server_needs):
            for api, case in self.owed_cases(target.apis):
                yield self._cell(whole, api, {"api": api, "name": case.name} | room)
        command = target.command_line
        if command and self.flags is not None and command.flags.keys() >= set(self.flags):
            for case in self.command_line_cases():
                whole = Case(command, "run")
                yield self._cell(whole, "run", {"name": case.name}) if case.name else whole

    def owed_encoder_cases(self, listed: Sequence[str]) -> Iterator[tuple[str, ApiCase]]:
        for name in listed:
            if (api := api_named(name)).task in self.tasks - {"generate"}:
                yield from (
                    (name, one) for one in self.encoder_cases_on(api) if api.features >= set(one.needs)
                )

    def encoder_cases(self, target: Target) -> Iterable[Case]:
        listed = [name for name in target.apis if api_named(name).task == target.encoder]
        for whole in target.cases():
            for api, case in self.owed_encoder_cases(listed):
                yield self._cell(whole, api, {"api": api, "name": case.name, "encoder": True})

    def _cell(self, whole: Case, face: str, which: dict[str, Any]) -> Case:
        name = "/".join(filter(None, (face, which["name"])))
        return Case(whole.request.but(options={CASE: which}), name, part_of=whole.name)

    def case_of(self, request: Request) -> ApiCase:
        name, api = dig(request.options, CASE, "name") or "", api_named(_api_of(request))
        if is_on_encoder(request):
            cases = self.encoder_cases_on(api)
        elif types_commands(request):
            cases = self.echo_cases_typed(request) if is_on_echo(request) else self.command_line_cases()
        elif is_on_random(request):
            cases = self.random_cases_on(api)
        else:
            cases = self.echo_cases_on(api) if is_on_echo(request) else self.cases_on(api)
        return next(case for case in cases if case.name == name)

    def request_options(self, request: Request) -> dict[str, Any]:
        return super().request_options(request) | request.options

    @classmethod
    def of_request(cls, request: Request) -> Self:
        options = {name: value for name, value in request.options.items() if name != CASE}
        return super().of_request(request.but(options=options))

    def drive(self, request: Request, server: Server) -> Observation:
        before = dict(known := known_quirks(server))
        knowledge = Knowledge({}, server.memo.setdefault("learnt", {}), server.memo.get(ECHO))
        _, replies = self._run(request, server.send, known, knowledge)
        # The question that showed this is not among the replies, so a replay must not ask it.
        for api in (name for name, one in known.items() if one.thinks_untagged is False):
            before[api] = before.get(api, ServerQuirks())._replace(thinks_untagged=False)
        return recorded([reply.exchange for reply in replies], before, knowledge.answers)

    def judge(self, attempt: Attempt) -> Outcome:
        """The other engine, if there is one, is the baseline."""
        replay = Replay(attempt.seen)
        outcome, replies = self._replayed(attempt.request, attempt.seen, replay)
        for name, seen in attempt.others.items():
            theirs = self._replayed(attempt.request, seen, Replay(seen))
            outcome = self.against(attempt.request, name, (outcome, replies), theirs)
        return _placed(outcome, replay)

    def against(
        self,
        request: Request,
        name: str,
        ours: tuple[Outcome, Sequence[Reply]],
        theirs: tuple[Outcome, Sequence[Reply]],
    ) -> Outcome:
        """The subject's outcome beside that of the baseline `name`."""
        compare = against_an_exact_baseline if is_on_echo(request) else against_baseline
        return compare(name, *ours, *theirs)

    def counterexamples(self, good: Observation) -> Mapping[str, Observation]:
        """None, since each case has its own."""
        return {}

    def expected(self, request: Request) -> str:
        is_ours = self.case_of(request).basis == "convention"
        source = "our own convention" if is_ours else f"the reference of {api_named(_api_of(request)).title}"
        return f"{self.summary()} This case rests on {source}."

    def counterexamples_of(self, request: Request, good: Observation) -> Mapping[str, Observation]:
        return self.case_of(request).counterexamples(good)

    def replayed(self, request: Request, seen: Observation) -> tuple[Outcome, list[Reply]]:
        """For a `judge` of its own. An outcome's `exchange` is then a place among these replies."""
        return self._replayed(request, seen, Replay(seen))

    def _replayed(self, request: Request, seen: Observation, replay: Replay) -> tuple[Outcome, list[Reply]]:
        unasked = unmeasured("its adapter cannot run this check")
        if not (seen.exchanges or replay.echo_answers):
            return unasked, []
        outcome, replies = self._run(request, replay, replay.known, Knowledge(dict(replay.echo_answers), {}))
        # A template can show that a case does not apply, but only a reply can pass or fail it.
        return unasked if outcome.measured and not seen.exchanges else outcome, replies

    def _run(
        self, request: Request, send: Send, known: dict[str, ServerQuirks], knowledge: Knowledge
    ) -> tuple[Outcome, list[Reply]]:
        run = cast(Callable[[Client], Outcome], self.case_of(request).run)
        if is_on_echo(request):
            flags = request.flags if types_commands(request) else None
            echo = EchoClient(send, known, _api_of(request), knowledge, flags)
            return settled(lambda: run(echo)), echo.replies
        client = Client(
            send,
            known,
            _api_of(request),
            is_command_line=request.action == "run",
            thinking_tokens=dig(request.options, CASE, "thinking_tokens") or THINKING_TOKENS,
        )
        client.kept = knowledge.answers
        outcome = settled(lambda: run(client))
        if outcome.correct and not client.is_command_line:
            weigh_misses(client)
        return outcome, client.replies


class ServerCheck(ApiCheck):
    """One cell for each host and model, on the chat API. Write `run` and `counterexamples`."""

    @abstractmethod
    def run(self, client: Client) -> Outcome: ...

    @abstractmethod
    def counterexamples(self, good: Observation) -> Mapping[str, Observation]: ...

    def cases_on(self, api: Api) -> Iterable[ApiCase]:
        return [ApiCase("", self.run, self.counterexamples, basis="convention")]

    def apis(self, listed: Sequence[str]) -> Sequence[str]:
        return [CHAT]

    def expected(self, request: Request) -> str:
        return self.summary()

    def _cell(self, whole: Case, face: str, which: dict[str, Any]) -> Case:
        """Its cell is named for no API, and its request only carries what is not the default."""
        has_room = "thinking_tokens" in which
        return whole._replace(request=whole.request.but(options={CASE: which})) if has_room else whole


def _placed(outcome: Outcome, replay: Replay) -> Outcome:
    """With the number that each exchange has in the receipt."""
    return outcome._replace(
        exchange=None if outcome.exchange is None else replay.places[outcome.exchange],
        changes=tuple(one._replace(failure=_placed(one.failure, replay)) for one in outcome.changes),
        otherwise=outcome.otherwise and _placed(outcome.otherwise, replay),
    )


def _api_of(request: Request) -> str:
    return dig(request.options, CASE, "api") or CHAT


def settled(step: Callable[[], Outcome]) -> Outcome:
    """The step's outcome, also where a response settled it early."""
    try:
        return step()
    except Settled as early:
        return early.outcome


def all_of(*steps: Callable[[], Outcome]) -> Outcome:
    """Right if every step is. One that is refused or cannot tell does not hide a later failure."""
    doubts = []
    for step in steps:
        outcome = settled(step)
        if outcome.measured and not outcome.correct:
            return outcome
        doubts += [] if outcome.correct else [outcome]
    return min(doubts, key=lambda one: one.obstacle in HARMLESS, default=RIGHT)
