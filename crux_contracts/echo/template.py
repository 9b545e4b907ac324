"""A chat template with its special tokens."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from typing import Any

from pydantic import Field

from crux_contracts.documents.jinja import NotRendered, rendered
from crux_contracts.documents.json_values import dig, loaded
from crux_contracts.model.base import Closed

Json = dict[str, Any]

_DATE = datetime(2026, 1, 15)
"""Fixed, so that the same template gives the same model on any day."""
_REASONING_KEYS = ("reasoning_content", "reasoning", "thinking")


class Template(Closed):
    """The model ends a turn with `end`, and `other_ends` end one too. A reply hides `control` tokens and
    shows `tags`. Each of those is one token. If it `adds_start`, the tokenizer puts `start` before a prompt.
    """

    name: str
    source: str
    start: str
    end: str
    other_ends: list[str] = []
    control: list[str] = []
    tags: list[str] = []
    adds_start: bool = False
    is_guessed: bool = False
    """No tokenizer came with it."""
    origin: str = Field("", exclude=True)
    """How `--template` would name it."""

    def __hash__(self) -> int:
        return hash(self.source)

    @cached_property
    def hidden(self) -> list[str]:
        return list(dict.fromkeys([self.end, self.start, *self.other_ends, *self.control]))

    @cached_property
    def special(self) -> list[str]:
        return list(dict.fromkeys([*self.hidden, *self.tags]))

    @cached_property
    def _no_tools(self) -> list[Json] | None:
        """transformers gives None, and keeps a template that cannot take that for requests with tools."""
        try:
            rendered(
                self.source,
                _DATE.strftime,
                messages=[{"role": "user", "content": "Hi."}],
                bos_token="",
                eos_token="",
            )
        except NotRendered as error:
            return [] if "NoneType" in str(error) else None
        return None

    @cached_property
    def _takes_parts(self) -> bool:
        """Whether it reads a list of parts itself. For other templates, a server must join them."""
        parts = [{"type": "text", "text": one} for one in ("First9", "Second9")]
        given = {"messages": [{"role": "user", "content": parts}], "bos_token": "", "eos_token": ""}
        with suppress(NotRendered):
            text = rendered(self.source, _DATE.strftime, **given, tools=self._no_tools)
            return "Second9" in text and str(parts) not in text
        return False

    def render(
        self,
        messages: Sequence[Mapping[str, Any]],
        tools: Sequence[Json] | None = None,
        variables: Mapping[str, Any] = {},
        *,
        is_prompt: bool = True,
    ) -> str:
        """Takes messages as the chat API does. Raises `NotRendered`.

        Most templates want a call's arguments as an object, and some as JSON text.
        """

        def attempt(as_text: bool) -> str:
            given = {
                **variables,
                "messages": [_for_templates(one, as_text, self._takes_parts) for one in messages],
                "add_generation_prompt": is_prompt,
                "bos_token": self.start,
                "eos_token": self.end,
            }
            return rendered(self.source, _DATE.strftime, **given, tools=tools or self._no_tools)

        calls = [call for one in messages for call in one.get("tool_calls") or []]
        try:
            text = attempt(False)
        except NotRendered:
            if not calls:
                raise
            return attempt(True)
        printed = (str(_arguments(call)) for call in calls if _arguments(call))
        return attempt(True) if any(one in text for one in printed) else text


def any_of(texts: Sequence[str]) -> re.Pattern[str]:
    """The longest that matches, as one group."""
    return re.compile(f"({'|'.join(map(re.escape, sorted(texts, key=len, reverse=True))) or '(?!)'})")


def spellings(text: str) -> list[str]:
    """The ways in which templates write a string, without its quotes."""
    escaped = (json.dumps(text, ensure_ascii=False), json.dumps(text), repr(text))
    return list(dict.fromkeys([text, *(one[1:-1] for one in escaped)]))


def strings_in(value: object, *, with_keys: bool = False) -> list[str]:
    if isinstance(value, Mapping):
        pairs = (
            ([key] if with_keys else []) + strings_in(one, with_keys=with_keys) for key, one in value.items()
        )
        return [text for pair in pairs for text in pair]
    if isinstance(value, list):
        return [text for one in value for text in strings_in(one, with_keys=with_keys)]
    return [value] if isinstance(value, str) else []


def _arguments(call: object) -> object:
    return loaded(str(dig(call, "function", "arguments")))


def _for_templates(message: Mapping[str, Any], as_text: bool, takes_parts: bool) -> Json:
    content = message.get("content") or ""
    if isinstance(content, list) and not takes_parts:
        content = "\n".join(str(dig(part, "text")) for part in content)
    own = {**message, "content": content}
    if thought := message.get("reasoning_content"):
        own |= dict.fromkeys(_REASONING_KEYS, thought)
    if (calls := message.get("tool_calls")) and not as_text:
        own["tool_calls"] = [
            {**call, "function": {**call["function"], "arguments": _arguments(call)}} for call in calls
        ]
    return own
