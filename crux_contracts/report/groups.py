"""Findings folded by rule and cause, and the few words that stand for each group."""

import re
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import NamedTuple

from crux_contracts.findings import Finding, Location, Severity
from crux_contracts.report.wording import hint_of, title_of

NAMED_IN_FULL = 10
"""A group of up to this many names every member."""

_SAMPLE = 3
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
        """Each distinct hint; where they are many, those of the first members."""
        hints = [hint for hint in dict.fromkeys(map(hint_of, self.findings)) if hint]
        return hints if len(hints) <= NAMED_IN_FULL else hints[:_SAMPLE]

    @property
    def locations(self) -> list[Location]:
        return [place for place in dict.fromkeys(finding.location for finding in self.findings) if place]

    def singly(self) -> list["Group"]:
        return [self._replace(findings=[finding]) for finding in self.findings]


def grouped(findings: Iterable[Finding]) -> list[Group]:
    """Errors before warnings, a rule's groups together, and otherwise in the order of finding."""
    members: dict[tuple[Severity, str, str | None], list[Finding]] = {}
    for finding in findings:
        members.setdefault((finding.severity, finding.rule, finding.cause), []).append(finding)
    groups = [Group(*key, found) for key, found in members.items()]
    rank = {rule: index for index, rule in enumerate(dict.fromkeys(group.rule for group in groups))}
    return sorted(groups, key=lambda group: (group.severity != "error", rank[group.rule]))


def statement(finding: Finding) -> str:
    """The finding's message, made to name its cell."""
    if finding.cell is None or finding.cell in finding.message:
        return finding.message
    return f"{finding.cell}: {finding.message}"


def subject(finding: Finding) -> str | None:
    """What a finding is about: its cell, or the name before its cause in a message `name: cause...`."""
    name, found, _ = finding.message.partition(f": {finding.cause}")
    return finding.cell or (name if found and finding.cause else None)


def named(group: Group) -> tuple[Sequence[Finding], str | None]:
    """The members to name, and what to say of the rest."""
    findings = group.findings
    if len(findings) <= NAMED_IN_FULL:
        return findings, None
    # Cells with one cause are alike; other findings each have to be fixed by hand.
    shown = findings[: _SAMPLE if findings[0].cell else NAMED_IN_FULL]
    return shown, f"and {len(findings) - len(shown)} more; --format json lists them all"


def placed(finding: Finding) -> str:
    return f"{finding.location}: {statement(finding)}" if finding.location else statement(finding)


def _shared(sentences: Sequence[Sequence[str]]) -> int:
    """How many words all of them begin with."""
    return len(list(takewhile(lambda words: len(set(words)) == 1, zip(*sentences, strict=False))))


def merged(texts: Sequence[str]) -> str | None:
    """One sentence for several that differ in one word: `{a, b} has no receipt`. Else None."""
    words = [_WORD.findall(text) for text in dict.fromkeys(texts)]
    if len(words) == 1:
        return texts[0]
    head = _shared(words)
    tail = _shared([each[head:][::-1] for each in words])
    if any(len(each) != head + 1 + tail for each in words):
        return None
    names = [each[head] for each in words]
    mark = names[0][-1] if names[0][-1] in ":;,." and len({name[-1] for name in names}) == 1 else ""
    listed = ", ".join(name.removesuffix(mark) for name in names)
    return f"{''.join(words[0][:head])}{{{listed}}}{mark}{''.join(words[0][head + 1 :])}"
