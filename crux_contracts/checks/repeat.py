from collections.abc import Iterable, Iterator

from crux_contracts.checks.message_difference import difference_from
from crux_contracts.checks.round_trip import CHANGED, wrong_after
from crux_contracts.checks.shared import TOPICS, faults
from crux_contracts.plugin import (
    RIGHT,
    Api,
    ApiCase,
    ApiCheck,
    Client,
    EchoClient,
    Outcome,
    Reply,
    Said,
    agree,
)

_IN_BETWEEN = [
    {"role": "system", "content": "Answer in capital letters only."},
    {"role": "user", "content": "Which is heavier, a lorry or a feather?"},
]
_ALIKE = ("A cat sat.", "A cat sat.", "B cat sat.", "B cat sat!", "A cat sat.")
LEFT_BEHIND = {"stop": [" of", ","], "frequency_penalty": 1.5}


class Repeat(ApiCheck):
    """At temperature 0, a request gives the same reply twice in a row, and again after another request.

    It catches sampling that ignores the temperature, and state that leaks from one request to the next. A
    difference passes if logprobs show a near tie, or if another prompt repeats.

    The echo model gets prompts that differ in one token, and must not answer one from the cache of another.
    """

    cost = 180
    is_gentle = True
    flags = ("temperature",)

    def cases_on(self, api: Api) -> Iterable[ApiCase]:
        changed = faults(reply_changed={"text": lambda reply: f"Reply {reply.number}.", "logprobs": None})
        yield ApiCase("twice", _twice, changed, basis="convention")
        yield ApiCase("after-another", _after_another, changed, basis="convention")

    def echo_cases_on(self, api: Api) -> Iterable[ApiCase]:
        return [
            ApiCase(
                "",
                _follows_each_change,
                CHANGED,
                basis="convention",
                every_api=False,
                builds_on=["parse/text"],
            )
        ]


def _ask(client: Client, topic: str) -> Reply:
    return client.chat_with_logprobs(f"Write a sentence about {topic}.", 20)


def _twice(client: Client) -> Outcome:
    pairs = ((_ask(client, topic), _ask(client, topic)) for topic in TOPICS)
    return agree(pairs, "the same request gave another reply")


def _after_another(client: Client) -> Outcome:
    def pairs() -> Iterator[tuple[Reply, Reply]]:
        parameters = {name: value for name, value in LEFT_BEHIND.items() if name in client.api.features}
        # All are asked first, since what the other request leaves behind may stay for good.
        for topic, before in [(topic, _ask(client, topic)) for topic in TOPICS]:
            # A refusal of it does not matter, and none of it may stay behind.
            client.ask(client.request(_IN_BETWEEN, 4, **parameters))
            yield before, _ask(client, topic)

    return agree(pairs(), "after another request, the same request gave another reply")


def _follows_each_change(echo: EchoClient) -> Outcome:
    for text in _ALIKE:
        line = echo.line(Said(content=text))
        reply = echo.say(line, echo.script(line.text, "bytes"))
        if difference := difference_from(line.said, reply):
            return wrong_after(
                line, reply, f"after a prompt that is nearly the same, {difference}", expects=line.said
            )
    return RIGHT
