"""The parts of the readiness contract that concern tags."""

from typing import Annotated

from pydantic import Field

from crux_contracts.model.base import Closed, Filled, Name


class TagRule(Closed):
    """Tags that match the glob `pattern` are releases and need `profile`. The first match counts."""

    pattern: Filled
    profile: Name


class Weakening(Closed):
    """The written reason for one lowering of the bar, or for several, each named as `diff` names it."""

    change: Filled | Annotated[list[Filled], Field(min_length=1)]
    reason: Filled

    @property
    def changes(self) -> list[str]:
        return [self.change] if isinstance(self.change, str) else self.change
