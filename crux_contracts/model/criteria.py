"""What a cell must show to be GREEN. The plan states it and the judge applies it."""

from typing import Literal

from crux_contracts.digest import digest_data
from crux_contracts.model.base import Closed
from crux_contracts.model.config import Family
from crux_contracts.model.prompts import Oracle
from crux_contracts.model.request import Corroboration, Lane, Tool

Owes = Literal[
    "exit",
    "memory-refusal",
    "gpu-refusal",
    "output",
    "answer",
    "ids",
    "rendered",
    "greedy",
    "parity",
    "drift",
    "parity-report",
    "tool-call",
    "own-replies",
]


class Limits(Closed):
    """What the thresholds file asks of one cell's figures."""

    min_tokens: int = 1
    min_cosine: float | None = None
    max_mean_kl: float | None = None
    max_perplexity_ratio: float | None = None
    min_top1: float | None = None


class Criteria(Closed):
    """What the subject owes, by `owes`:

    - `exit`: it ends with `status`. With None, it ends by itself with any status but 0.
    - `memory-refusal`: it ends by itself with any status but 0, and says that memory is short.
    - `gpu-refusal`: the same, with no reply, and it says that it has no GPU.
    - `output`: it ends with 0, on `lane` if one is given, and its output has a digest.
    - `answer`: `turns` replies on `lane`, the last right by `oracle`, corroborated by `comparators`.
      An echo of the user's turns, `asked`, is no part of a reply.
    - `ids`, `rendered`: that value, equal to every comparator's.
    - `greedy`: generated ids; where they part from a comparator's is reported, not judged.
    - `parity`, `drift`: figures within `limits`, against its one comparator or, with none, itself.
    - `parity-report`: a sound `parity` object in its server's effective configuration.
    - `tool-call`: calls of `tool`, with valid arguments.
    - `own-replies`: `turns` replies, each with its own of `words` and no other.
    """

    owes: Owes
    subject: str
    comparators: dict[str, Family | None] = {}
    corroboration: Corroboration = "any"
    status: int | None = 0
    lane: Lane | None = None
    oracle: Oracle | None = None
    asked: list[str] = []
    turns: int = 1
    thinking: bool = False
    min_prompt_tokens: int | None = None
    limits: Limits | None = None
    tool: Tool | None = None
    words: list[str] = []

    def digest(self) -> str:
        return digest_data(self.model_dump(exclude_defaults=True))
