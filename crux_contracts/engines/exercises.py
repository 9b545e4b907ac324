"""What `serve` does with a ready server: one plain exchange, or the request's exercise."""

import json
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
from typing import Any

from crux_contracts.engines.endpoint import Endpoint, Render, request_body
from crux_contracts.engines.job import Job, amended
from crux_contracts.engines.logprobs import TOP_LOGPROBS
from crux_contracts.engines.protocol import History, Unavailable
from crux_contracts.engines.values import as_ids, dig, loaded
from crux_contracts.model.observation import Observation
from crux_contracts.model.request import Tool

_TOKENIZE = "/tokenize"
_EFFECTIVE_CONFIG = "/v1/effective-config"


def serve(endpoint: Endpoint, job: Job, route: str, model: str, render: Render, **extra: Any) -> Observation:
    """`render` makes the prompt of a raw route, and `extra` goes into each body."""

    def body(history: History, **more: Any) -> dict[str, Any]:
        return request_body(job, route, model, history, render) | extra | more

    def ask(history: History, **more: Any) -> Observation:
        return endpoint.generate(job, route, body(history, **more))

    match job.request.exercise:
        case "drift":
            return _in_turn(job, lambda history: ask(history, logprobs=True, top_logprobs=TOP_LOGPROBS))
        case "concurrent":
            return _at_once(job, ask)
        case "tool-call":
            assert job.request.tool is not None
            return ask(job.messages, tools=[_declared(job.request.tool)], tool_choice="required")
        case "hang-up":
            return _hang_up(endpoint, job, route, body(job.others[0])) or _together([ask(job.messages)])
        case "effective-config":
            return _effective_config(endpoint, job)
        case "tokenize":
            return _tokenize(endpoint, job, model)
        case None:
            return job.converse(ask)


def _in_turn(job: Job, ask: Callable[[History], Observation]) -> Observation:
    replies = []
    for history in (job.messages, *job.others):
        replies.append(ask(history))
        if _broke(replies[-1]):
            break
    return _together(replies)


def _at_once(job: Job, ask: Callable[[History], Observation]) -> Observation:
    histories = [job.messages, *job.others]
    all_ready = Barrier(len(histories))

    def ask_with_the_rest(history: History) -> Observation:
        all_ready.wait()
        return ask(history)

    with ThreadPoolExecutor(len(histories)) as clients:
        return _together(list(clients.map(ask_with_the_rest, histories)))


def _together(replies: Sequence[Observation]) -> Observation:
    """The first that broke, or else all their texts in `turns` and all their bodies in `stdout`."""
    if broken := next(filter(_broke, replies), None):
        return broken
    turns, bodies = [seen.text or "" for seen in replies], "\n".join(seen.stdout or "" for seen in replies)
    return Observation(status=0, command=replies[-1].command, turns=turns, stdout=bodies)


def _broke(seen: Observation) -> bool:
    return bool(seen.fault or seen.exceeded)


def _hang_up(endpoint: Endpoint, job: Job, route: str, body: dict[str, Any]) -> Observation | None:
    """Closes the connection in the middle of a reply. Returns what broke before that, if anything did."""
    exchange = endpoint.exchange(route, body, job.remaining_s, hang_up=lambda sent: sent.count(b"data:") > 2)
    if exchange.broken is None and (b"[DONE]" in exchange.body or exchange.body.count(b"data:") <= 2):
        raise Unavailable("the reply was over before the client could hang up")
    return exchange.broken


def _effective_config(endpoint: Endpoint, job: Job) -> Observation:
    exchange = endpoint.exchange(_EFFECTIVE_CONFIG, None, job.remaining_s)
    seen = Observation(
        status=0, command=["GET", _EFFECTIVE_CONFIG], stdout=exchange.body.decode(errors="replace")
    )
    return exchange.broken or amended(seen, text=json.dumps(dig(loaded(exchange.body), "parity")))


def _tokenize(endpoint: Endpoint, job: Job, model: str) -> Observation:
    """apr reads `text`, llama-server `content` and vLLM `prompt`."""
    body = dict.fromkeys(("text", "content", "prompt"), job.text) | {
        "model": model,
        "add_special_tokens": False,
    }
    exchange = endpoint.exchange(_TOKENIZE, body, job.remaining_s)
    if exchange.broken and (exchange.broken.fault or "").startswith("http_404"):
        raise Unavailable(f"the server has no {_TOKENIZE} route")
    reply = loaded(exchange.body)
    ids = as_ids(dig(reply, "token_ids") or dig(reply, "tokens") or None)
    seen = Observation(status=0, command=["POST", _TOKENIZE], stdout=exchange.body.decode(errors="replace"))
    return exchange.broken or amended(seen, ids=ids, fault=None if ids else "unparseable")


def _declared(tool: Tool) -> dict[str, Any]:
    parameters = {
        "type": "object",
        "properties": {name: {"type": "string"} for name in tool.parameters},
        "required": tool.parameters,
        "additionalProperties": False,
    }
    return {"type": "function", "function": tool.model_dump() | {"parameters": parameters}}
