"""The kinds of case that `fuzz` generates. Each is a section of a file of cases, and has its check."""

from collections.abc import Sequence
from typing import NamedTuple

from crux_contracts.apis.content import Json
from crux_contracts.digest import digest_data
from crux_contracts.errors import CannotJudge
from crux_contracts.model.wording import did_you_mean


class Section(NamedTuple):
    """`batch` is how many cases it gets in one turn. Most are tried with the plainest template alone."""

    name: str
    check: str
    noun: str
    batch: int
    is_for_each_template: bool = False
    is_for_the_random_model: bool = False

    def named(self, case: Json) -> Json:
        return {"name": f"{self.noun}-{digest_data(case)[:8]}", **case}


REPLIES = Section("replies", "parse", "reply", 48, is_for_each_template=True)
SECTIONS = (
    REPLIES,
    Section("prompts", "render", "prompt", 18, is_for_each_template=True),
    Section("schemas", "grammar", "schema", 18),
    Section("rolls", "sampling", "roll", 24),
    Section("sequences", "state", "sequence", 9, is_for_the_random_model=True),
)


def sections_of(checks: Sequence[str]) -> list[Section]:
    """All, if no check is named."""
    offered = [one.check for one in SECTIONS]
    for name in (one for one in checks if one not in offered):
        why = f"no cases are generated for `{name}`{did_you_mean(name, offered)}"
        raise CannotJudge(why, f"--only takes {', '.join(offered)}.")
    return [one for one in SECTIONS if one.check in (checks or offered)]
