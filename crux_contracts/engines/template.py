"""A model's own chat template, for the engines that will not render it for us."""

import time

from crux_contracts.documents.chat_template import read_end_token, read_template
from crux_contracts.documents.gguf_header import NotGguf
from crux_contracts.documents.jinja import NotRendered, rendered
from crux_contracts.engines.job import Job
from crux_contracts.engines.protocol import History, Unavailable

_MARK = "\ue000"


def render(job: Job, history: History) -> str:
    """The prompt for a raw route. It has no start token, since the server adds that."""
    template, end_token = _template(job)
    try:
        return rendered(
            template,
            time.strftime,
            messages=history,
            add_generation_prompt=True,
            bos_token="",
            eos_token=end_token,
            **({} if job.thinks is None else {"enable_thinking": job.thinks}),
        )
    except NotRendered as error:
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
