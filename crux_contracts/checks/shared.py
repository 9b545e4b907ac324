"""What several checks ask, and how they read it."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from threading import Barrier

from crux_contracts.judge.answers import spoken
from crux_contracts.model.request import conversation
from crux_contracts.plugin import RIGHT, Case, Message, Observation, Outcome, Target, unmeasured, wrong

REPLY_TOKENS = 256
PET_NAMES = ["Biscuit", "Pepper", "Waffle", "Mango"]
PET_QUESTIONS = [
    conversation(f"My dog is called {name}. What is my dog called? Answer in one sentence.")
    for name in PET_NAMES
]
"""Each has its own answer, so a reply that reaches the wrong client shows."""


def prompt_cases(target: Target, action: str, **fields: object) -> Iterator[Case]:
    """One for each thinking mode and each prompt of one turn."""
    for thinking, prompt in product(target.thinking, target.prompts):
        if len(prompt.asked) == 1:
            request = target.request(thinking, action=action, messages=prompt.messages, **fields)
            yield Case(request, f"think-{thinking}/{prompt.id}", prompt)


def at_once(ask: Callable[[list[Message]], Observation], asked: Sequence[list[Message]]) -> list[Observation]:
    all_ready = Barrier(len(asked))

    def ask_with_the_rest(messages: list[Message]) -> Observation:
        all_ready.wait()
        return ask(messages)

    with ThreadPoolExecutor(len(asked)) as clients:
        return list(clients.map(ask_with_the_rest, asked))


def own_replies(seen: Observation, count: int) -> Outcome:
    """Reply `i` must hold the name of pet `i`, and none of the others."""
    if seen.turns is None or len(seen.turns) != count:
        return unmeasured(f"it has {len(seen.turns or [])} replies to {count} requests")
    for number, (reply, own) in enumerate(zip(seen.turns, PET_NAMES, strict=False), 1):
        said, _, flaw = spoken(reply)
        held = [name for name in PET_NAMES if name.lower() in (said or "").lower()]
        if foreign := [name for name in held if name != own]:
            return wrong(f"reply {number} holds `{foreign[0]}`, which belongs to another request")
        if flaw or not held:
            return wrong(f"reply {number} " + (f"is degenerate: {flaw}" if flaw else f"lacks `{own}`"))
    return RIGHT


def with_anothers_reply(good: Observation) -> dict[str, Observation]:
    return {"reply-of-another": good.but(turns=[PET_NAMES[1], *(good.turns or [])[1:]])}
