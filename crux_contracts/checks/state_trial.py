"""Sends the prompts of one path, and holds each reply against the same prompt's on a cold start."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import combinations, count
from typing import Any, NamedTuple

from crux_contracts.checks.hang_up import PIECES_BEFORE_LEAVING
from crux_contracts.checks.long_prompt import lacks_room
from crux_contracts.checks.shared import stated_context, turns
from crux_contracts.checks.state_models import Model, Prompt, drawn, letters
from crux_contracts.plugin import (
    RIGHT,
    WITH_LOGPROBS,
    Json,
    Outcome,
    Reply,
    Settled,
    message_content,
    prompt_difference,
)

_TRIES_UNWEIGHED, _TRIES_TO_CONFIRM = 6, 3
_NO_LOGPROBS = "the server gave no logprobs, so only texts were compared"
_NOT_COLD = "no reply was shown to be cold, so the prompts were also sent in the opposite order"
_NO_ROOM = "the context is too small"
_NEW = "on a new prompt"
_TEMPLATE_TOKENS, _LETTERS_ELSEWHERE = 128, 32


class Doubt(NamedTuple):
    """`weight` is `certain`, `real` if rounding or a retry may yet explain it once, or `unknown`."""

    step: int
    weight: str
    outcome: Outcome


class Asked(NamedTuple):
    """A prompt, with the parameters that its cold reply must have too."""

    prompt: Prompt
    parameters: tuple[tuple[str, Any], ...] = ()


class _Step(NamedTuple):
    asked: Asked
    reply: Reply
    when: str


class Trial:
    """One walk of a path. Its prompts have an opening of their own, and each `attempt` has other letters.

    `refused` is shared between trials, and names the parameters that the server does not take.
    """

    def __init__(self, model: Model, attempt: int, refused: set[str], earlier: "Trial | None" = None) -> None:
        self.model, self.client = model, model.client
        self.steps: list[_Step] = []
        self.cold: dict[Asked, Reply] = {}
        self.attempt, self._refused = attempt, refused
        self._seeds = ((self.client.nonce(), attempt, bool(earlier), number) for number in count())
        self._opening = model.opening(next(self._seeds))
        self._said: dict[Prompt, str] = earlier._said if earlier else {}
        self._prompts: list[Prompt] = []
        self._doubts: list[Doubt] = []
        self._starts: list[Reply] = []
        self.may_shift = False
        """The server may use, and count, a cached part that is no start."""

    def letters(self, name: object, number: int | None = None) -> str:
        return letters((name, self.attempt), self.model.filler if number is None else number)

    def ask(self, prompt: str | Prompt, when: str, *, n: int | None = None, **parameters: Any) -> Reply:
        """`when` opens the message of a failure. Each of `n` choices is held against the one cold reply."""
        asked = Asked(_as_prompt(prompt), tuple(parameters.items()))
        reply = self._sent(asked.prompt, when, self._logprobs, n=n, **parameters)
        for index in reply.choices if n else [None]:
            self.steps.append(_Step(asked, replace(reply, choice=index), when))
        return reply

    def start(self, prompt: str | Prompt) -> Reply:
        """A prompt that shares nothing with any before it, which therefore needs no cold reply."""
        self._starts.append(self._sent(_as_prompt(prompt), _NEW, self._logprobs))
        return self._starts[-1]

    def prime(self, prompt: str | Prompt, when: str = _NEW, *optional: Json, **parameters: Any) -> Reply:
        """For a prompt that is there to fill the cache, and is not worth a cold reply."""
        return self._sent(_as_prompt(prompt), when, *optional, **parameters)

    def said(self, prompt: Prompt, reply: Reply) -> str:
        """The model's turn for the next prompt, which is the same in both walks of an attempt."""
        return self._said.setdefault(prompt, reply.text if reply.text.strip() else "OK")

    def together(self, prompts: Sequence[str | Prompt], when: str) -> list[Reply]:
        """Some request must come first, by which we learn whether the server gives logprobs."""
        listed = [_as_prompt(one) for one in prompts]
        self._prompts += listed
        parameters = self.model.parameters | self._taken(self._logprobs)
        with self._if_it_has_room(len(listed)):
            replies = self.client.together([self._messages(one) for one in listed], **parameters)
        for prompt, reply in zip(listed, replies, strict=True):
            self._weigh(prompt, reply, when, [one for one in self.client.replies if one is not reply])
            self.steps.append(_Step(Asked(prompt), reply, when))
        return replies

    def leave(self, turn: str) -> bool:
        """Whether the client could leave before the reply was over."""
        self._prompts.append((turn,))
        message, parameters = self.model.running_on(turn)
        parameters |= {"stream": True, "leave_after": PIECES_BEFORE_LEAVING}
        with self._if_it_has_room():
            return self.client.chat(self._opening + message, **parameters).exchange.broke == "left"

    def disturb(self, turn: str, more: str = "", settings: Json | None = None) -> Reply:
        """Its reply may have any status, and is not judged. `more` follows the turn as it is."""
        self._prompts.append((turn,))
        message = self._opening + self.model.worded(turn) + more
        request = self.client.request(message, **self.model.parameters | {"max_tokens": 4})
        return self.client.ask(request | (settings or {}))

    def elsewhere(self, count: int) -> None:
        """Conversations that share nothing with the others, and are not judged.

        On a real model only the last is long. llama.cpp looks into its store of prompts only if the slot's
        own has little in common with the request, and a short one is mostly the template.
        """
        for left in reversed(range(count)):
            turn = self.letters(left, max(_LETTERS_ELSEWHERE, self.model.filler)) + str(3 + left % 7)
            worded = self.model.worded(turn) if self.model.is_small or not left else ""
            message = self.model.opening(next(self._seeds)) + worded
            self.client.chat(message, **self.model.for_one_token)

    def ask_cold(self, wanted: Sequence[Asked]) -> None:
        """llama.cpp reads the first of these switches, and vLLM and SGLang the second."""
        for asked in wanted:
            if asked not in self.cold and self.model.needs_reference:
                seed = next(self._seeds)
                switches = {"cache_prompt": False, "cache_salt": drawn(seed, 16).hex()}
                self.cold[asked] = self._sent(
                    asked.prompt,
                    "on a cold start",
                    self._logprobs,
                    switches,
                    spelling=seed if self.model.has_spellings else None,
                    **dict(asked.parameters),
                )

    @property
    def was_cold(self) -> bool:
        """A server that counts no cached tokens may have ignored the switches."""
        return self.model.has_spellings or all(
            one.cached_tokens is not None and one.cached_tokens <= self._most_cached(one, [])
            for one in self.cold.values()
        )

    @property
    def tells_prompts_apart(self) -> bool:
        """If it does not, no mixing of them could show."""
        pairs = combinations([*self._starts, *self.cold.values()], 2)
        return not self.model.needs_reference or any(
            self.model.compared(*pair).kind in ("real", "unknown") for pair in pairs
        )

    def walk(self, path: "Path") -> None:
        """A path that turns out not to apply must not hide a reply that was wrong on the way."""
        try:
            path(self)
        except Settled as early:
            proved = [one.outcome for one in self._doubts if one.weight == "certain"]
            if proved and not early.outcome.measured:
                raise Settled(proved[0]) from None
            raise

    def doubts(self) -> Iterator[Doubt]:
        yield from self._doubts
        for at, (asked, reply, when) in enumerate(self.steps if self.model.needs_reference else ()):
            cold = self.cold[asked]
            in_prompt = None if "n" in reply.asked else prompt_difference(cold, reply)
            kind, where = in_prompt or self.model.compared(cold, reply)
            if reply.generated and cold.first.logprobs and not reply.first.logprobs:
                kind, where = "real", "it has no logprobs"
            if kind in ("real", "unknown"):
                weight = "certain" if self.model.is_past_doubt(cold, reply) else kind
                yield Doubt(
                    at, weight, reply.wrong(f"{when}, the reply is not that of a cold start: {where}")
                )

    @property
    def _logprobs(self) -> Json:
        return WITH_LOGPROBS if self.model.needs_reference and "logprobs" in self.client.api.features else {}

    def _taken(self, optional: Json) -> Json:
        return {} if self._refused & optional.keys() else optional

    def _messages(self, prompt: Prompt, spelling: object = None) -> list[dict[str, str]]:
        worded = [one if at % 2 else self.model.worded(one, spelling) for at, one in enumerate(prompt)]
        opening = self._opening if spelling is None else self.model.opening((spelling, "opening"))
        return turns(opening + worded[0], *worded[1:])

    def _sent(
        self, prompt: Prompt, when: str, *optional: Json, spelling: object = None, **parameters: Any
    ) -> Reply:
        """A server that refuses the request is asked without the last of the `optional` parameters."""
        self._prompts.append(prompt)
        messages, wanted = self._messages(prompt, spelling), list(filter(None, map(self._taken, optional)))
        dropped: list[str] = []
        while True:
            more = {name: value for one in wanted for name, value in one.items()}
            reply = self.client.try_chat(messages, **self.model.parameters | more | parameters)
            if not (wanted and reply.status in (400, 422, 501)):
                break
            dropped += wanted.pop()
        self._needs_room(reply)
        try:
            self.client.accepted(reply)
        except Settled as early:
            raise Settled(early.outcome._replace(why=f"{when}, {early.outcome.why}")) from None
        self._refused.update(dropped)
        self._weigh(prompt, reply, when, self.client.replies[: reply.number])
        return reply

    def _room_for(self, reply: Reply) -> int:
        texts = (str(message_content(one)) for one in reply.asked.get("messages", ()))
        tokens = sum(map(self.model.least_tokens, texts))
        return tokens + tokens // 8 + _TEMPLATE_TOKENS

    def _needs_room(self, reply: Reply) -> None:
        if lacks_room(self.client, reply, self._room_for(reply)):
            raise Settled(reply.not_applicable(f"{_NO_ROOM}: {reply.error}"))

    @contextmanager
    def _if_it_has_room(self, count: int = 1) -> Iterator[None]:
        """Requests that fail for their length are no fault. Those sent at once may share one context."""
        first = len(self.client.replies)
        try:
            yield
        except Settled as early:
            if early.outcome.exchange is not None:
                reply, sent = self.client.replies[early.outcome.exchange], self.client.replies[first:][:count]
                self._needs_room(reply)
                tokens = sum(map(self._room_for, sent))
                is_about_it = reply.status != 200 and "context" in reply.error.lower()
                if is_about_it and (stated_context(self.client) or tokens) < tokens:
                    raise Settled(reply.not_applicable(f"{_NO_ROOM}: {reply.error}")) from None
            raise

    def _weigh(self, prompt: Prompt, reply: Reply, when: str, earlier: Sequence[Reply]) -> None:
        """What needs no cold reply. Servers count the prompt of several choices in several ways."""
        for index in reply.choices if reply.budget > 1 else ():  # One token says nothing.
            if fault := self.model.fault(prompt, replace(reply, choice=index), self._prompts):
                weight = "certain" if self.model.is_small else "real"
                self._doubts.append(Doubt(-1, weight, reply.wrong(f"{when}, {fault}")))
        cached, total = reply.cached_tokens, reply.prompt_tokens
        if self.may_shift or "n" in reply.asked:
            return
        if cached and total is not None and cached > (most := self._most_cached(reply, earlier)):
            why = (
                f"it counts {cached} of {total} tokens as cached, and at most {most} start an earlier prompt"
            )
            self._doubts.append(
                Doubt(-1, "certain" if cached > total else "real", reply.wrong(f"{when}, {why}"))
            )

    def _most_cached(self, reply: Reply, earlier: Sequence[Reply]) -> int:
        """Another client may have sent the template's start, and by chance a part of our opening."""
        text = _of_the_user(reply)
        shared = max([len(self._opening), *(common_start(text, _of_the_user(one)) for one in earlier)])
        new = self.model.least_tokens(text[shared:])
        return (reply.prompt_tokens or 0) - (new and new + self.model.tail)


def common_start(text: str, other: str) -> int:
    """Its length."""
    return bisect_left(range(1, len(text) + 1), True, key=lambda size: text[:size] != other[:size])


def _as_prompt(prompt: str | Prompt) -> Prompt:
    return (prompt,) if isinstance(prompt, str) else prompt


def _of_the_user(reply: Reply) -> str:
    """The model's turns are left out, since a cache may hold them from when they were written."""
    return "\n".join(str(message_content(one)) for one in reply.asked.get("messages", ())[::2])


Path = Callable[[Trial], None]


def same_as_cold(path: Path, model: Model) -> Outcome:
    """A `real` difference must show in two attempts, and an `unknown` one at the same step of each."""
    refused: set[str] = set()
    real: list[Doubt] = []
    unknown: dict[int, Doubt] = {}
    could_fail = False
    for attempt in range(_TRIES_UNWEIGHED):
        trials = _walks(path, model, attempt, refused)
        doubts = [one for trial in trials for one in trial.doubts()]
        real += [one for one in doubts if one.weight == "real"][:1]
        if proved := [one for one in doubts if one.weight == "certain"] or real[1:]:
            return proved[0].outcome
        unknown = {
            one.step: one
            for one in doubts
            if one.weight == "unknown" and (not attempt or one.step in unknown)
        }
        could_fail |= any(one.tells_prompts_apart for one in trials)
        if not unknown and ((could_fail and not real) or attempt + 1 >= _TRIES_TO_CONFIRM):
            break
    for doubt in unknown.values():
        return doubt.outcome._replace(why=f"{doubt.outcome.why}, as in each of {_TRIES_UNWEIGHED} tries")
    if not could_fail:
        return model.client.replies[-1].cannot_tell("the model gives different prompts the same reply")
    has_logprobs = all(one.first.logprobs for one in trials[0].cold.values())
    notes = [_NO_LOGPROBS] * (not has_logprobs) + [_NOT_COLD] * (len(trials) > 1)
    return RIGHT._replace(notes=(*notes, *(f"in one attempt only: {one.outcome.why}" for one in real)))


def _walks(path: Path, model: Model, attempt: int, refused: set[str]) -> list[Trial]:
    """Cold replies come last, so that they leave nothing in a cache for the path to find.

    If they may have come from the cache, a second walk asks for them first, and in the opposite order.
    """
    first = Trial(model, attempt, refused)
    first.walk(path)
    first.ask_cold([one.asked for one in first.steps])
    if first.was_cold:
        return [first]
    second = Trial(model, attempt, refused, first)
    second.ask_cold(list(reversed(first.cold)))
    second.walk(path)
    return [first, second]
