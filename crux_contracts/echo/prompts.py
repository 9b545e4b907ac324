"""The parts of a request that must reach the model, and the prompt that a template makes of them."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from crux_contracts.documents.jinja import NotRendered
from crux_contracts.documents.json_values import dig, loaded
from crux_contracts.echo.template import Template, any_of, spellings, strings_in

REASONING = "reasoning"
SHORTEST = 4
"""A shorter text could be anywhere in a prompt by chance."""


class Part(NamedTuple):
    """`what` names its kind for a message. The parts that have a `role` must keep their order.

    A template may leave out one that is not `is_needed`, such as the description of a tool's parameter.
    """

    what: str
    text: str
    role: str | None = None
    is_needed: bool = True

    def count_in(self, prompt: str) -> int:
        """One spelling may begin another, as with a text that ends in a backslash."""
        return len(any_of(spellings(self.text)).findall(prompt))

    def place_in(self, prompt: str) -> int:
        return min((prompt.index(one) for one in spellings(self.text) if one in prompt), default=-1)


def prompt_of(template: Template, request: Mapping[str, Any]) -> str | None:
    """None if the template refuses the request."""
    with suppress(NotRendered):
        variables = request.get("chat_template_kwargs") or {}
        return template.render(request["messages"], request.get("tools"), variables)
    return None


def parts_of(request: Mapping[str, Any]) -> list[Part]:
    parts = [part for tool in request.get("tools") or [] for part in _tool_parts(dig(tool, "function"))]
    parts += [part for message in request["messages"] for part in _message_parts(message)]
    return [part._replace(text=part.text.strip()) for part in parts if len(part.text.strip()) >= SHORTEST]


def _tool_parts(function: object) -> Iterator[Part]:
    yield Part("a tool's name", str(dig(function, "name")))
    yield Part("a tool's description", str(dig(function, "description") or ""), is_needed=False)
    yield from (
        Part("a tool's parameter", one, is_needed=False) for one in _texts(dig(function, "parameters"))
    )


def _texts(schema: object) -> Iterator[str]:
    yield from strings_in([dig(schema, "description"), dig(schema, "enum")])
    properties = dig(schema, "properties")
    for name, one in properties.items() if isinstance(properties, dict) else ():
        yield from (name, *_texts(one))
    yield from _texts(dig(schema, "items")) if dig(schema, "items") else ()


def _message_parts(message: Mapping[str, Any]) -> Iterator[Part]:
    role, content = message["role"], message.get("content") or ""
    yield Part("earlier reasoning", message.get("reasoning_content") or "", REASONING)
    if isinstance(content, list):
        yield from (Part("a part of a message", str(dig(one, "text")), role) for one in content)
    else:
        yield Part("a tool's result" if role == "tool" else f"a message of the role `{role}`", content, role)
    for call in message.get("tool_calls") or []:
        arguments = loaded(str(dig(call, "function", "arguments")))
        texts = [
            *strings_in(arguments, with_keys=True),
            *re.findall(r"\d+", json.dumps(arguments, ensure_ascii=False)),
        ]
        yield Part("an earlier call's name", str(dig(call, "function", "name")), is_needed=False)
        yield from (Part("an earlier call's argument", text, is_needed=False) for text in texts)
