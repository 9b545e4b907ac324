"""The kinds of case that `fuzz` generates. Each is a section of a file of cases, and has its check."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from crux_contracts.apis.content import Json
from crux_contracts.digest import digest_data
from crux_contracts.errors import CannotJudge
from crux_contracts.findings import Finding
from crux_contracts.judge.api_check import ApiCheck
from crux_contracts.model.check import check_class
from crux_contracts.model.wording import did_you_mean

SCHEMA = "crux-echo-cases/v1"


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

    def check_with(self, case: Json) -> tuple[ApiCheck, list[Finding]]:
        """Its check, as if a file of cases held only this one, and the mistakes that it sees in it."""
        content = json.dumps({"schema": SCHEMA, self.name: [case]}).encode()
        check = check_class(self.check).model_validate({"files": ["generated.json"]})
        assert isinstance(check, ApiCheck)
        return check.with_files(lambda _: content)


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
