"""What a cell must show to be GREEN. The plan states it and the judge applies it."""

from typing import Literal

from pydantic import Field, SerializeAsAny

from crux_contracts.digest import digest_data
from crux_contracts.model.adapters import Override
from crux_contracts.model.base import Closed
from crux_contracts.model.check import Check
from crux_contracts.model.config import Family
from crux_contracts.model.intended import IntendedChange
from crux_contracts.model.job_check import JobCheck
from crux_contracts.model.oracle import Oracle
from crux_contracts.model.prompts import Prompt
from crux_contracts.model.readiness import Proof
from crux_contracts.model.request import Corroboration, Lane, Request
from crux_contracts.model.variant import Variant

Owes = Literal["exit", "memory-refusal", "http-refusal", "output", "answer", "parity", "drift", "check"]


class Limits(Closed):
    """What the thresholds file asks of one cell's figures."""

    min_tokens: int = 1
    min_cosine: float | None = None
    max_mean_kl: float | None = None
    max_perplexity_ratio: float | None = None
    min_top1: float | None = None


class CheckCase(Closed):
    """A check with its options, and the request of one of its cells."""

    name: str
    check: SerializeAsAny[Check]
    request: Request
    for_comparators: Request = Field(exclude=True)
    files: str | None = None
    prompt: Prompt | None = Field(None, exclude=True)


class Varied(Closed):
    """The `groups` of flags under which a `case`, such as `stop/chat/word`, runs.

    `without` is the same case without them. With no groups, it is on the echo model that has one layer.
    The one that `is_control` has no groups. Its server gets a flag that does not exist, and must not start.
    """

    groups: list[Variant]
    case: str
    without: CheckCase | None = None
    is_control: bool = False


class Criteria(Closed):
    """What the subject owes, by `owes`:

    - `exit`: it ends with `status`. With None, it ends by itself with any status but 0.
    - `memory-refusal`: it ends by itself with any status but 0, and says that memory is short.
    - `http-refusal`: its server answers with a 4xx.
    - `output`: it ends with 0, on `lane` if one is given, and its output has a digest.
    - `answer`: `turns` replies on `lane`, the last right by `oracle`, corroborated by `comparators`.
      An echo of the user's turns, `asked`, is no part of a reply. It ends with `finish`, if that is given.
    - `parity`, `drift`: figures within `limits`, against its one comparator or, with none, itself.
    - `check`: whatever the judge of that `check` accepts. A `variant` answers only for what it changes.

    `outputs` are the paths under `{scratch}` that a command must write. `overrides` names, by engine, a
    switch whose use makes its evidence invalid. `unproven` is what the contract says cannot be proved on the
    cell's host. `budget` is the token limit of a reply, if the subject is given one. `intended` are the
    contract's changes that name the cell. The digest leaves them out, as does a receipt's verdict.
    """

    owes: Owes
    subject: str
    comparators: dict[str, Family | None] = {}
    corroboration: Corroboration = "any"
    status: int | None = 0
    lane: Lane | None = None
    oracle: SerializeAsAny[Oracle] | None = None
    asked: list[str] = []
    turns: int = 1
    thinking: bool = False
    min_prompt_tokens: int | None = None
    finish: str | None = None
    limits: Limits | None = None
    outputs: list[str] = []
    check: CheckCase | None = None
    variant: Varied | None = None
    unproven: list[Proof] = []
    budget: int | None = Field(None, exclude=True)
    overrides: dict[str, Override] = Field({}, exclude=True)
    intended: list[IntendedChange] = Field([], exclude=True)

    @property
    def owes_a_refusal(self) -> bool:
        return (
            self.check.check.expects_failure
            if self.check
            else self.owes.endswith("-refusal") or self.status != 0
        )

    @property
    def has_references(self) -> bool:
        """Whether its comparators work on what the subject gave, and not on the request."""
        check = self.check and self.check.check
        return self.owes in ("parity", "drift") or (isinstance(check, JobCheck) and check.needs_reference)

    def digest(self) -> str:
        return digest_data(self.model_dump(exclude_defaults=True))
