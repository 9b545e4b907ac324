import copy
import json
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import pairwise, permutations, takewhile
from typing import Any

from crux_contracts.checks.echo_cases import CasesCheck
from crux_contracts.checks.message_difference import failure_of
from crux_contracts.checks.shared import chat_template, faults
from crux_contracts.plugin import (
    FEATURES,
    REASONING,
    RIGHT,
    SHORTEST,
    ApiCase,
    EchoClient,
    Json,
    Outcome,
    Part,
    PromptCase,
    Reply,
    Settled,
    dig,
    first_difference,
    message_content,
    parts_of,
    quoted,
    spellings,
    unmeasured,
)

_LOST = faults(start_of_the_prompt_lost={"text": lambda reply: reply.generated[-9:], "reasoning": ""})
_OPENING = 12
_FILLER = re.compile(r"000,(?:\d{3},)*\d{0,3}")
_NOT_ASCII = r"[^\x00-\x7f]+"
_VARIABLES = "chat_template_kwargs"
_SIMPLEST = {"messages": [{"role": "user", "content": "Alfa asks."}]}


class Render(CasesCheck[PromptCase]):
    """Each part of a request reaches the model once and in order, as its template says.

    The [echo model](echo.md) reads its prompt back. The parts are each role's messages, tools, earlier calls
    with their results, earlier reasoning, and the template's arguments. The start token comes once. Any other
    difference from the prompt that transformers would write is a note, since servers add dates and join parts
    in their own ways. `files` add [cases of your own](echo.md#add-cases).
    """

    cost = 11
    tests_the_format = True
    built_in, section = "render", "prompts"

    def cases_of(self, case: PromptCase, *, is_built_in: bool) -> Iterable[ApiCase]:
        needs = case.sends.keys() & FEATURES
        builds_on = [f"render/{case.name}"] if is_built_in else ["render/tools"] * ("tools" in needs)
        yield ApiCase(case.name, partial(_is_rendered, case), _LOST, needs, "convention", builds_on=builds_on)

    def mistake_in(self, case: PromptCase) -> str | None:
        messages: Any = case.sends["messages"]
        texts = (str(message_content(one) or "").strip() for one in messages)
        if short := next((one for one in texts if 0 < len(one) < SHORTEST), None):
            return f"{quoted(short)} could be anywhere in a prompt; write {SHORTEST} characters or more"
        return super().mistake_in(case)


def _is_rendered(case: PromptCase, echo: EchoClient) -> Outcome:
    meant = case.meant
    if (expected := echo.template("prompt", meant)) is None:
        return unmeasured("does not apply: the template refuses this request", "not-applicable")
    last = [one for one in parts_of({"messages": meant["messages"][-1:]}) if one.role][-1:]
    if not all(one.count_in(expected) for one in last):
        return unmeasured("does not apply: the template leaves out the last message", "not-applicable")
    reply, prompt = read_back(echo, dict(case.sends), expected)
    parts = [part for part in parts_of(meant) if part.count_in(expected)]
    garbled, mended = _of_the_characters(parts, prompt)
    if (dropped := _old_reasoning(meant, parts, mended)) and not chat_template(echo):
        parts = [one for one in parts if one not in dropped]
    fault = (
        _of_the_parts(parts, expected, mended)
        or _of_the_roles(parts, _right_prompts(echo, meant, expected), mended)
        or _of_the_links(meant, expected, mended)
        or _of_the_schemas(meant, expected, mended)
        or _of_the_start(echo.facts, expected, mended)
    )
    if found := [one for one in (garbled, fault) if one]:
        both = (expected, _FILLER.sub("", prompt, 1))
        return reply.wrong(*found)._replace(notes=(f"the prompt is {prompt!r}",), contrast=both)
    if name := _ignored_variable(echo, meant, expected, _FILLER.sub("", prompt, 1)):
        why = f"the template's argument `{name}` in `{_VARIABLES}` is ignored"
        # The reference has no such field, and only a server that runs the template can honour it.
        return reply.wrong(why) if chat_template(echo) else reply.unsupported(why)
    own, theirs = (one.removeprefix(echo.facts["start"]) for one in (prompt, expected))
    if (at := first_difference(own, theirs)) is None:
        return RIGHT
    here, there = (quoted(one[max(0, at - 10) : at + 30]) for one in (own, theirs))
    return RIGHT._replace(notes=(f"a prompt has {here} where its template has {there}",))


def read_back(
    echo: EchoClient,
    request: Json,
    expected: str,
    accepted: Callable[[EchoClient, Reply], Reply] = lambda _, reply: reply,
    *,
    to_its_end: bool = True,
) -> tuple[Reply, str]:
    """The prompt that the model got. Its last message is filled up until all of it is read back.

    `accepted` may settle the case on the first reply. What follows the filler is read only `to_its_end`.
    """
    size = echo.facts["delay"] + 1
    fill = size - echo.template("count", expected)
    reply = accepted(echo, _asked(echo, request, fill, size if to_its_end else size - max(fill, 0)))
    if reply.prompt_tokens != size and (reply.prompt_tokens or failure_of(reply)):
        counted = reply if reply.prompt_tokens else _accepted(echo, request, _asked(echo, request, fill, 1))
        fill += size - (counted.prompt_tokens or size)
        if fill < 0:
            raise Settled(counted.cannot_tell("the prompt is longer than this echo model can read back"))
        reply = _asked(echo, request, fill, size if to_its_end else size - fill)
        if reply.prompt_tokens and reply.prompt_tokens == counted.prompt_tokens != size:
            raise Settled(
                reply.wrong("the last message does not reach the model: more text in it adds no token")
            )
    prompt = echo.read(reply)
    if not (prompt or echo.facts["is_bare"]):
        raise Settled(reply.not_applicable("in this format a reply cannot be bare text, as a read-back is"))
    return echo.accepted(reply), prompt


def _accepted(echo: EchoClient, request: Json, reply: Reply) -> Reply:
    """`accepted` would call a history that the server cannot take a lack of tools."""
    if reply.status == 200 or (reply.status == 500 and not echo.facts["is_bare"]):
        return reply
    has_history = "tools" in request and len(request["messages"]) > 1
    if has_history and _asked(echo, _SIMPLEST | {"tools": request["tools"]}, 0, 1).status == 200:
        raise Settled(reply.wrong(failure_of(reply) or ""))
    return echo.accepted(reply)


def _asked(echo: EchoClient, request: Json, fill: int, limit: int) -> Reply:
    parameters: dict[str, Any] = copy.deepcopy(request)
    messages = parameters.pop("messages")
    last = messages[-1]
    parts = [one for one in last["content"] if "text" in one] if isinstance(last["content"], list) else []
    holder, key = (parts[-1], "text") if parts else (last, "content")
    holder[key] += echo.filler(max(fill, 0))
    return echo.try_chat(messages, max_tokens=limit, **parameters)


def _of_the_characters(parts: Sequence[Part], prompt: str) -> tuple[str | None, str]:
    """Also gives the prompt with them put right, so that a tokenizer's fault hides no other."""
    fault = None
    for part in (one for one in parts if not one.count_in(prompt)):
        for text in spellings(part.text):
            # A tokenizer may compose accents, as transformers' does for our checkpoint's architecture.
            if (composed := unicodedata.normalize("NFC", text)) in prompt:
                prompt = prompt.replace(composed, text)
                break
            runs = re.split(_NOT_ASCII, text)
            if len("".join(runs)) >= SHORTEST and (
                found := re.search(_NOT_ASCII.join(map(re.escape, runs)), prompt)
            ):
                both = f"{quoted(text)} as {quoted(found[0])}"
                fault = fault or f"characters that are not ASCII reach the model changed: {both}"
                prompt = prompt.replace(found[0], text)
                break
    return fault, prompt


def _old_reasoning(meant: Json, parts: Sequence[Part], prompt: str) -> list[Part]:
    """What the prompt lacks of it from before the user's last message.

    The APIs let a server drop that, so only one that runs the template must keep it where the template does.
    """
    asked = max((at for at, one in enumerate(meant["messages"]) if one["role"] == "user"), default=0)
    old = parts_of({"messages": meant["messages"][:asked]})
    return [one for one in parts if one.role == REASONING and one in old and not one.count_in(prompt)]


def _of_the_parts(parts: Sequence[Part], expected: str, prompt: str) -> str | None:
    for part in parts:
        times, wanted = part.count_in(prompt), part.count_in(expected)
        if not times:
            first = part.text.split()[0]  # The template may have that word too.
            is_changed = len(first) > 3 and prompt.count(first) >= max(1, expected.count(first))
            how = "reaches the model changed" if is_changed else "does not reach the model"
            where = (
                f", where the prompt has {quoted(prompt[prompt.index(first) :], 30)}" if is_changed else ""
            )
            return f"{part.what} {how}: {quoted(part.text)}{where}"
        if part.role and times > wanted:
            return f"{part.what} reaches the model {times} times: {quoted(part.text)}"
    in_turn = sorted((one for one in parts if one.role), key=lambda one: one.place_in(expected))
    for first_part, second in pairwise(in_turn):
        if first_part.place_in(prompt) > second.place_in(prompt):
            return f"the order changes: {quoted(second.text)} comes before {quoted(first_part.text)}"
    return None


def _right_prompts(echo: EchoClient, meant: Json, expected: str) -> list[str]:
    """A server may make one of the system messages that open a request, and must for some APIs."""
    joined = _joined(meant)
    prompts = [expected, echo.template("prompt", joined)]
    opening = [*takewhile(lambda one: one["role"] == "system", joined["messages"])]
    if opening[1:]:
        system = {"role": "system", "content": "\n".join(one.get("content") or "" for one in opening)}
        messages = [system, *joined["messages"][len(opening) :]]
        with suppress(Settled):  # An older receipt lacks it.
            prompts.append(echo.template("prompt", joined | {"messages": messages}))
    return [one for one in prompts if one]


def _joined(request: Json) -> Json:
    """A server may join a message's parts, and must for a template that would print their list."""
    messages = [
        one | {"content": message_content(one)} if isinstance(one.get("content"), list) else one
        for one in request["messages"]
    ]
    return request | {"messages": messages}


def _of_the_roles(parts: Sequence[Part], right_prompts: Sequence[str], prompt: str) -> str | None:
    """A message is wrong if it opens as the template opens a message of another role, and not as its own."""
    messages = [one for one in parts if one.role not in (None, REASONING)]
    for part, other in permutations(messages, 2):
        if part.role != other.role and all(_opens_as(other, part, one, prompt) for one in right_prompts):
            return f"{part.what} reaches the model in the role `{other.role}`: {quoted(part.text)}"
    return None


def _opens_as(other: Part, part: Part, expected: str, prompt: str) -> bool:
    own, theirs = _before(part, expected), _before(other, expected)
    # Every role's opening may end in one long tag.
    width = max(_OPENING, (first_difference(own, theirs) or 0) + 3)
    return own[:width] != theirs[:width] == _before(part, prompt)[:width]


def _before(part: Part, prompt: str) -> str:
    """Backwards, from the part to the prompt's start."""
    return prompt[: part.place_in(prompt)][::-1]


def _of_the_links(meant: Json, expected: str, prompt: str) -> str | None:
    """A server may give a call another id, if it gives its result the same."""
    for name in filter(None, (message.get("tool_call_id") for message in meant["messages"])):
        if 0 < prompt.count(name) < expected.count(name):
            return f"a tool's result and its call no longer share their id: {quoted(name)}"
    return None


def _of_the_schemas(meant: Json, expected: str, prompt: str) -> str | None:
    """Where the template and the server both write a tool's parameters as JSON."""
    for schema in (dig(tool, "function", "parameters") for tool in meant.get("tools") or ()):
        if (names := dig(schema, "properties")) and schema in _objects_in(expected):
            for theirs in (
                one
                for one in _objects_in(prompt)
                if isinstance(its := one.get("properties"), dict) and its.keys() == names.keys()
            ):
                if lost := _lost_from(schema, theirs):
                    return f"a tool's schema reaches the model without a keyword: {quoted(lost)}"
    return None


def _objects_in(text: str) -> Iterator[Json]:
    for start in re.finditer(r'\{\s*"', text):
        with suppress(ValueError):
            yield json.JSONDecoder().raw_decode(text, start.start())[0]


def _lost_from(schema: Json, theirs: object) -> str | None:
    for key, value in schema.items():
        if (
            lost := _lost_from(value, dig(theirs, key))
            if isinstance(value, dict)
            else value and value != dig(theirs, key) and key
        ):
            return str(lost)
    return None


def _of_the_start(facts: Json, expected: str, prompt: str) -> str | None:
    """Where a reply has a header, a parser may take the first token that is read back for that."""
    start = facts["start"]
    if prompt.startswith(2 * start) and not expected.startswith(2 * start):
        return f"the prompt opens with the start token twice: {quoted(prompt, 30)}"
    if facts["is_bare"] and expected.startswith(start) and prompt == expected.removeprefix(start):
        return f"the prompt lacks the start token that its template writes: {quoted(prompt, 30)}"
    return None


def _ignored_variable(echo: EchoClient, meant: Json, expected: str, prompt: str) -> str | None:
    """An argument is ignored if the prompt differs just as it would without it, or with its opposite."""
    variables = meant.get(_VARIABLES) or {}
    for name, value in variables.items():
        rest = {key: one for key, one in variables.items() if key != name}
        for others in (rest, *[rest | {name: not value}] * isinstance(value, bool)):
            other = echo.template("prompt", meant | {_VARIABLES: others})
            if other not in (None, expected) and _is_without_it(prompt, other, expected):
                return str(name)
    return None


def _is_without_it(prompt: str, other: str, expected: str) -> bool:
    """A server's default for another argument may explain the first difference, but not also the last."""
    ours, its = (first_difference(f"{prompt[::-1]}\0", one[::-1]) or 0 for one in (expected, other))
    return _is_nearer(prompt, other, expected) and ours <= its


def _is_nearer(prompt: str, other: str, expected: str) -> bool:
    """Where the two part, whether the prompt goes on as `other` does."""
    at = first_difference(other, expected) or 0
    its, ours = (f"{one}\0"[max(0, at - 12) : at + 12] for one in (other, expected))
    return its in f"{prompt}\0" and ours not in f"{prompt}\0"
