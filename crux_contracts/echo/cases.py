"""The built-in cases. Each file in `cases/` has those of one check."""

from functools import cache
from pathlib import Path
from typing import Any

from crux_contracts.echo.turns import tools_for
from crux_contracts.model.echo import EchoCases, ReplyCase, Said, SaidCall
from crux_contracts.model.parse import parse_content

_FOLDER = Path(__file__).with_name("cases")


@cache
def built_in_cases(check: str) -> EchoCases:
    file = _FOLDER / f"{check}.yaml"
    loaded, findings = parse_content(file.name, file.read_bytes(), EchoCases)
    assert loaded, findings
    return loaded.value


def all_built_in_cases() -> dict[str, EchoCases]:
    return {file.stem: built_in_cases(file.stem) for file in sorted(_FOLDER.glob("*.yaml"))}


def offered_tools(case: ReplyCase) -> Any:
    """None for a message that has no call, unless the case says `tools: true`."""
    said = case.says if isinstance(case.says, Said) else case.expects or Said()
    named = case.sends.get("tools", bool(said.calls))
    return tools_for(said, case.parameters) if named is True else named or None


def call_with(value: Any) -> Said:
    """For a schema's case."""
    return Said(calls=[SaidCall(arguments={"v": value})])
