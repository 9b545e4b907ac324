from collections.abc import Iterator, Mapping

from crux_contracts.judge.client import CHAT
from crux_contracts.plugin import Client, Observation, Outcome, Reply, ServerCheck, agree, all_of, edited

_TOPICS = ("the sea", "a city at night", "an old house")
_IN_BETWEEN = [
    {"role": "system", "content": "Answer in capital letters only."},
    {"role": "user", "content": "Which is heavier, a lorry or a feather?"},
]


class Repeat(ServerCheck):
    """At temperature 0, a request gives the same reply twice in a row, and again after another request.

    It catches sampling that ignores the temperature, and state that leaks from one request to the next. A
    difference passes if logprobs show a near tie, or if another prompt repeats.
    """

    cost = 180
    flags = ("temperature",)

    def run(self, client: Client) -> Outcome:
        latest: dict[str, Reply] = {}

        def ask(topic: str) -> Reply:
            latest[topic] = client.chat_with_logprobs(f"Write a sentence about {topic}.", 20)
            return latest[topic]

        def after_another() -> Iterator[tuple[Reply, Reply]]:
            # All are asked first, since what the other request leaves behind may stay for good.
            for topic, before in [(topic, latest.get(topic) or ask(topic)) for topic in _TOPICS]:
                # A refusal of it does not matter, and none of it may stay behind.
                client.send(CHAT, client.body(_IN_BETWEEN, 4, stop=[" of", ","], frequency_penalty=1.5))
                yield before, ask(topic)

        twice = ((ask(topic), ask(topic)) for topic in _TOPICS)
        return all_of(
            lambda: agree(twice, "the same request gave another reply"),
            lambda: agree(after_another(), "after another request, the same request gave another reply"),
        )

    def counterexamples(self, good: Observation) -> Mapping[str, Observation]:
        return {"reply-changed": edited(good, lambda reply: reply.number == 1, text="Something else.")}
