from collections.abc import Iterable, Iterator

from crux_contracts.checks.shared import copying, faults, is_framed
from crux_contracts.plugin import RIGHT, Api, ApiCase, ApiCheck, Client, Outcome, Reply, agree, shows_thinking

# Characters of two, three and four bytes, which small vocabularies spell with several tokens each.
_TEXTS = ("東京 café", "🦊 fox")
_TRIES = 3
_DIFFERS = "the streamed reply differs from the whole one"


class Stream(ApiCheck):
    """The streamed reply equals the whole one, multi-byte characters included, and is framed as the API says.

    In the chat API, for example, each event is a `chat.completion.chunk` with the same `id`. The choice has
    one finish reason, with no text after it, and the stream ends with `[DONE]`.
    """

    cost = 170

    def cases_on(self, api: Api) -> Iterable[ApiCase]:
        lost = {"where": _is_streamed, "text": lambda reply: reply.text[2:]}
        yield ApiCase("same-text", _has_the_same_text, faults(first_piece_lost=lost), basis="convention")
        cut = {"where": _is_streamed, "body": lambda reply: reply.exchange.body.rstrip().rpartition("\n")[0]}
        yield ApiCase("framing", _is_framed, faults(last_event_missing=cut))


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
