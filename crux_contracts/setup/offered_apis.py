"""Which APIs a server offers."""

import re
from collections.abc import Callable, Sequence

from crux_contracts.apis.content import Json
from crux_contracts.apis.registry import CHAT, api_named, api_names, generating
from crux_contracts.engines.endpoint import Response
from crux_contracts.engines.serving import SHORT_REQUEST

Post = Callable[[str, Json], Response]

_COSINE_ERROR = 0.001
_DECLINES = re.compile(r"not support|unsupported|only (supports?|for) embed", re.IGNORECASE)
"""llama-server says so with a 500, and ollama with a 400. Any other error may be a broken chat."""


def offered_apis(post: Post, told: Sequence[str] = ()) -> list[str]:
    """`told` has the API of an encoder that the server's command turns on.

    An engine has the same routes for every model, and fails on those that its model is not for. So an
    encoder's API counts only if it gives a result, and then chat is left out only if the server declines it.
    """
    offered, responses = _routes(post)
    encoding = _working([name for name in offered if name not in generating(offered)], responses)
    offered = generating(offered)
    if not (offered or encoding or told):
        return [CHAT]
    chat = post(api_named(CHAT).path, SHORT_REQUEST)
    generates = any(one.status in (200, None) for one in (chat, *(responses[name] for name in offered)))
    if told and (set(told) & set(encoding) or not generates):
        return list(told)
    if encoding and not generates and (chat.is_absent or _DECLINES.search(chat.text)):
        return encoding
    return [*([] if chat.is_absent and offered else [CHAT]), *offered, *encoding]


def _routes(post: Post) -> tuple[list[str], dict[str, Response]]:
    """A route is there if it answers otherwise than one that we made up, even with an error or a hang.

    The chat API is not asked. It counts unless only others do, so that its checks say what is wrong with it.
    """
    offered, responses = [], {}
    for name in api_names():
        if name == CHAT:
            continue
        api = api_named(name)
        body = api.encode(SHORT_REQUEST)
        responses[name] = real = post(api.path, body)
        if real.is_absent or (api.task != "generate" and real.status not in (200, None)):
            continue
        made_up = post(f"{api.path}-no-such-route", body)
        if (real.status, real.broke) != (made_up.status, made_up.broke):
            offered.append(name)
        elif real.status is None:
            break  # Each further try would cost another wait.
    return offered, responses


def _working(names: Sequence[str], responses: dict[str, Response]) -> list[str]:
    """llama-server answers a request for embeddings with a reranker too, and the vector means nothing.

    A model that embeds can rerank only by the cosine, which is 1 here, since the query is the document.
    """
    ranking = [name for name in names if api_named(name).task == "rerank"]
    contents = (api_named(name).decode(responses[name].chunks, is_stream=False) for name in ranking)
    scores = [one.values[0] for content in contents for one in content.results]
    return ranking if any(abs(one - 1) > _COSINE_ERROR for one in scores) else list(names)
