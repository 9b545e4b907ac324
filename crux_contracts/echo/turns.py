"""What a model must write for an assistant's message, worked out from how its template writes one."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from crux_contracts.documents.jinja import NotRendered
from crux_contracts.echo.near_messages import PYTHON_WORDS, near_messages
from crux_contracts.echo.template import Json, Template, any_of, spellings, strings_in
from crux_contracts.model.echo import PLACEHOLDER, Said, SaidCall

ORDINARY = "Zq9qZ"
"""Put inside a special token's text, to say that ordinary tokens spell it. It is never written."""
ASKED = "Asked9"
PLAIN = Said(content="Hello there.")
CALL = Said(calls=[SaidCall(arguments={"city": "Oslo"})])
THOUGHT = Said(reasoning="Let me see.", content="It is so.")

_AFTER, _SHORTEST_TELLING = "After9", 8
_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}
_OPEN_THOUGHT = re.compile(r"<((?:\w+:)?think)>\s*$")
_EMPTY_THOUGHT = re.compile(r"\s?<think>\s*</think>\s*$")


class Turn(NamedTuple):
    """With the switch `thinks`, the prompt ends in `tail` after the user's words, and `text` gives `said`.

    A model that always thinks has reasoning in `said`, though the case had none. `in_json` is the text with
    JSON's words where the template wrote Python's, if it did.
    """

    said: Said
    thinks: bool
    tail: str
    text: str
    in_json: str | None = None


def tools_for(said: Said, parameters: Mapping[str, Json] = {}) -> list[Json]:
    """One for each name that is called. A message with no call is offered one too."""
    calls = said.calls or CALL.calls
    tools = []
    for name in dict.fromkeys(call.name for call in calls):
        given = [call.arguments for call in calls if call.name == name]
        schema = _schema({key: value for one in given for key, value in one.items()})
        properties = {key: parameters.get(key, one) for key, one in schema["properties"].items()}
        schema["properties"] = {key: {"description": "Its value.", **one} for key, one in properties.items()}
        schema["required"] = [key for key in properties if all(key in one for one in given)]
        function = {"name": name, "description": "Finds out.", "parameters": schema}
        tools.append({"type": "function", "function": function})
    return tools


def _schema(value: object) -> Json:
    if isinstance(value, dict):
        properties = {key: _schema(one) for key, one in value.items()}
        return {"type": "object", "properties": properties, "required": list(value)}
    if isinstance(value, list):
        kinds = [_schema(one) for one in value or [""]]
        return {"type": "array"} | ({"items": kinds[0]} if kinds.count(kinds[0]) == len(kinds) else {})
    return {"type": _TYPES[type(value)]}


def tail_of(template: Template, thinks: bool, tools: Sequence[Json] | None = None) -> str:
    """What the template puts after the user's last words. Raises `NotRendered`."""
    return _tail(template, thinks, json.dumps(tools))


@lru_cache(maxsize=256)
def _tail(template: Template, thinks: bool, tools: str) -> str:
    """Most cases have the tools of another, and a prompt with tools is slow to render."""
    asked = [{"role": "user", "content": ASKED}]
    prompt = template.render(asked, json.loads(tools), {"enable_thinking": thinks})
    if ASKED not in prompt:
        raise NotRendered("it leaves out the user's message")
    return prompt.rpartition(ASKED)[2]


def turn_of(template: Template, said: Said, tools: Sequence[Json] | None) -> Turn | None:
    """None if the template cannot write the message so that a parser could read it back."""
    if (filled := _with_tags(template, said)) is None or _has_bare_quotes(template, said):
        return None
    thought = filled.but(reasoning=filled.reasoning or THOUGHT.reasoning)
    for thinks, message in [(False, filled), (True, filled), (True, thought)][2 * bool(said.reasoning) :]:
        with suppress(NotRendered):
            if (turn := _turn(template, message, tools, thinks)) and not _reads_as_reasoning(template, turn):
                return turn
    return None


def history_of(template: Template, said: Said, tools: Sequence[Json] | None, thinks: bool) -> str:
    """From the user's last words to the end of the assistant's turn. Raises `NotRendered`."""
    calls = [
        {
            "id": f"call{number:05}",  # Mistral's templates demand nine characters.
            "type": "function",
            "function": {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)},
        }
        for number, call in enumerate(said.calls, 1)
    ]
    extra = {"reasoning_content": said.reasoning, "tool_calls": calls}
    message = {"role": "assistant", "content": said.content} | {k: v for k, v in extra.items() if v}
    turns: list[Json] = [{"role": "user", "content": ASKED}, message]
    return template.render(turns, tools, {"enable_thinking": thinks}, is_prompt=False).rpartition(ASKED)[2]


def sample_texts(template: Template) -> Iterator[str]:
    """They show the tags that a template joins from pieces. Raises `NotRendered` if it is of no use."""
    for thinks in (False, True):
        yield tail_of(template, thinks)
        for said in (PLAIN, THOUGHT, CALL):
            with suppress(NotRendered):
                yield history_of(template, said, tools_for(said), thinks)


def _turn(template: Template, said: Said, tools: Sequence[Json] | None, thinks: bool) -> Turn | None:
    tail, marked = tail_of(template, thinks, tools), with_marks(template, said)
    history = as_rendered = history_of(template, marked, tools, thinks)
    if (opened := _OPEN_THOUGHT.search(tail)) and f"</{opened[1]}>" not in history:
        # The prompt opens a thought, which the template leaves out of history.
        if not (said.reasoning and history.startswith(tail[: opened.start()])):
            return None
        answer = history[opened.start() :].removeprefix(opened[0])
        history = f"{tail}{marked.reasoning}\n</{opened[1]}>\n\n{answer}"
    if (empty := _EMPTY_THOUGHT.search(tail)) and not history.startswith(tail):
        # The prompt turns thinking off with an empty thought, which history lacks.
        answer = history.removeprefix(tail[: empty.start()])
        history = "" if answer == history or said.reasoning else tail + answer.removeprefix("</think>")
    if not history.startswith(tail):
        return None
    text, end, *_ = [*any_of([template.end, *template.other_ends]).split(history.removeprefix(tail)), ""]
    text += end if said.calls and end != template.end else ""  # Some formats end a call with its own token.
    text = re.sub(r"<\|end\|>\s*$", "", text)  # History may close a turn with the tag that closes its parts.
    if not _holds(text, marked) or _is_rewritten(template, marked, tools, thinks):
        return None
    if _escapes_a_constant(text, said, tools):
        return None
    for other in near_messages(marked, tools):
        if history_of(template, other, tools, thinks) == as_rendered:
            return None
    own = " ".join(strings_in(marked.model_dump()))
    if any(text.count(word) > own.count(word) > 0 for word in PYTHON_WORDS):
        return None  # Nothing tells which `True` a model may write as JSON does, and which is in a string.
    in_json = _in_json(text, marked, own)
    return Turn(said, thinks, tail, text, None if in_json == text else in_json)


def _reads_as_reasoning(template: Template, turn: Turn) -> bool:
    """Where nothing opens a thought, a parser can only take what comes before its end for reasoning."""
    if turn.said.reasoning or not turn.said.content or not turn.text.startswith(turn.said.content[0]):
        return False
    thought = _turn(template, THOUGHT, None, True)
    return thought is not None and thought.tail == turn.tail and thought.text.startswith(THOUGHT.reasoning)


def _is_rewritten(template: Template, said: Said, tools: Sequence[Json] | None, thinks: bool) -> bool:
    """A template may escape a text, and one that is short or like a tag is then still found in the format."""
    for name in ("reasoning", "content"):
        part = getattr(said, name).strip()
        if part and (len(part) < _SHORTEST_TELLING or part in " ".join([template.source, *template.special])):
            history = history_of(template, said.but(**{name: part + _AFTER}), tools, thinks)
            # Reasoning that history lacks is put in by us, as it is.
            if part + _AFTER not in history and (_AFTER in history or name == "content"):
                return True
    return False


def _escapes_a_constant(text: str, said: Said, tools: Sequence[Json] | None) -> bool:
    """A grammar has one spelling of each value of an `enum`, and a real model adapts to that."""
    values = set(strings_in([call.arguments for call in said.calls])) & set(_constants_in(tools))
    written = text.replace(ORDINARY, "")
    return any(one not in written and json.dumps(one, ensure_ascii=False) not in written for one in values)


def _constants_in(schema: object) -> Iterator[str]:
    if isinstance(schema, Mapping):
        yield from strings_in([schema.get("enum"), schema.get("const")])
        schema = list(schema.values())
    for inner in schema if isinstance(schema, list | tuple) else ():
        yield from _constants_in(inner)


def _holds(text: str, said: Said) -> bool:
    if said.calls and said.content and text.find(said.content.strip()) > text.find(said.calls[0].name):
        return False  # History may put text after the calls, where no model writes it.
    if not all(one.strip() in text for one in (said.reasoning, said.content)):
        return False
    parts = [part for call in said.calls for part in (call.name, *strings_in(call.arguments, with_keys=True))]
    return all(any(one in text for one in spellings(part)) for part in parts)


def _in_json(text: str, said: Said, own: str) -> str:
    """`own` has the strings of the message."""
    values = [value for call in said.calls for value in call.arguments.values()]
    for value in (one for one in values if one and isinstance(one, list | dict)):
        text = text.replace(str(value), json.dumps(value, ensure_ascii=False))
    for word, in_json in PYTHON_WORDS.items():
        text = text if word in own else re.sub(rf"\b{word}\b", in_json, text)
    return text


def _has_bare_quotes(template: Template, said: Said) -> bool:
    """Some formats put a string in quotes, and do not escape the quotes inside it."""
    if not any(re.search(r"[\"'\\\n]", text) for call in said.calls for text in strings_in(call.arguments)):
        return False
    awkward = Said(calls=[SaidCall(arguments={"city": "O\"'\\o"})])
    with suppress(NotRendered):
        history = history_of(template, awkward, tools_for(awkward), False)
        return re.search(r"([\"'])O\"'\\o\1", history) is not None
    return False


def _changed(value: Any, pattern: re.Pattern[str], replacement: Any) -> Any:
    if isinstance(value, dict):
        return {key: _changed(one, pattern, replacement) for key, one in value.items()}
    if isinstance(value, list):
        return [_changed(one, pattern, replacement) for one in value]
    return pattern.sub(replacement, value) if isinstance(value, str) else value


def with_marks(template: Template, said: Said) -> Said:
    """A special token that a message only quotes is spelt with ordinary tokens."""
    marked = _changed(said.model_dump(), any_of(template.special), lambda m: m[0][0] + ORDINARY + m[0][1:])
    return Said.model_validate(marked)


def _with_tags(template: Template, said: Said) -> Said | None:
    """Fills in `{call_end}` and its like. None if the format has no such token."""
    wanted = PLACEHOLDER.findall(" ".join(strings_in(said.model_dump())))
    if not wanted:
        return said
    tags = _tags(template)
    if not all(tags.get(name) for name in wanted):
        return None
    return Said.model_validate(_changed(said.model_dump(), PLACEHOLDER, lambda found: tags[found[1]]))


def _tags(template: Template) -> dict[str, str | None]:
    special = any_of(template.special)
    plain, call, thought = (turn_of(template, one, tools_for(one)) for one in (PLAIN, CALL, THOUGHT))
    tags: dict[str, str | None] = {"end_token": template.end}
    if call:
        before, _, after = call.text.partition(CALL.calls[0].name)
        usual = special.findall(plain.text) if plain else []
        tags["call_start"] = next((one for one in special.findall(before) if one not in usual), None)
        tags["call_end"] = next((one for one in special.findall(after)[::-1] if one not in usual), None)
    if thought:
        before, _, after = (thought.tail + thought.text).partition(THOUGHT.reasoning)
        tags["reasoning_start"] = next(reversed(special.findall(before)), None)
        tags["reasoning_end"] = next(iter(special.findall(after)), None)
    return tags
