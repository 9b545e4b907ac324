"""An engine's settings for a server behind a gateway, or one that is in use."""

import re
from collections.abc import Iterator
from typing import Annotated

from pydantic import AfterValidator, Field, JsonValue

from crux_contracts.model.base import Closed, Filled, Positive
from crux_contracts.system.credentials import is_distinctive, is_secret_name

SETTINGS = ("headers", "ca_file", "extra", "context", "gentle")
"""Only `adapter: openai` reads these."""

UNDER_TEST = frozenset(
    {
        *("model", "messages", "prompt", "input", "instructions", "system", "stream", "stream_options"),
        *("max_tokens", "max_completion_tokens", "max_output_tokens", "n_predict", "num_predict"),
        *("stop", "stop_sequences", "ignore_eos", "n", "echo", "logprobs", "top_logprobs", "include"),
        *("temperature", "seed", "top_p", "top_k", "min_p", "logit_bias"),
        *("frequency_penalty", "presence_penalty", "repeat_penalty"),
        *("tools", "tool_choice", "parallel_tool_calls", "response_format", "format", "text"),
        *("output_config", "query", "documents"),
    }
)
"""A check compares requests with and without one of these, so a value in every request would defeat it."""

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_OF_THE_BODY = ("content-length", "content-type", "transfer-encoding")


class Gentle(Closed):
    """The limits of one run on a server that is in use. `tokens` counts prompts and replies."""

    requests_per_minute: Annotated[float, Field(gt=0)] = 60
    tokens: Positive = 100_000


def _sendable(headers: dict[str, str]) -> dict[str, str]:
    for name in headers:
        if not _HEADER_NAME.fullmatch(name):  # It is not quoted, since it may be a misplaced value.
            raise ValueError("a header's name has a space, or another character that HTTP forbids")
        if name.lower() in _OF_THE_BODY:
            raise ValueError(f"the header {name} describes the body, so it cannot be set")
        if sum(other.lower() == name.lower() for other in headers) > 1:
            raise ValueError(f"the header {name} is given twice")
    return headers


def _beside_the_checks(extra: dict[str, JsonValue]) -> dict[str, JsonValue]:
    options = extra.get("options")  # ollama has its sampling settings there.
    if taken := UNDER_TEST & {*extra, *(options if isinstance(options, dict) else ())}:
        raise ValueError(f"the checks set `{min(taken)}` or leave it out on purpose, so it cannot be extra")
    for name, text in _texts(extra):
        if is_secret_name(name) and is_distinctive(text):
            raise ValueError(f"`{name}` looks like a secret, and requests are stored; send it as a header")
    return extra


def _texts(fields: dict[str, JsonValue]) -> Iterator[tuple[str, str]]:
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from _texts(value)
        elif isinstance(value, str):
            yield name, value


Headers = Annotated[dict[str, Filled], AfterValidator(_sendable)]
Extra = Annotated[dict[str, JsonValue], AfterValidator(_beside_the_checks)]
