from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from crux_contracts.checks.round_trip import built_in_replies, malformed
from crux_contracts.checks.shared import copying, faults, is_framed
from crux_contracts.plugin import (
    CALL,
    PLAIN,
    RIGHT,
    THOUGHT,
    Api,
    ApiCase,
    ApiCheck,
    Client,
    EchoClient,
    Outcome,
    Reply,
    Said,
    SaidCall,
    agree,
    shows_thinking,
    tools_for,
)

# Characters of two, three and four bytes, which small vocabularies spell with several tokens each.
_TEXTS = ("東京 café", "🦊 fox")
_TRIES = 3
_TWO_CALLS = Said(calls=[*CALL.calls, SaidCall(name="ask", arguments={"day": 2})])
_FRAMED = {
    "text": (PLAIN, [], "parse/text"),
    "split-character": (Said(content="\u4e2d fox"), [], "parse/text"),
    "reasoning": (THOUGHT, ["reasoning"], "parse/reasoning"),
    "two-calls": (_TWO_CALLS, ["tools"], "parse/two-calls"),
    "text-and-call": (CALL.but(content=PLAIN.content), ["tools"], "parse/text-and-call"),
    "reasoning-text-and-call": (
        THOUGHT.but(calls=CALL.calls),
        ["tools", "reasoning"],
        "parse/reasoning-text-and-call",
    ),
}
_DIFFERS = "the streamed reply differs from the whole one"


class Stream(ApiCheck):
    """The streamed reply equals the whole one, multi-byte characters included, and is framed as the API says.

    In the chat API, for example, each event is a `chat.completion.chunk` with the same `id`. The choice has
    one finish reason, with no text after it, and the stream ends with `[DONE]`.

    The echo model must give the exact text, and its reasoning and calls must be framed as the API says too.
    """

    cost = 170
    is_gentle = True

    def cases_on(self, api: Api) -> Iterable[ApiCase]:
        lost = {"where": _is_streamed, "text": lambda reply: reply.text[2:]}
        yield ApiCase("same-text", _has_the_same_text, faults(first_piece_lost=lost), basis="convention")
        cut = {"where": _is_streamed, "body": _without_its_end}
        yield ApiCase("framing", _is_framed, faults(last_event_missing=cut))

    def echo_cases_on(self, api: Api) -> Iterable[ApiCase]:
        yield from built_in_replies("stream", api)
        cut = faults(last_event_missing={"where": _is_streamed, "body": _without_its_end})
        for name, (said, needs, simplest) in _FRAMED.items():
            yield ApiCase(f"framing-{name}", partial(_frames, said), cut, needs, builds_on=[simplest])
        yield ApiCase(
            "framing-stop",
            partial(_frames, PLAIN, stop=["zz", "there"]),
            cut,
            ["stop"],
            builds_on=["parse/text"],
        )


def _is_streamed(reply: Reply) -> bool:
    return reply.is_streamed


def _is_framed(client: Client) -> Outcome:
    replies = [client.chat(copying(text), stream=True) for text in _TEXTS]
    return is_framed(next((one for one in replies if one.flaws), replies[0]))


def _has_the_same_text(client: Client) -> Outcome:
    for text in _TEXTS:
        if not (outcome := _streams_alike(client, text)).correct:
            return outcome
    if "messages" not in client.api.features:  # Without its chat template, a model may copy nothing.
        return RIGHT
    if any(one >= "\u0800" for reply in client.replies for one in reply.generated):
        return RIGHT
    return client.replies[-1].cannot_tell("the model wrote no character of three or four bytes")


def _streams_alike(client: Client, text: str) -> Outcome:
    asked: list[tuple[Reply, Reply]] = []

    def pairs() -> Iterator[tuple[Reply, Reply]]:
        for _ in range(_TRIES):
            asked.append((client.chat(copying(text)), client.chat(copying(text), stream=True)))
            yield asked[-1]

    outcome = agree(pairs(), _DIFFERS)
    whole, streamed = asked[-1]
    if (
        not outcome.correct
        and whole.text == streamed.text
        and shows_thinking(whole)
        and shows_thinking(streamed)
    ):
        return _thinks_alike(client, text)
    if outcome.correct and streamed.finish != whole.finish:
        return streamed.wrong(
            f"the stream finished with `{streamed.finish}`, the whole reply with `{whole.finish}`"
        )
    return outcome


def _thinks_alike(client: Client, text: str) -> Outcome:
    """On a server that others share, rounding tips a near tie somewhere in any long thought."""
    whole, streamed = (client.chat_with_logprobs(copying(text), stream=stream) for stream in (None, True))
    if whole.first.logprobs and streamed.first.logprobs:
        return agree([(whole, streamed)], _DIFFERS)
    if whole.generated == streamed.generated:
        return RIGHT
    return streamed.cannot_tell("the thinking differs in a stream, and no logprobs show whether by rounding")


def _without_its_end(reply: Reply) -> str:
    return reply.exchange.body.rstrip().rpartition("\n")[0]


def _frames(said: Said, echo: EchoClient, **sends: Any) -> Outcome:
    line = echo.line(said, tools_for(said) if said.calls else None)
    for stream in (True, None):
        reply = echo.accepted(echo.say(line, stream=stream, **sends))
        if flawed := malformed(echo, line, reply, is_plain=said == PLAIN and not sends):
            return flawed
    return RIGHT
