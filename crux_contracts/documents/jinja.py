"""Renders a chat template as transformers does, in Jinja's sandbox."""

import functools
import json
from collections.abc import Callable
from typing import TYPE_CHECKING, NoReturn

if TYPE_CHECKING:
    from jinja2 import Environment, Template


class NotRendered(Exception):
    """A template is a program, and can fail in any way."""


def rendered(template: str, strftime: Callable[[str], str], **variables: object) -> str:
    """`strftime` writes the date."""
    given = {"tools": None, "documents": None, "raise_exception": _refuse, "strftime_now": strftime}
    try:
        return _compiled(template).render(given | variables)
    except Exception as error:
        raise NotRendered(str(error)) from error


@functools.lru_cache(maxsize=256)  # A run goes through all its templates four times before the first case.
def _compiled(template: str) -> "Template":
    return _jinja().from_string(template)


@functools.cache
def _jinja() -> "Environment":
    """With what transformers gives a template."""
    from jinja2 import nodes
    from jinja2.ext import Extension, loopcontrols
    from jinja2.parser import Parser
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    class Generation(Extension):
        """`{% generation %}` marks the text that training learns from, and changes none of it."""

        tags = {"generation"}

        def parse(self, parser: Parser) -> nodes.Node:
            parser.stream.skip()
            return nodes.Scope(parser.parse_statements(("name:endgeneration",), drop_needle=True))

    class Sandbox(ImmutableSandboxedEnvironment):
        def handle_exception(self, source: str | None = None) -> NoReturn:
            """Jinja would rewrite the traceback of a rendering, which is slow, and we drop it."""
            if source is not None:
                super().handle_exception(source)
            raise

    jinja = Sandbox(trim_blocks=True, lstrip_blocks=True, extensions=[loopcontrols, Generation])
    jinja.filters["tojson"] = functools.partial(json.dumps, ensure_ascii=False)
    return jinja


def _refuse(message: str) -> NoReturn:
    raise ValueError(message)
