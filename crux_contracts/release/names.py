"""What a tag's name says: whether it is a release, the profile that it needs, and its version."""

import re
from collections.abc import Iterable

from crux_contracts.model.base import Name, Tolerant
from crux_contracts.model.readiness import Readiness
from crux_contracts.model.tagging import TagRule
from crux_contracts.system.patterns import glob_matches

DEFAULT_PATTERN = "v*"

_DOTTED = re.compile(r"[0-9]\.[0-9]")


class TagContract(Tolerant):
    """As much of a readiness contract as says which tags are releases. The rest of it may be broken."""

    default: Name
    tags: list[TagRule] = []


def rules_of(contract: TagContract | Readiness) -> list[TagRule]:
    return contract.tags or [TagRule(pattern=DEFAULT_PATTERN, profile=contract.default)]


def rule_for(name: str, rules: Iterable[TagRule]) -> TagRule | None:
    return next((rule for rule in rules if glob_matches(rule.pattern, name)), None)


def names_version(name: str, version: str) -> bool:
    """`v1.2.3`, `engine/1.2.3` and `v1.2.3-rc1` all name the version 1.2.3. `v11.2.3` does not."""
    number = re.sub(r"^v(?=[0-9])", "", version)
    found = re.fullmatch(rf"(|.*?[^0-9.]){re.escape(number)}(-[A-Za-z].*|\+.+)?", name)
    return found is not None and not _DOTTED.search(found[1])
