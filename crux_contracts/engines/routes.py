"""The routes on which a prompt's cell asks for a reply: what is sent, and what was seen."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from crux_contracts.apis.content import NOT_TEXT, Chunk, Content, Usage
from crux_contracts.apis.registry import api_at
from crux_contracts.engines.job import Job
from crux_contracts.engines.protocol import History, Setup, Unavailable
from crux_contracts.model.config import Comparator
from crux_contracts.model.observation import Observation, ToolCall

CHAT, COMPLETIONS = "/v1/chat/completions", "/v1/completions"
OLLAMA_CHAT, OLLAMA_GENERATE = "/api/chat", "/api/generate"
ROUTES = (CHAT, COMPLETIONS, OLLAMA_CHAT, OLLAMA_GENERATE)

Render = Callable[[History], str]


def route_of(job: Job, setup: Setup, served: Iterable[str] = ROUTES) -> str:
    """A comparator that lacks a route stands in with its chat route. The subject may not."""
    route = job.request.route or CHAT
    if route not in ROUTES:
        raise Unavailable(f"{route} is none of the routes {', '.join(ROUTES)}")
    return CHAT if isinstance(setup.settings, Comparator) and route not in served else route


def thinking_switch(job: Job) -> dict[str, Any]:
    return {} if job.thinks is None else {"chat_template_kwargs": {"enable_thinking": job.thinks}}


def sampling_options(job: Job) -> dict[str, Any]:
    """Always the temperature, as ollama samples without it. `top_k` only if set, as some refuse it."""
    return job.request.sampling.model_dump(exclude_none=True)


def request_body(job: Job, route: str, model: str, history: History, render: Render) -> dict[str, Any]:
    body: dict[str, Any] = {"model": model, "stream": job.request.stream} | _body(job, route, history, render)
    parameters = job.request.parameters
    return body | ({"options": body["options"] | parameters} if "options" in body else parameters)


def _body(job: Job, route: str, history: History, render: Render) -> dict[str, Any]:
    if route in (CHAT, COMPLETIONS):
        # Not `max_completion_tokens`, which ollama ignores.
        body = sampling_options(job) | {"max_tokens": job.budget}
        body |= {"stream_options": {"include_usage": True}} if job.request.stream else {}
        if route == CHAT:
            return body | {"messages": history} | thinking_switch(job)
        return body | {"prompt": render(history)}
    body = {"options": sampling_options(job) | {"num_predict": job.budget, "num_ctx": job.context}}
    body |= {} if job.thinks is None else {"think": job.thinks}
    if route == OLLAMA_CHAT:
        return body | {"messages": history}
    if len(history) == 1:
        return body | {"prompt": history[0]["content"]}
    return body | {"prompt": render(history), "raw": True}


def decoded(route: str, chunks: Sequence[Chunk], *, is_stream: bool) -> Content:
    """Empty for a route that is no API's."""
    api = api_at(route)
    return api.decode(chunks, is_stream=is_stream) if api else Content()


def read_reply(job: Job, route: str, stream: bool, chunks: Sequence[Chunk]) -> Observation:
    """For a response whose status was 200. Whatever text came is kept beside a fault."""
    content = decoded(route, chunks, is_stream=stream)
    choice, usage = content.first, content.usage or Usage()
    # ollama may end a reply and give no reason.
    finish = choice.finish or (content.ended and route in (OLLAMA_CHAT, OLLAMA_GENERATE))
    return Observation(
        status=0,
        fault=_fault(content, stream, has_finish=bool(finish)),
        text=choice.text if choice.text or choice.reasoning else None,
        reasoning=choice.reasoning or None,
        finish=job.finish(finish, usage.completion_tokens),
        finish_reason=choice.finish,
        prompt_tokens=usage.prompt_tokens,
        completion_tokens=usage.completion_tokens,
        tool_calls=[ToolCall(name=one.name, arguments=one.arguments) for one in choice.tool_calls] or None,
        stdout=b"".join(chunk.content for chunk in chunks).decode(errors="replace"),
        **(_speed(content, usage.completion_tokens) if stream and content.arrivals else {}),
    )


def _fault(content: Content, stream: bool, *, has_finish: bool) -> str | None:
    """Known failures quote these words."""
    failure, choice, prefix = content.failure, content.first, "stream_" if stream else ""
    if failure and failure.kind == "error":
        return f"{prefix}error: {failure.message}"
    if failure and failure.kind == "unparseable":
        return f"unparseable: {failure.message}" if failure == NOT_TEXT else "unparseable"
    if stream and not content.ended:
        return "stream_truncated"
    if stream and not content.arrivals:
        return "stream_zero_deltas"
    if not (choice.tool_calls or (choice.text + choice.reasoning).strip()):
        return "empty_text"
    return None if has_finish else f"{prefix}no_finish"


def _speed(content: Content, tokens: int | None) -> dict[str, Any]:
    """Tokens are counted by the engine, as a delta may hold several. A reply in one piece has no rate."""
    span = content.arrivals[-1] - content.arrivals[0]
    # A server holds a tool call back until it has parsed the name, so its pieces say nothing of the rate.
    is_live = span > 0 and not (content.first.tool_calls or content.is_replayed)
    rate = round((tokens - 1) / span, 3) if tokens and tokens > 1 and is_live else None
    return {"first_token_s": round(content.arrivals[0], 4), "decode_rate": rate}
