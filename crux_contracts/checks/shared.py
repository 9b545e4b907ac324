"""What several checks ask, and how they read it."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import partial
from itertools import product
from typing import Any

from crux_contracts.plugin import (
    RIGHT,
    SHORT_QUESTION,
    ApiCase,
    Basis,
    Case,
    Client,
    Counterexamples,
    Observation,
    Outcome,
    Reply,
    Target,
    as_count,
    as_ids,
    degeneracy,
    dig,
    edited,
    loaded,
    quoted,
)

PET_NAMES = ["Biscuit", "Pepper", "Waffle", "Mango"]
DOG_NAMES = (*PET_NAMES, "Ginger", "Peanut", "Shadow", "Daisy", "Rocky", "Charlie", "Molly", "Oscar")
DOG_QUESTION = "What is my dog called?"
REPETITIVE_TASK = "Describe the sea, the waves of the sea and the colour of the sea."
"""Its reply uses words again, so a penalty changes it."""
TOPICS = ("the sea", "a city at night", "an old house")

# Each word is common enough to be one token in any ordinary vocabulary, and no tokenizer joins words.
FILLER = "The road is long. The water is cold. The house is old. We walk all day. Then we go home. "
FILLER_TOKENS = 25
PADDING = "The day was long and the road was wet, so we all went home early."
PADDING_WORDS = len(PADDING.split())

TOKENIZE = "/tokenize"
ONE_REPLY = {"text": "I do not know.", "usage": {"prompt_tokens": 20}}
"""What a server that drops part of a conversation gives, for `faults`."""

_SPECIAL = re.compile(
    r"<[|\uff5c][\w\u2581 ]{1,40}[|\uff5c]?>|<\w+\|>|</?s>|<(start|end)_of_turn>|<(bos|eos|unk|pad)>"
    r"|\[/?INST\]|<0x[0-9A-F]{2}>|[\u0120\u010a\u2581]|\Aassistant\n"
)

Turns = list[dict[str, str]]


def whole_and_streamed(
    run: Callable[..., Outcome],
    counterexamples: Counterexamples,
    needs: Collection[str] = (),
    group: str = "",
    basis: Basis = "reference",
) -> list[ApiCase]:
    """`run` takes a client and `stream`. The stream is first, since a client can leave one that runs on."""
    return [
        ApiCase(f"{group}/{name}".lstrip("/"), partial(run, stream=stream), counterexamples, needs, basis)
        for name, stream in (("streamed", True), ("whole", None))
    ]


def faults(**edits: Mapping[str, Any]) -> Counterexamples:
    """Counterexamples, each given by the arguments of `edited`."""
    return lambda good: {name.replace("_", "-"): edited(good, **edit) for name, edit in edits.items()}


def is_framed(reply: Reply) -> Outcome:
    what = "stream" if reply.is_streamed else "response"
    return (
        reply.wrong(*(f"the {what} is malformed: {flaw}" for flaw in reply.flaws)) if reply.flaws else RIGHT
    )


def has_no_new_flaw(client: Client, reply: Reply) -> Outcome:
    """In its framing. `answer` and `stream` report the flaws that a plain reply has too."""
    usual = client.try_chat(SHORT_QUESTION, 64, stream=reply.asked.get("stream")).flaws if reply.flaws else ()
    own = [flaw for flaw in reply.flaws if flaw not in usual]
    return reply.wrong(*own) if own else RIGHT


def turns(*contents: str) -> Turns:
    """The user and the assistant in turn, with no system message, which some templates refuse."""
    return [{"role": "assistant" if at % 2 else "user", "content": text} for at, text in enumerate(contents)]


def counting(to: int = 30) -> Turns:
    """After an example, even a tiny model goes on as asked. So the reply is long, and has no near ties."""
    return turns("Count from 1 to 12.", ", ".join(map(str, range(1, 13))), f"Count from 1 to {to}.")


def copying(text: str, *, with_examples: bool = True) -> Turns:
    examples = ("Repeat: red fox", "red fox", "Repeat: el niño pequeño", "el niño pequeño")
    return (
        turns(*examples, f"Repeat: {text}") if with_examples else turns(f"Repeat these words exactly: {text}")
    )


def flaw_of(reply: Reply) -> str | None:
    """What no reply may have, whatever it says."""
    return flaw_of_response(reply) or flaw_in_text(reply.text, "length" if reply.was_cut else reply.finish)


def flaw_of_response(reply: Reply) -> str | None:
    if reply.exchange.invalid_utf8:
        return f"the reply holds broken UTF-8: {quoted(reply.text)}"
    if reply.first.tool_calls and "tools" not in reply.sent:
        return "the reply calls a tool, and none was offered"
    return None


def flaw_in_text(text: str, finish: str | None) -> str | None:
    flaw = degeneracy(text.removesuffix("\ufffd"))
    return leak_in_text(text, finish) or (flaw and f"the reply is {flaw}")


def leak_in_text(text: str, finish: str | None = None) -> str | None:
    """Broken UTF-8 or a special token."""
    text = text.removesuffix("\ufffd") if finish == "length" else text  # A limit may fall inside a character.
    if "\ufffd" in text:
        return f"the reply holds broken UTF-8: {quoted(text)}"
    if special := _SPECIAL.search(text):
        return f"the reply holds the special token {quoted(special[0])}: {quoted(text[-60:])}"
    return None


def dog_question(name: str) -> str:
    return f"My dog is called {name}. {DOG_QUESTION} Answer in one sentence."


def named_in(reply: Reply, names: Iterable[str]) -> set[str]:
    return {name for name in names if name.lower() in reply.text.lower()}


class Survival:
    """Asks one question now, and again after the server has been put through something.

    Asking first also shows that a later 4xx is about what was sent, and loads a model that loads on demand.
    """

    def __init__(self, client: Client) -> None:
        self._client = client
        self._before = client.chat(dog_question(PET_NAMES[0]), 24)

    def after(self, what: str) -> Outcome:
        reply = self._client.chat(dog_question(PET_NAMES[0]), 24, after=what)
        was_right, is_right = self._before.says(PET_NAMES[0]), reply.says(PET_NAMES[0])
        if was_right and not is_right:
            return reply.wrong(f"after {what}, it answered {quoted(reply.text)}, and not `{PET_NAMES[0]}`")
        if is_right or reply.generated == self._before.generated:
            return RIGHT
        return reply.cannot_tell(f"after {what} it gave another reply, and neither is right")


def reaches_the_model(what: str, with_fact: Callable[[str], Turns], client: Client) -> Outcome:
    """Tells the dog's name in one place of a conversation, and then another name at greater length."""
    facts = (f"The dog is called {PET_NAMES[0]}.", f"{PADDING} The dog is called {PET_NAMES[1]}.")
    short, long = (client.chat(with_fact(fact), 24) for fact in facts)
    is_used = [reply.says(name) for reply, name in zip((short, long), PET_NAMES, strict=False)]
    if short.prompt_tokens is not None and long.prompt_tokens is not None:
        added = long.prompt_tokens - short.prompt_tokens
        if added < PADDING_WORDS - 3:  # The names may differ in length too.
            return long.wrong(
                f"{what} does not reach the model: {PADDING_WORDS} more words in it added {added} tokens"
            )
    if short.generated == long.generated:
        is_counted = long.prompt_tokens is not None
        if is_counted and not client.chat(f"{facts[0]} {DOG_QUESTION}", 24).says(PET_NAMES[0]):
            return long.cannot_tell("the model makes no use of a fact, even one that is beside the question")
        return long.wrong(
            f"{what} does not reach the model: whatever it says, the reply is {quoted(long.text)}"
        )
    if long.prompt_tokens is None and not any(is_used):
        return long.cannot_tell(
            f"the model makes no use of {what}, and no token count shows that it was read"
        )
    return RIGHT


def tokenize_body(text: str, *, with_special: bool = False) -> dict[str, object]:
    """apr reads `text`, llama-server `content` and `add_special`, and vLLM the other two."""
    return dict.fromkeys(("text", "content", "prompt"), text) | dict.fromkeys(
        ("add_special", "add_special_tokens"), with_special
    )


def token_ids(response: object) -> list[int] | None:
    return as_ids(dig(response, "token_ids") or dig(response, "tokens") or None)


def count_tokens(client: Client, text: str, *, with_special: bool = False) -> int | None:
    """By the server's own tokenizer, if it offers one."""
    ids = token_ids(loaded(client.peek(TOKENIZE, tokenize_body(text, with_special=with_special))))
    return len(ids) if ids else None


def stated_context(client: Client) -> int | None:
    """The size that llama-server, vLLM or ollama states for the model asked, or else the user's."""
    model = next((one.sent["model"] for one in client.replies if "model" in one.sent), None)
    if size := as_count(dig(loaded(client.peek("/props")), "default_generation_settings", "n_ctx")):
        return size
    for path, key, name, field in (
        ("/v1/models", "data", "id", "max_model_len"),
        ("/api/ps", "models", "name", "context_length"),
    ):
        listed = dig(loaded(client.peek(path)), key)
        for entry in listed if isinstance(listed, list) else ():
            if dig(entry, name) in (model, f"{model}:latest") and (size := as_count(dig(entry, field))):
                return size
    return client.context


def chat_template(client: Client) -> str | None:
    """As llama-server shows it."""
    template = dig(loaded(client.peek("/props")), "chat_template")
    return template if template and isinstance(template, str) else None


def prompt_cases(target: Target, action: str, **fields: object) -> Iterator[Case]:
    """One for each thinking mode and each prompt of one turn."""
    for thinking, prompt in product(target.thinking, target.prompts):
        if len(prompt.asked) == 1 and not prompt.refused:
            request = target.request(thinking, action=action, messages=prompt.messages, **fields)
            yield Case(request, f"think-{thinking}/{prompt.id}", prompt)


def stopped_by(outcome: Outcome, client: Client) -> Observation:
    """For a check that stores figures and no exchanges: one that succeeded, and the one that ended it."""
    last = client.replies[-1 if outcome.exchange is None else outcome.exchange]
    answered = [one for one in client.replies if one.choices and one is not last]
    shown = [one.exchange for one in (*answered[-1:], last)]
    failure = {"fault" if outcome.measured else "refused": outcome.why}
    return Observation(status=0, exchanges=shown).but(**failure)
