from collections.abc import Iterable, Mapping
from typing import Annotated

from pydantic import Field

from crux_contracts.checks.shared import FILLER, FILLER_TOKENS, flaw_of
from crux_contracts.judge.client import CHAT
from crux_contracts.plugin import (
    RIGHT,
    Case,
    Client,
    Observation,
    Outcome,
    ServerCheck,
    Target,
    edited,
    quoted,
)

_EARLY = ("The secret code is 7391.", "What is the secret code?", "7391")
_LATE = ("My dog is called Biscuit.", "What is my dog called?", "Biscuit")


class LongPrompt(ServerCheck):
    """Facts early and late in a prompt of at least `tokens` tokens are found.

    The server must also count that many. If it refuses the prompt for its size, or the model misses the fact
    in a short prompt too, the check cannot tell.
    """

    cost = 2500

    tokens: Annotated[int, Field(ge=256, le=1 << 20)] = 2300

    def cases(self, target: Target) -> Iterable[Case]:
        return target.cases(context=max(4096, self.tokens * 5 // 4 + 256))

    def run(self, client: Client) -> Outcome:
        client.chat("Say hello.", 4)  # so that a refusal of the next request is about its size
        for where, (_, question, right) in (("start", _EARLY), ("end", _LATE)):
            asked = _prompt(self.tokens, question)
            sized = client.send(CHAT, client.body(asked, 24))
            if sized.status in (400, 413, 422):
                return sized.cannot_tell(f"the context is too small: {sized.error}")
            reply = client.accepted(sized)
            if reply.prompt_tokens is not None and reply.prompt_tokens < self.tokens:
                return reply.wrong(
                    f"it read {reply.prompt_tokens} tokens of a prompt of at least {self.tokens}"
                )
            if flaw := flaw_of(reply):
                return reply.wrong(f"after a long prompt, {flaw}")
            if right not in reply.text:
                if right not in (control := client.chat(_prompt(0, question), 24)).text:
                    return control.cannot_tell("the model misses the fact in a short prompt too")
                return reply.wrong(
                    f"`{right}` is at the {where} of a long prompt, and it answered {quoted(reply.text)}"
                )
        return RIGHT

    def weaker_than(self, old: "LongPrompt") -> bool:
        return self.tokens < old.tokens

    def counterexamples(self, good: Observation) -> Mapping[str, Observation]:
        return {"prompt-cut": edited(good, usage={"prompt_tokens": self.tokens - 1})}


def _prompt(tokens: int, question: str) -> str:
    """Only the question differs between the two, so a prompt cache makes the second one cheap."""
    return f"{_EARLY[0]} {FILLER * -(-tokens // FILLER_TOKENS)}{_LATE[0]}\n\n{question}"
