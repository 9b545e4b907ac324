"""Findings folded by rule and cause, and the few words that stand for each group."""

import re
from collections.abc import Iterable, Sequence
from os.path import commonprefix
from typing import NamedTuple

from crux_contracts.findings import Finding, Location, Severity
from crux_contracts.report.wording import hint_of, title_of

NAMED_IN_FULL = 10
"""A group of up to this many names every member."""

_WORD = re.compile(r"\s+|[^\s]+")


class Group(NamedTuple):
    severity: Severity
    rule: str
    cause: str | None
    findings: Sequence[Finding]

    @property
    def headline(self) -> str:
        """What all members have in common."""
        return self.cause or title_of(self.rule)

    @property
    def hints(self) -> list[str]:
        return [hint for hint in dict.fromkeys(map(hint_of, self.findings)) if hint]

    @property
    def locations(self) -> list[Location]:
        return [place for place in dict.fromkeys(finding.location for finding in self.findings) if place]


def grouped(findings: Iterable[Finding]) -> list[Group]:
    """Errors before warnings, and otherwise in the order in which they were found."""
    members: dict[tuple[Severity, str, str | None], list[Finding]] = {}
    for finding in findings:
        members.setdefault((finding.severity, finding.rule, finding.cause), []).append(finding)
    groups = [Group(*key, found) for key, found in members.items()]
    return sorted(groups, key=lambda group: group.severity != "error")


def statement(finding: Finding) -> str:
    """The finding's message, made to name its cell."""
    if finding.cell is None or finding.cell in finding.message:
        return finding.message
    return f"{finding.cell}: {finding.message}"


def merged(texts: Sequence[str]) -> str | None:
    """One sentence for several that differ in one word: `{a, b} has no receipt`. Else None."""
    words = [_WORD.findall(text) for text in dict.fromkeys(texts)]
    if len(words) == 1:
        return texts[0]
    head = len(commonprefix(words))
    tail = len(commonprefix([each[head:][::-1] for each in words]))
    if any(len(each) != head + 1 + tail for each in words):
        return None
    names = [each[head] for each in words]
    mark = names[0][-1] if names[0][-1] in ":;,." and len({name[-1] for name in names}) == 1 else ""
    listed = ", ".join(name.removesuffix(mark) for name in names)
    return f"{''.join(words[0][:head])}{{{listed}}}{mark}{''.join(words[0][head + 1 :])}"
