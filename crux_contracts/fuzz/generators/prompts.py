"""Conversations for the check `render`. Each text has a word of its own, by which the judge finds it."""

import json
from itertools import count
from typing import Any

from hypothesis import strategies as st

from crux_contracts.apis.api import Api
from crux_contracts.apis.chat import Chat
from crux_contracts.apis.content import Json
from crux_contracts.apis.messages import Messages
from crux_contracts.apis.responses import Responses
from crux_contracts.echo.model import EchoModel
from crux_contracts.echo.prompts import REASONING, parts_of
from crux_contracts.fuzz.generators.text import delimiters, one_in, pick, pieces, some_of, texts

_WORDS = ("Alfa", "Echo", "Golf", "Kilo", "Lima", "Mike", "Papa", "Xray", "Zulu")
_ESCAPED = ('"', "\\", "\n")
"""Only these show that a text was written as JSON once too often."""
_NUMBERS = (70419, -20358, 1234567, 31.4159265, 2**53 + 1)
"""The judge looks for runs of four digits or more."""
_KEYWORDS: tuple[Json, ...] = (
    {"type": "string"},
    {"type": "integer"},
    {"type": "boolean"},
    {"type": ["string", "null"]},
    {"type": "integer", "minimum": 1, "maximum": 9},
    {"type": "number", "default": 0.5},
    {"type": "string", "pattern": "^a+$"},
    {"anyOf": [{"type": "string"}, {"type": "integer"}]},
)
_SWITCH = (True, False)
_VARIABLES: dict[str, tuple[object, ...]] = {
    "enable_thinking": _SWITCH,
    "thinking": _SWITCH,
    "clear_thinking": _SWITCH,
    "preserve_thinking": _SWITCH,
    "tools_in_user_message": _SWITCH,
    "reasoning_effort": ("low", "high"),
    "thinking_budget": (512,),
    "date_string": ("3 May 1999",),
    "model_identity": ('You are "é".',),
}
"""Arguments that published templates take."""
_SPARE_TOKENS = 24
"""A server may write a longer prompt than the template does."""


def cases(model: EchoModel, api: Api) -> st.SearchStrategy[Json]:
    # A prompt is read back as bare text, of which a parser that expects a header may take a part.
    if not ("messages" in api.features and "render/user" in model.writes and model.facts()["is_bare"]):
        return st.nothing()
    tags = delimiters(model)
    # A template may cut a message at a whole delimiter, and a server may guard against one.
    awkward = texts(pieces(model), most=3).filter(lambda text: not any(one in text for one in tags))

    @st.composite
    def case(draw: st.DrawFn) -> Json:
        return _Conversation(draw, model, api, awkward).case()

    return case().filter(lambda one: _is_read_back(model, one))


def _is_read_back(model: EchoModel, case: Json) -> bool:
    """The template writes each message, and the model can read back all that it writes."""
    meant = case["sends"] | {"messages": case.get("stands_for", case["sends"]["messages"])}
    if (prompt := model.prompt(meant)) is None or model.count(prompt) + _SPARE_TOKENS > model.delay:
        return False
    return all(one.count_in(prompt) for one in parts_of(meant) if one.role not in (None, REASONING))


class _Conversation:
    def __init__(self, draw: st.DrawFn, model: EchoModel, api: Api, awkward: st.SearchStrategy[str]) -> None:
        self._draw, self._model, self._api, self._awkward = draw, model, api, awkward
        self._writes = model.writes
        self._words = (f"{word}{number}" for number in count(1) for word in _WORDS)
        self._ids = (f"call{number:05}" for number in count(1))  # Mistral's templates demand nine characters.

    def case(self) -> Json:
        sends: Json = {}
        if isinstance(self._api, Responses) and self._has("system", 3):
            sends["instructions"] = self._text()
        messages = self._opening(after_instructions=bool(sends))
        has_tools = "tools" in self._api.features and self._has("tools", 2)
        has_calls = has_tools and self._has("call-and-result", 2)
        tools = [self._tool(is_plain=has_calls)] if has_tools else []
        if has_tools and not has_calls and self._one_in(3):
            tools.append(self._tool(is_plain=True))
        messages += self._turns(tools[0]["function"]["name"] if has_calls else None)
        sends["messages"] = messages
        # A client may stop offering a tool that was called, unless the API is Anthropic's.
        if tools and not (has_calls and not isinstance(self._api, Messages) and self._one_in(4)):
            sends["tools"] = tools
        if isinstance(self._api, Chat) and (variables := self._variables()):
            sends["chat_template_kwargs"] = variables
        meant = [{"role": "system", "content": sends["instructions"]}] if "instructions" in sends else []
        meant += [one | {"role": "system"} if one["role"] == "developer" else one for one in messages]
        return {"sends": sends} | ({} if meant == messages else {"stands_for": meant})

    def _opening(self, *, after_instructions: bool) -> list[Json]:
        if not self._has("two-systems" if after_instructions else "system", 3):
            return []
        return [self._rules() for _ in range(1 + self._has("two-systems", 4))]

    def _rules(self) -> Json:
        is_developer = isinstance(self._api, Chat | Responses) and self._one_in(3)
        return self._message("developer" if is_developer else "system")

    def _turns(self, called: str | None) -> list[Json]:
        messages = [self._message("user")]
        if self._has("two-users", 8):
            messages.append(self._message("user"))
        for _ in range(self._draw(pick((0, 0, 0, 1) if called else (0, 0, 1, 1, 2)))):
            messages.append(self._message("assistant") | self._reasoning(4))
            if not isinstance(self._api, Messages) and self._has("two-systems", 8):
                messages.append(self._rules())
            messages.append(self._message("user"))
        if called:
            messages += self._calls(called)
            if self._one_in(5):
                messages += self._calls(called)
            if self._one_in(4):
                messages += [self._message("assistant")] if self._one_in(2) else []
                messages.append(self._message("user"))
        return messages

    def _calls(self, name: str) -> list[Json]:
        """The results keep the order of the calls, since a server may sort them so."""
        names = [name]
        if self._has("text-and-two-calls", 3):
            names.append(self._name() if self._one_in(2) else name)
        message = self._message("assistant") if self._one_in(3) else {"role": "assistant"}
        calls: list[Json] = [
            {
                "id": next(self._ids),
                "type": "function",
                "function": {"name": one, "arguments": json.dumps(self._arguments(), ensure_ascii=False)},
            }
            for one in names
        ]
        message |= self._reasoning(3) | {"tool_calls": calls}
        return [message, *(self._message("tool") | {"tool_call_id": one["id"]} for one in calls)]

    def _arguments(self) -> Json:
        return {self._name(): self._value() for _ in range(self._draw(pick((0, 1, 1, 1, 1, 2))))}

    def _value(self) -> Any:
        value: Any
        if self._one_in(4):
            value = self._draw(pick((*_NUMBERS, True, False, None, "", 0)))
        else:
            value = self._text() + self._draw(pick(("", *(f" {one}a" for one in _ESCAPED))))
        if self._one_in(5):
            return {self._name(): value} if self._one_in(2) else [value]
        return value

    def _reasoning(self, times: int) -> Json:
        if not ("reasoning" in self._api.features and self._has("reasoning", times)):
            return {}
        # The chat API's reference has no such field, and servers read one of two.
        keys = ("reasoning_content", "reasoning") if isinstance(self._api, Chat) else ("reasoning_content",)
        return dict.fromkeys(keys, self._text())

    def _message(self, role: str) -> Json:
        if not self._has("user-parts" if role == "user" else "parts", 5):
            return {"role": role, "content": self._text(is_message=True)}
        size = self._draw(pick((1, 2, 2, 2, 3)))
        return {"role": role, "content": [{"type": "text", "text": self._text()} for _ in range(size)]}

    def _tool(self, *, is_plain: bool) -> Json:
        """A plain one leaves room for the rest."""
        parameters = self._object(0 if is_plain else self._draw(pick((0, 1, 1, 1, 2))))
        function = {"name": self._name(), "description": self._text(), "parameters": parameters}
        return {"type": "function", "function": function}

    def _object(self, size: int) -> Json:
        properties = {self._name(): self._parameter() for _ in range(size)}
        schema: Json = {"type": "object", "properties": properties}
        if required := [name for name in properties if self._one_in(2)]:
            schema["required"] = required
        return schema | ({"additionalProperties": False} if size and self._one_in(6) else {})

    def _parameter(self) -> Json:
        schema: Json
        if self._one_in(5):
            schema = self._object(1) if self._one_in(2) else {"type": "array", "items": self._parameter()}
        elif self._one_in(4):
            schema = {"type": "string", "enum": [self._text() for _ in range(1 + self._one_in(2))]}
        else:
            schema = self._draw(pick(_KEYWORDS))
        return schema | ({"description": self._text()} if self._one_in(2) else {})

    def _variables(self) -> Json:
        names = [one for one in _VARIABLES if one in self._model.template.source]
        chosen = self._draw(some_of(names, 2)) if names and self._one_in(2) else []
        if "enable_thinking" in chosen and "thinking" in chosen:  # Two names for one switch could disagree.
            chosen.remove("thinking")
        return {name: self._draw(pick(_VARIABLES[name])) for name in chosen}

    def _text(self, *, is_message: bool = False) -> str:
        """The judge tells a changed text from a lost one by its first word, and most changes are to JSON."""
        word = next(self._words)
        if not self._one_in(2):
            return word
        awkward = self._draw(self._awkward)
        return f"{awkward} {word}" if is_message and self._one_in(5) else f"{word} {awkward}"

    def _name(self) -> str:
        return next(self._words).lower() + self._draw(pick(("", "", "", "_B", "-b")))

    def _has(self, built_in: str, times: int) -> bool:
        """Never, if the template cannot write that built-in case."""
        return f"render/{built_in}" in self._writes and self._one_in(times)

    def _one_in(self, times: int) -> bool:
        return self._draw(one_in(times))
