"""Where, under the URL that a user gives, the OpenAI API is."""

import re
from urllib.parse import urlsplit

from crux_contracts.apis.registry import path_as_sent
from crux_contracts.documents.json_values import dig, loaded
from crux_contracts.engines.endpoint import Endpoint, Response
from crux_contracts.engines.routes import CHAT

MODELS = "/v1/models"
FINDING_S = 5


def api_root(url: str) -> str:
    """Without the query."""
    return _without_route(url).removesuffix("/v1")


def query_of(url: str) -> str:
    return url.partition("?")[2]


def _without_route(url: str) -> str:
    url = url.partition("?")[0].rstrip("/")
    return url.removesuffix("/models" if url.endswith(MODELS) else "/chat/completions")


def is_base(endpoint: Endpoint, url: str) -> bool:
    """Whether the API is right under a URL's path, as the `openai` client has it, and not under `/v1`."""
    path = urlsplit(_without_route(url)).path
    if path.endswith("/v1"):
        return False
    if urlsplit(url).path.rstrip("/").endswith("/chat/completions"):
        return True
    if not path:
        is_absent = endpoint.exchange(MODELS, None, FINDING_S).is_absent
        return is_absent and _lists_models(endpoint.exchange("/models", None, FINDING_S))
    for route, body in ((MODELS, None), (CHAT, "{}")):  # Not every server lists its models.
        below = endpoint.exchange(route, body, FINDING_S)
        if _lists_models(below):
            return False
        if below.broke:
            break
        direct = endpoint.exchange(path_as_sent(route, is_base=True), body, FINDING_S)
        if _lists_models(direct) or below.is_absent != direct.is_absent:
            return _lists_models(direct) or below.is_absent
        if below.status == 403 and direct.status not in (None, 401, 403):  # A gateway's word for no route.
            return True
        if not (below.is_absent or below.status == 403):
            break
    return re.search(r"/v[0-9]+$", path) is not None


def _lists_models(response: Response) -> bool:
    return isinstance(dig(loaded(response.body), "data"), list)
