"""What the APIs of encoders share: each input gets one result, which is a vector or a score."""

import math
from collections.abc import Callable, Iterable, Sequence

from crux_contracts.apis.content import Chunk, Content, Failure, Json, Result, Usage
from crux_contracts.apis.events import Unreadable, whole_body
from crux_contracts.documents.json_values import message_content

_OF_CHAT = ("messages", "max_tokens", "temperature")
_LARGEST = 1e39
"""Past what 32 bits hold."""


def without_chat(request: Json) -> tuple[Json, str | None]:
    """A request in the chat API's words, such as one that asks if the server lives, stands for its text."""
    text = str(message_content(request["messages"][-1])) if "messages" in request else None
    return {name: value for name, value in request.items() if name not in _OF_CHAT}, text


def read_results(
    chunks: Sequence[Chunk],
    results: Callable[[Json], Iterable[Result]],
    usage: Callable[[Json], Usage | None],
) -> Content:
    try:
        body = next(whole_body(chunks)).data or {}
        found = list(results(body))
    except Unreadable as error:
        return Content(failure=error.failure)
    failure = None if found else Failure("empty", "the response holds no result")
    return Content(usage=usage(body), events=[body], ended=True, failure=failure, results=found)


def numbers(values: object, what: str) -> tuple[float, ...]:
    """Raises `Unreadable`. A server writes NaN as null, or as a word that JSON lacks."""
    if not (isinstance(values, list | tuple) and values):
        raise Unreadable("unparseable", f"{what} is not a list of numbers")
    if not all(type(one) in (int, float) and abs(one) < _LARGEST and math.isfinite(one) for one in values):
        raise Unreadable("unparseable", f"{what} holds something that is no finite number")
    return tuple(map(float, values))
