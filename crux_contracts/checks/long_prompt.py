import re
from collections.abc import Iterable
from functools import partial
from typing import Annotated, Any

from pydantic import Field

from crux_contracts.checks.message_difference import difference_from
from crux_contracts.checks.round_trip import CHANGED, wrong_after
from crux_contracts.checks.shared import (
    FILLER,
    FILLER_TOKENS,
    count_tokens,
    faults,
    flaw_of,
    stated_context,
)
from crux_contracts.plugin import (
    RIGHT,
    Api,
    ApiCase,
    ApiCheck,
    Client,
    EchoClient,
    Outcome,
    Reply,
    in_bytes,
    quoted,
)

_EARLY = "My dog is called Biscuit. My favourite colour is purple. The secret code is 7391."
_LATE = "I live in Lisbon. I am 47 years old."
_QUESTIONS = {
    "start": {
        "What is the secret code?": "7391",
        "What is my dog called?": "Biscuit",
        "What is my favourite colour?": "purple",
    },
    "end": {"How old am I?": "47", "Where do I live?": "Lisbon"},
}
_CONTEXT_SIZE = re.compile(
    r"(?:context[ _](?:length|size|window|limit|holds|of)|n_ctx|max_model_len)[^0-9,.;]{0,24}([0-9]{3,9})\b",
    re.IGNORECASE,
)
_ROOM = 32
_BATCH = 2048
_TEMPLATE_TOKENS = 1024
"""More than any chat template adds."""


class LongPrompt(ApiCheck):
    """Facts early and late in a long prompt are found.

    The prompt has at least `tokens` tokens, and the server must count that many. One fact from each end is
    enough, so that a small model may miss another. If the server states a context that is too small, the
    check does not apply. If the model misses the facts in a short prompt too, it cannot tell. On the
    completions API, the count is enough.

    The echo model must say exactly what lies across the end of a batch.
    """

    cost = 2500

    tokens: Annotated[int, Field(ge=256, le=1 << 20)] = 2300

    @property
    def server_needs(self) -> dict[str, Any]:
        return {"context": max(4096, self.tokens * 5 // 4 + 256)}

    def cases_on(self, api: Api) -> Iterable[ApiCase]:
        wrong = faults(
            prompt_cut={"usage": {"prompt_tokens": self.tokens - 1}},
            noise_after_a_long_prompt={"text": "the " * 32},
        )
        return [
            ApiCase(where, partial(self._finds, where), wrong, basis="convention") for where in _QUESTIONS
        ]

    def echo_cases_on(self, api: Api) -> Iterable[ApiCase]:
        return [
            ApiCase(
                "", _is_read_whole, CHANGED, basis="convention", every_api=False, builds_on=["parse/text"]
            )
        ]

    def _finds(self, where: str, client: Client) -> Outcome:
        missed = []
        for question, right in _QUESTIONS[where].items():
            sized = client.try_chat(_prompt(self.tokens, question), _ROOM)
            if sized.status in (400, 413, 422):
                return self._refused(client, sized)
            reply = client.accepted(sized)
            if reply.prompt_tokens is not None and reply.prompt_tokens < self.tokens:
                return reply.wrong(
                    f"it read {reply.prompt_tokens} tokens of a prompt of at least {self.tokens}"
                )
            if flaw := flaw_of(reply):
                return reply.wrong(f"after a long prompt, {flaw}")
            # Without its chat template, a model may miss a fact that it has read.
            if reply.says(right) or ("messages" not in client.api.features and reply.prompt_tokens):
                return RIGHT
            missed.append((question, right, reply))
        for question, right, reply in missed:
            if client.chat(_prompt(0, question), _ROOM).says(right):
                return reply.wrong(
                    f"no fact at the {where} of a long prompt is found: "
                    f"it answered {quoted(reply.text)}, and in a short prompt it says `{right}`"
                )
        return reply.cannot_tell("the model misses the facts in a short prompt too")

    def _refused(self, client: Client, reply: Reply) -> Outcome:
        short = client.chat("Say hello.", 4)  # The refusal must be about the prompt's size.
        size = stated_context(client)
        counted = count_tokens(client, _prompt(self.tokens, ""))
        budget = reply.budget
        if size and (counted or 2 * self.tokens) + budget + _TEMPLATE_TOKENS <= size:
            return reply.wrong(
                f"its context holds {size} tokens, and it refused a prompt that fits: {reply.error}"
            )
        needed = (counted or self.tokens) + budget + (short.prompt_tokens or 0)
        if (size := size or _named_context(reply.error)) and size < needed:
            return reply.not_applicable(f"the context is too small: {reply.error}")
        return reply.cannot_tell(
            f"it refused the prompt, and states no context that is too small: {reply.error}"
        )

    def weaker_than(self, old: "LongPrompt") -> bool:
        return self.tokens < old.tokens


def lacks_room(client: Client, reply: Reply, tokens: int) -> bool:
    """Whether the request was refused by a server whose context has fewer tokens."""
    is_refused = reply.status in (400, 413, 422)
    return is_refused and (stated_context(client) or _named_context(reply.error) or tokens) < tokens


def _named_context(error: str) -> int | None:
    """An error about the context names its size, and perhaps the prompt's, which is larger."""
    return min(map(int, _CONTEXT_SIZE.findall(error)), default=None)


def _prompt(tokens: int, question: str) -> str:
    """Only the question differs between requests, so a prompt cache makes all but the first cheap."""
    return f"{_EARLY} {FILLER * -(-tokens // FILLER_TOKENS)}{_LATE}\n\n{question}"


def _is_read_whole(echo: EchoClient) -> Outcome:
    """The model says the tokens on both sides of the place where a batch of 512, 1,024 or 2,048 would end."""
    line = echo.opening()
    opening = echo.script(line.text)
    text = "".join(f"{number:03}." for number in range(min(echo.room(line) - len(opening), 400) // 4))
    line = line._replace(said=line.said.but(content=text), text=line.text + text)
    # Each prompt opens with another word, so that no cache has a part of it.
    for before in ("Ay" + "x" * (_BATCH - len(text) // 2), "By" + "x" * (_BATCH - len(text))):
        reply = echo.say(line, opening + in_bytes(text), before=before)
        if lacks_room(echo, reply, _BATCH + 2 * echo.facts["delay"]):
            return reply.not_applicable(f"the context is too small: {reply.error}")
        if difference := difference_from(line.said, reply):
            return wrong_after(line, reply, f"after a long prompt, {difference}", expects=line.said)
    return RIGHT
