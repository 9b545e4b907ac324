"""What an engine that scores replies gives back. Plug-ins import it from this path."""

from collections.abc import Mapping
from typing import NamedTuple

Logprobs = Mapping[bytes, float]


class ScoredToken(NamedTuple):
    """One token of the engine's reply.

    `engine` is the top list that the server sent. `reference` is the source weights' own top list after
    the same prefix, with their figure for each token of `engine` added.
    """

    token: bytes
    engine: Logprobs
    reference: Logprobs
