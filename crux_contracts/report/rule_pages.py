"""The catalogue of rules, for `explain` and for the manual's rules page."""

import re
from collections.abc import Sequence
from itertools import groupby

from crux_contracts.report.json import dump
from crux_contracts.report.terminal import Terminal
from crux_contracts.rules import Rule

_PREFACE = """# Rules

Every finding names one of these rules, and `crux-contracts explain RULE` prints the same text.
`make docs` writes this page from `crux_contracts/rules/*.toml`.
"""
_CODE_OR_MARKUP = re.compile(r"(`[^`]*`)|[<*_\[|\\]")


def rule_text(rule: Rule, terminal: Terminal) -> str:
    lines = [*terminal.wrap(rule.title, f"{rule.id}: ", "strong", hang=2), ""]
    lines += terminal.wrap(_flowed(rule.reason))
    lines += ["", terminal.paint("Example", "strong")]
    lines += [f"  {line}".rstrip() for line in rule.example.strip("\n").split("\n")]
    lines += ["", terminal.paint("Remedy", "strong"), *terminal.advice(rule.remedy.strip(), "  ")]
    return "\n".join(lines) + "\n"


def index_text(rules: Sequence[Rule], terminal: Terminal) -> str:
    width = max(len(rule.id) for rule in rules) + 2
    return "".join(f"{line}\n" for rule in rules for line in terminal.wrap(rule.title, rule.id.ljust(width)))


def rules_json(rules: Sequence[Rule]) -> str:
    return dump({"schema": "crux-rules/v1", "rules": [rule._asdict() for rule in rules]}, indent=2) + "\n"


def rule_markdown(rule: Rule) -> str:
    example = rule.example.strip("\n")
    return (
        f"### {rule.id}\n\n**{_prose(rule.title)}.** {_prose(rule.reason)}\n\n"
        f"````text\n{example}\n````\n\nRemedy: {_prose(rule.remedy)}\n"
    )


def rules_markdown(rules: Sequence[Rule]) -> str:
    areas = {area: list(members) for area, members in groupby(rules, key=lambda rule: rule.area)}
    rows = [
        f"| {area} | {', '.join(f'[{rule.id}](#{rule.id.lower()})' for rule in members)} |\n"
        for area, members in areas.items()
    ]
    blocks = [_PREFACE, "| Area | Rules |\n| --- | --- |\n" + "".join(rows)]
    for area, members in areas.items():
        blocks += [f"## Area: {area}\n", *map(rule_markdown, members)]
    return "\n".join(blocks)


def _flowed(text: str) -> str:
    return " ".join(text.split())


def _prose(text: str) -> str:
    """The catalogue's only markup is code in backticks."""
    return _CODE_OR_MARKUP.sub(lambda match: match[1] or f"\\{match[0]}", _flowed(text))
