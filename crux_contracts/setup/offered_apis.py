"""Which APIs a server offers."""

from collections.abc import Callable

from crux_contracts.apis.content import Json
from crux_contracts.apis.registry import CHAT, api_named, api_names
from crux_contracts.engines.endpoint import Response
from crux_contracts.engines.serving import SHORT_REQUEST


def offered_apis(post: Callable[[str, Json], Response]) -> list[str]:
    """A route is there if it answers otherwise than one that we made up, even with an error or a hang.

    The chat API counts as offered unless only others are, so that its checks say what is wrong with it.
    """
    offered = []
    for name in api_names():
        if name == CHAT:
            continue
        api = api_named(name)
        body = api.encode(SHORT_REQUEST)
        if (real := post(api.path, body)).is_absent:
            continue
        made_up = post(f"{api.path}-no-such-route", body)
        if (real.status, real.broke) != (made_up.status, made_up.broke):
            offered.append(name)
        elif real.status is None:
            break  # Each further try would cost another wait.
    lacks_chat = offered and post(api_named(CHAT).path, SHORT_REQUEST).is_absent
    return offered if lacks_chat else [CHAT, *offered]
