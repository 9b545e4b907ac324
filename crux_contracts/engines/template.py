"""A model's own chat template, for the engines that will not render it for us."""

import functools
import json
import time
from typing import TYPE_CHECKING, NoReturn

from crux_contracts.documents.chat_template import read_end_token, read_template
from crux_contracts.documents.gguf_header import NotGguf
from crux_contracts.engines.job import Job
from crux_contracts.engines.protocol import History, Unavailable

if TYPE_CHECKING:
    from jinja2 import Environment, Template

_MARK = "\ue000"


def render(job: Job, history: History) -> str:
    """The prompt for a raw route. It has no start token, since the server adds that."""
    template, end_token = _template(job)
    try:
        return _compiled(template).render(
            {} if job.thinks is None else {"enable_thinking": job.thinks},
            messages=history,
            tools=None,
            documents=None,
            add_generation_prompt=True,
            bos_token="",
            eos_token=end_token,
            raise_exception=_refuse,
            strftime_now=time.strftime,
        )
    except Exception as error:  # a template is a program, and can fail in any way
        raise Unavailable(f"the chat template of {job.model.name} does not render: {error}") from error


def default_system_prompt(job: Job) -> str | None:
    """What the template says for the system when no message does."""
    asked = [{"role": "user", "content": "?"}]
    try:
        plain, marked = render(job, asked), render(job, [{"role": "system", "content": _MARK}, *asked])
    except Unavailable:
        return None
    before, found, after = marked.partition(_MARK)
    if found and plain.startswith(before) and plain[len(before) :].endswith(after):
        return plain[len(before) :].removesuffix(after) or None
    return None


def _template(job: Job) -> tuple[str, str]:
    try:
        template = read_template(job.model)
        end_token = read_end_token(job.model) if template and "eos_token" in template else ""
    except (NotGguf, OSError) as error:
        raise Unavailable(f"{job.model.name} has no chat template to read: {error}") from error
    if template is None:
        raise Unavailable(f"{job.model.name} holds no chat template")
    if end_token is None:
        raise Unavailable(f"{job.model.name} does not spell its end token")
    return template, end_token


@functools.lru_cache(maxsize=4)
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

    jinja = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[loopcontrols, Generation]
    )
    jinja.filters["tojson"] = functools.partial(json.dumps, ensure_ascii=False)
    return jinja


def _refuse(message: str) -> NoReturn:
    raise ValueError(message)
