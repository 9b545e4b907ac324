"""A GGUF's own chat template, for the engines that will not render it for us."""

import functools
import json
import time
from pathlib import Path
from typing import NoReturn

from crux_contracts.documents.gguf_header import NotGguf, read_header
from crux_contracts.engines.job import Job
from crux_contracts.engines.protocol import History, Unavailable

_MARK = "\ue000"


def render(job: Job, history: History) -> str:
    """The prompt for a raw route. It has no start token, since the server adds that."""
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    template, end_token = _template(job.model, job.request.model)
    jinja = ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    jinja.filters["tojson"] = functools.partial(json.dumps, ensure_ascii=False)
    try:
        return jinja.from_string(template).render(
            {} if job.thinks is None else {"enable_thinking": job.thinks},
            messages=history,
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


@functools.lru_cache(maxsize=8)
def _template(model: Path, _digest: str | None) -> tuple[str, str]:
    try:
        metadata = read_header(model).metadata
    except (NotGguf, OSError) as error:
        raise Unavailable(f"{model.name} has no chat template to read: {error}") from error
    template, end_id = metadata.get("tokenizer.chat_template"), metadata.get("tokenizer.ggml.eos_token_id")
    if not isinstance(template, str):
        raise Unavailable(f"{model.name} holds no chat template")
    if "eos_token" not in template or not isinstance(end_id, int):
        return template, ""
    from gguf import GGUFReader  # slow, as it reads the whole vocabulary

    try:
        return template, str(GGUFReader(model).fields["tokenizer.ggml.tokens"].contents(end_id))
    except (ValueError, LookupError) as error:
        raise Unavailable(f"{model.name} does not spell its end token") from error


def _refuse(message: str) -> NoReturn:
    raise ValueError(message)
