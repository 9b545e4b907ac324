from collections.abc import Iterator, Mapping

from crux_contracts.checks.shared import copying
from crux_contracts.documents.json_values import dig
from crux_contracts.plugin import (
    RIGHT,
    Client,
    Observation,
    Outcome,
    Reply,
    ServerCheck,
    agree,
    all_of,
    edited,
)

# Characters of two, three and four bytes, which small vocabularies spell with several tokens each.
_TEXTS = ("東京 café", "🦊 fox")
_TRIES = 3


class Stream(ServerCheck):
    """The streamed reply equals the whole one, multi-byte characters included, and is framed as the API says.

    Each event is a `chat.completion.chunk` with the same `id`. The choice has one finish reason, with no text
    after it, and the stream ends with `[DONE]`.
    """

    cost = 170

    def run(self, client: Client) -> Outcome:
        def pairs(text: str) -> Iterator[tuple[Reply, Reply]]:
            for _ in range(_TRIES):
                yield client.chat(copying(text)), client.chat(copying(text), stream=True)

        def same(text: str) -> Outcome:
            outcome = agree(pairs(text), "the streamed reply differs from the whole one")
            whole, streamed = client.replies[-2:]
            if flaw := _framing_flaw(streamed):
                return streamed.wrong(flaw)
            if outcome.correct and streamed.finish != whole.finish:
                return streamed.wrong(
                    f"the stream finished with `{streamed.finish}`, the whole reply with `{whole.finish}`"
                )
            return outcome

        def saw_multi_byte() -> Outcome:
            if any(one >= "\u0800" for reply in client.replies for one in reply.generated):
                return RIGHT
            return client.replies[-1].cannot_tell("the model wrote no character of three or four bytes")

        return all_of(lambda: same(_TEXTS[0]), lambda: same(_TEXTS[1]), saw_multi_byte)

    def counterexamples(self, good: Observation) -> Mapping[str, Observation]:
        def is_streamed(reply: Reply) -> bool:
            return bool(reply.sent.get("stream"))

        return {
            "done-missing": edited(
                good, is_streamed, body=lambda reply: reply.exchange.body.replace("[DONE]", "")
            ),
            "first-piece-lost": edited(good, is_streamed, text=lambda reply: reply.text[2:]),
        }


def _framing_flaw(reply: Reply) -> str | None:
    events = reply.events
    pieces = [choice for event in events for choice in event.get("choices") or []]
    finishes = [at for at, piece in enumerate(pieces) if piece.get("finish_reason")]
    rules = {
        "its Content-Type is not `text/event-stream`": "text/event-stream"
        in (reply.exchange.content_type or ""),
        "it is not valid UTF-8": not reply.exchange.invalid_utf8,
        "it does not end with `data: [DONE]`": reply.ended,
        "an event's `object` is not `chat.completion.chunk`": all(
            event.get("object") == "chat.completion.chunk" for event in events
        ),
        "its events do not share one `id`": all(
            isinstance(event.get("id"), str) and event["id"] == events[0]["id"] for event in events
        ),
        "an event lacks `choices`, `created` or `model`": all(
            event.keys() >= {"choices", "created", "model"} for event in events
        ),
        "a choice lacks its `index` or its `delta`": all(
            piece.get("index") == 0 and isinstance(piece.get("delta"), dict) for piece in pieces
        ),
        f"it has {len(finishes)} finish reasons, and not one": len(finishes) == 1,
        "text follows the finish reason": not any(
            dig(piece, "delta", "content") for piece in pieces[min(finishes, default=len(pieces)) + 1 :]
        ),
    }
    return next((f"the stream is malformed: {flaw}" for flaw, holds in rules.items() if not holds), None)
