from collections.abc import Iterable

from crux_contracts.checks.shared import (
    PADDING,
    PADDING_WORDS,
    counting,
    faults,
    whole_and_streamed,
)
from crux_contracts.plugin import (
    RIGHT,
    Api,
    ApiCase,
    ApiCheck,
    Client,
    Outcome,
    Reply,
)

_LIMIT = 8


class Usage(ApiCheck):
    """Token counts are there and add up, in a whole reply and in a stream that asks for them.

    The same prompt has the same count each time, a longer one has more, and a reply that is cut at its limit
    has as many tokens as the limit.
    """

    cost = 60

    def cases_on(self, api: Api) -> Iterable[ApiCase]:
        wrong = faults(
            usage_missing={"usage": None},
            total_wrong={"usage": lambda reply: reply.usage and reply.usage._replace(total_tokens=1)},
        )
        yield from whole_and_streamed(_counts_alike, wrong)
        yield ApiCase("longer", _counts_more, faults(count_fixed={"usage": {"prompt_tokens": 20}}))


def _counts_alike(client: Client, stream: bool | None) -> Outcome:
    first = client.chat(counting(), max_tokens=_LIMIT)
    options = {"include_usage": True} if stream else None
    reply = client.chat(counting(), max_tokens=_LIMIT, stream=stream, stream_options=options)
    for one in [reply] if stream else [first, reply]:
        if flaw := _flaw(one, max(_LIMIT, client.api.fewest_tokens)):
            return one.wrong(flaw)
    if first.prompt_tokens not in (None, reply.prompt_tokens):
        return reply.wrong(
            f"the same prompt counted {first.prompt_tokens} tokens, then {reply.prompt_tokens}"
        )
    return RIGHT


def _counts_more(client: Client) -> Outcome:
    *before, last = counting()
    first = client.chat(counting(), max_tokens=_LIMIT)
    reply = client.chat([*before, last | {"content": f"{last['content']} {PADDING}"}], max_tokens=1)
    if first.prompt_tokens is None:
        return first.wrong("the reply has no `usage`")
    added = (reply.prompt_tokens or 0) - first.prompt_tokens
    if PADDING_WORDS <= added <= len(PADDING):
        return RIGHT
    return reply.wrong(f"{PADDING_WORDS} more words changed `prompt_tokens` by {added}")


def _flaw(reply: Reply, limit: int) -> str | None:
    prompt, completion = reply.prompt_tokens, reply.completion_tokens
    if reply.usage is None:
        asked = ", though `stream_options` asked for it" if "stream_options" in reply.sent else ""
        return f"the {'stream' if reply.is_streamed else 'reply'} has no `usage`{asked}"
    if not (prompt and completion):
        return f"`usage` counts {prompt} prompt tokens and {completion} completion tokens"
    if (total := reply.usage.total_tokens) != prompt + completion:
        return f"`total_tokens` is {total}, and not {prompt} + {completion}"
    if reply.finish == "length" and completion != limit:
        return f"the reply was cut at {limit} tokens, and `completion_tokens` is {completion}"
    # A reply may be all thinking that the server does not show.
    if reply.generated and completion > len(reply.generated.encode()) + limit // 2:
        return f"`completion_tokens` is {completion}, for a reply of {len(reply.generated)} characters"
    return None
