"""`evidence/release/surface-ratchet.json`: ceilings on what the surface leaves undeclared."""

from typing import Literal

from pydantic import Field

from crux_contracts.model.base import Count, Tolerant


class Ratchet(Tolerant):
    """`derive` lowers a ceiling to the count that it finds, and never raises one."""

    format: Literal["apr-release-surface-ratchet/v1"] = Field(alias="schema")
    unknown_args: Count
    stdin_undeclared: Count

    @property
    def ceilings(self) -> dict[str, int]:
        return {"unknown_args": self.unknown_args, "stdin_undeclared": self.stdin_undeclared}
