from collections.abc import Collection, Iterable
from functools import partial
from typing import Any

from crux_contracts.checks.echo_cases import CasesCheck
from crux_contracts.checks.sampling_cases import mistake_in_rolls, roll_case
from crux_contracts.checks.sampling_echo import SETTINGS, die_cases, extensions_among
from crux_contracts.checks.shared import REPETITIVE_TASK, TOPICS, faults
from crux_contracts.plugin import (
    RIGHT,
    Api,
    ApiCase,
    ApiCheck,
    Client,
    Outcome,
    Reply,
    RollCase,
    agree,
    dig,
    quoted,
)

_PROMPT = "Monday, Tuesday, Wednesday,"

_CHANGING: dict[str, tuple[int, list[Any]]] = {
    "presence_penalty": (32, [2, -2]),
    "frequency_penalty": (32, [2, -2]),
    "logit_bias": (4, [{"1000": 100}]),
}
"""By parameter, the length of a reply, and values of which one must change it."""
_NARROWING = {"top_p": 0.0001, "top_k": 1}


class Sampling(CasesCheck[RollCase]):
    """Each sampling parameter has its effect.

    A penalty or a `logit_bias` changes the reply at temperature 0. At temperature 1, a tiny `top_p` or a
    `top_k` of 1 gives that reply again. With `echo`, the text starts with the prompt.

    The echo model [rolls a die](echo.md#the-die), whose odds under each parameter are known. `files` add
    [cases of your own](echo.md#add-cases).
    """

    cost = 190
    is_gentle = True
    needs = ApiCheck.needs
    needs_no_real_model = True
    section = "rolls"

    @property
    def taken_names(self) -> Collection[str]:
        return SETTINGS

    def cases_on(self, api: Api) -> Iterable[ApiCase]:
        ignored = faults(parameter_ignored={"text": "The same reply.", "reasoning": ""})
        for name in _CHANGING:
            yield ApiCase(name, partial(_changes_the_reply, name), ignored, [name])
        sampled = faults(still_samples={"text": lambda reply: f"Reply {reply.number}."})
        for name in _NARROWING:
            yield ApiCase(name, partial(_gives_the_likeliest, name), sampled, [name])
        yield ApiCase("echo", _echoes, faults(prompt_not_echoed={"text": " Thursday"}), ["echo"])

    def echo_cases_on(self, api: Api) -> Iterable[ApiCase]:
        yield from die_cases(api)
        for case in super().echo_cases_on(api):
            if extensions_among(dig(case.data, "sends") or (), api) is not None:
                yield case

    def cases_of(self, case: RollCase, *, is_built_in: bool) -> Iterable[ApiCase]:
        return [roll_case(case)]

    def mistake_in(self, case: RollCase) -> str | None:
        return mistake_in_rolls(case) or super().mistake_in(case)


def _changes_the_reply(name: str, client: Client) -> Outcome:
    length, values = _CHANGING[name]
    ask = partial(client.chat, REPETITIVE_TASK, max_tokens=length)
    plain = ask()
    if not plain.generated:
        return plain.cannot_tell("the server does not show what the model wrote")
    for value in values:
        reply = ask(**{name: value})
        if reply.generated != plain.generated:
            # Rounding alone can change a reply, as when the prompt comes from the cache.
            plain = ask()
            if reply.generated != plain.generated:
                return RIGHT if _repeats(plain, client) else plain.cannot_tell("the reply changes by itself")
    tried = " or ".join(map(str, values))
    return reply.wrong(f"`{name}` is ignored: with {tried}, the reply is still {quoted(reply.generated)}")


def _repeats(reply: Reply, client: Client) -> bool:
    alike = (one for one in client.replies if one is not reply and one.asked == reply.asked)
    return any(one.generated == reply.generated for one in alike) or (
        client.accepted(client.ask(reply.asked)).generated == reply.generated
    )


def _gives_the_likeliest(name: str, client: Client) -> Outcome:
    def pair(topic: str) -> tuple[Reply, Reply]:
        ask = partial(client.chat, f"Invent a strange story about {topic}.", max_tokens=24)
        narrow: dict[str, Any] = {name: _NARROWING[name]}
        return ask(), ask(temperature=1.0, **narrow)

    what = f"with `{name}` at {_NARROWING[name]}, the reply is not that of temperature 0"
    outcome = agree(map(pair, TOPICS), what)
    last = client.replies[-1]
    return outcome if last.generated else last.cannot_tell("the server does not show what the model wrote")


def _echoes(client: Client) -> Outcome:
    reply = client.complete(_PROMPT, 2, echo=True)
    if _PROMPT in reply.generated:
        return RIGHT
    return reply.wrong(f"`echo` is ignored: the text is {quoted(reply.generated)}, without the prompt")
