from collections.abc import Mapping
from typing import Any

from crux_contracts.checks.shared import PADDING, PADDING_WORDS, counting
from crux_contracts.plugin import RIGHT, Client, Observation, Outcome, Reply, ServerCheck, all_of, edited

_LIMIT = 8


class Usage(ServerCheck):
    """Token counts are there and add up, in a whole reply and in a stream that asks for them.

    The same prompt has the same count each time, a longer one has more, and a reply that is cut at its limit
    has as many tokens as the limit.
    """

    cost = 60

    def run(self, client: Client) -> Outcome:
        first = client.chat(counting(), max_tokens=_LIMIT)
        if flaw := _flaw(first):
            return first.wrong(flaw)

        def again(**parameters: Any) -> Outcome:
            reply = client.chat(counting(), max_tokens=_LIMIT, **parameters)
            if flaw := _flaw(reply):
                return reply.wrong(flaw)
            if reply.prompt_tokens != first.prompt_tokens:
                return reply.wrong(
                    f"the same prompt counted {first.prompt_tokens} tokens, then {reply.prompt_tokens}"
                )
            return RIGHT

        def longer() -> Outcome:
            *before, last = counting()
            reply = client.chat([*before, last | {"content": f"{last['content']} {PADDING}"}], max_tokens=1)
            added = (reply.prompt_tokens or 0) - (first.prompt_tokens or 0)
            if PADDING_WORDS <= added <= len(PADDING):
                return RIGHT
            return reply.wrong(f"{PADDING_WORDS} more words changed `prompt_tokens` by {added}")

        return all_of(again, longer, lambda: again(stream=True, stream_options={"include_usage": True}))

    def counterexamples(self, good: Observation) -> Mapping[str, Observation]:
        return {
            "stream-usage-missing": edited(good, lambda reply: reply.sent.get("stream"), usage=None),
            "total-wrong": edited(good, usage=lambda reply: (reply.usage or {}) | {"total_tokens": 1}),
        }


def _flaw(reply: Reply) -> str | None:
    prompt, completion = reply.prompt_tokens, reply.completion_tokens
    if reply.usage is None:
        asked = ", though `stream_options` asked for it" if reply.sent.get("stream") else ""
        return f"the {'stream' if asked else 'reply'} has no `usage`{asked}"
    if not (prompt and completion):
        return f"`usage` counts {prompt} prompt tokens and {completion} completion tokens"
    if (total := reply.usage.get("total_tokens")) != prompt + completion:
        return f"`total_tokens` is {total}, and not {prompt} + {completion}"
    if reply.finish == "length" and completion != _LIMIT:
        return f"the reply was cut at {_LIMIT} tokens, and `completion_tokens` is {completion}"
    # A reply may be all thinking that the server does not show.
    if reply.generated and completion > len(reply.generated.encode()) + _LIMIT // 2:
        return f"`completion_tokens` is {completion}, for a reply of {len(reply.generated)} characters"
    return None
