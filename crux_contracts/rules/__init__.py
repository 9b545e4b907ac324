"""The catalogue of rules: one TOML file an area, one table a rule id."""

from functools import cache
from pathlib import Path
from typing import NamedTuple


class Rule(NamedTuple):
    id: str
    area: str
    title: str
    reason: str
    example: str
    remedy: str


@cache
def catalogue() -> dict[str, Rule]:
    import tomllib  # a report without findings needs no rule

    return {
        rule_id: Rule(rule_id, path.stem, **entry)
        for path in sorted(Path(__file__).parent.glob("*.toml"))
        for rule_id, entry in tomllib.loads(path.read_text(encoding="utf-8")).items()
    }
