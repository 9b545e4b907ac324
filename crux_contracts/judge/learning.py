"""How a client finds a server's quirks: it asks again for as long as a reply teaches it something."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol

from crux_contracts.apis.api import Api
from crux_contracts.apis.content import Json
from crux_contracts.judge.http_reply import Reply
from crux_contracts.judge.quirks import (
    ServerQuirks,
    ends_before_its_answer,
    has_thinking_tags,
    shows_thinking,
)
from crux_contracts.outcome import Settled

SHORT_QUESTION = "What is the largest planet in the solar system? Answer in one sentence."
"""A real question, since a model may skip its thinking on a greeting."""
_SHORT_ROOM, _UNTAGGED_ROOM, _FEWEST_THINKING_TOKENS = 64, 1024, 512
LIMITS = ("max_tokens", "max_completion_tokens")


class _Client(Protocol):
    api: Api
    replies: list[Reply]

    def request(self, messages: str, room: int = 32, **parameters: Any) -> Json: ...

    def ask(self, request: Json) -> Reply: ...

    def accepted(self, reply: Reply) -> Reply: ...


class Learner:
    """It starts from what is `known` of the API `name`, and adds to it."""

    def __init__(
        self, client: _Client, known: dict[str, ServerQuirks], name: str, thinking_tokens: int
    ) -> None:
        self.quirks = known.get(name, ServerQuirks())
        self.thinking_tokens = thinking_tokens
        self._client = client
        self._known = known
        self._name = name

    @property
    def switch(self) -> Json:
        return {} if self.quirks.switch is None else self._client.api.thinking_off[self.quirks.switch]

    def with_room(self, ask: Callable[[], list[Reply]], parameters: Mapping[str, Any]) -> list[Reply]:
        """Asks again for as long as a reply teaches something about the server."""
        replies, is_exact = ask(), any(name in parameters for name in LIMITS)
        while any(self._learns_its_limit(one, is_exact) for one in replies) or (
            not is_exact and _are_sound(replies) and any(map(self._learns_its_thinking, replies))
        ):
            replies = ask()
        if is_exact or not _are_sound(replies):
            return replies
        cut = self._cut(replies)
        if thinking := next(filter(self._thinks_in, cut), None):
            why = f"the model was still thinking after {thinking.budget} tokens"
            raise Settled(thinking.cannot_tell(f"{why}; raise `thinking_tokens`, or --thinking-tokens"))
        # Thinking that nothing shows would cut the reply off each time. Otherwise it was simply empty.
        if cut and not self.quirks.thinking_tokens and self._cut([self._client.ask(cut[0].asked)]):
            return self._with_room_for_unseen_thinking(ask)
        return replies

    def _cut(self, replies: Sequence[Reply]) -> list[Reply]:
        return [one for one in replies if ends_before_its_answer(one, self.quirks)]

    def _learns_its_limit(self, reply: Reply, is_exact: bool) -> bool:
        """OpenAI has deprecated `max_tokens`, and vLLM refuses a budget that does not fit its context."""
        if reply.status not in (400, 422):
            return False
        may_rename = self.quirks.limit == LIMITS[0] and LIMITS[1] in self._client.api.features
        if may_rename and LIMITS[1] in reply.error and LIMITS[0] in reply.asked and self._needs_newer_limit():
            return self._learn(limit=LIMITS[1])
        room = self.quirks.thinking_tokens
        if is_exact or room <= _FEWEST_THINKING_TOKENS or "token" not in reply.error.lower():
            return False
        # The prompt itself may be too long, which must not cost later requests their room.
        smaller = reply.asked | {self.quirks.limit: _FEWEST_THINKING_TOKENS}
        return self._client.ask(smaller).status == 200 and self._learn(thinking_tokens=room // 2)

    def _needs_newer_limit(self) -> bool:
        """An error may only be listing the names that the server knows."""
        plain = self._client.request("Hello.", max_tokens=None)
        return [self._client.ask(plain | {name: 1}).status == 200 for name in LIMITS] == [False, True]

    def _learns_its_thinking(self, reply: Reply) -> bool:
        quirks = self.quirks
        if ends_before_its_answer(reply, quirks):
            return self._thinks_in(reply) and not quirks.thinking_tokens and self._turn_thinking_off()
        if not reply.was_cut or quirks.thinks_untagged is not None or shows_thinking(reply):
            return False
        self._learn(thinks_untagged="messages" in self._client.api.features and self._thinks_untagged())
        return bool(self.quirks.thinks_untagged) and self._turn_thinking_off()

    def _thinks_in(self, reply: Reply) -> bool:
        return shows_thinking(reply) or bool(self.quirks.thinks_untagged)

    def _thinks_untagged(self) -> bool:
        """Only the end of the block shows it, so a reply that is cut off is asked for at greater length."""
        count = len(self._client.replies)
        reply = self._client.accepted(self._client.ask(self._client.request(SHORT_QUESTION, _SHORT_ROOM)))
        if reply.was_cut and not shows_thinking(reply):
            reply = self._client.ask(self._client.request(SHORT_QUESTION, _UNTAGGED_ROOM))
            reply = reply if 400 <= (reply.status or 0) < 500 else self._client.accepted(reply)
        if has_thinking_tags(reply) and shows_thinking(reply):
            return True
        del self._client.replies[count:]  # A check may count on the numbers of its own replies.
        return False

    def _turn_thinking_off(self) -> bool:
        """A switch works if a short answer then ends by itself. Some only turn the server's parser off."""
        first = 0 if self.quirks.switch is None else self.quirks.switch + 1
        for place in range(first, len(self._client.api.thinking_off)):
            self.quirks = self.quirks._replace(switch=place)
            reply = self._client.ask(self._client.request(SHORT_QUESTION, _SHORT_ROOM))
            if reply.choices and not reply.was_cut and not shows_thinking(reply):
                return self._learn(thinks_untagged=bool(self.quirks.thinks_untagged))
        return self._learn(switch=None, thinking_tokens=self.thinking_tokens)

    def _with_room_for_unseen_thinking(self, ask: Callable[[], list[Reply]]) -> list[Reply]:
        """The room is kept only if an answer then comes. Otherwise the reply is simply empty."""
        before, self.quirks = self.quirks, self.quirks._replace(thinking_tokens=self.thinking_tokens)
        replies = self.with_room(ask, {})
        is_a_call = any(one.first.tool_calls for one in replies)  # Some servers drop a call that is cut off.
        self.quirks = before if self._cut(replies) or is_a_call else self.quirks
        self._learn()
        return replies

    def _learn(self, **facts: Any) -> bool:
        self.quirks = self._known[self._name] = self.quirks._replace(**facts)
        return True


def _are_sound(replies: Sequence[Reply]) -> bool:
    """A request that failed is never asked again for the sake of one beside it."""
    return all(one.choices and one.exchange.broke in (None, "left") for one in replies)
