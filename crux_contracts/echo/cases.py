"""The built-in cases. Each file in `cases/` has those of one check, and they shape the echo model.

The generated ones do not, so a new set of them leaves each model and each other receipt as it is.
"""

from functools import cache
from pathlib import Path
from typing import Any

from crux_contracts.echo.turns import tools_for
from crux_contracts.model.echo import EchoCase, EchoCases, ReplyCase, Said, SaidCall
from crux_contracts.model.inventory import EchoFacts
from crux_contracts.model.parse import parse_content

GENERATED = Path(__file__).with_name("generated.yaml")

_FOLDER = Path(__file__).with_name("cases")


@cache
def built_in_cases(check: str) -> EchoCases:
    return _read(_FOLDER / f"{check}.yaml")


@cache
def generated_cases() -> EchoCases:
    return _read(GENERATED)


def named_generated_cases() -> dict[str, EchoCase]:
    """By the name that another case `builds_on`."""
    sections = (cases for _, cases in generated_cases() if isinstance(cases, list))
    return {f"generated/{one.name}": one for cases in sections for one in cases}


def written_cases(facts: EchoFacts) -> frozenset[str]:
    """A generated case that the inventory is too old to know counts, until `measure` has tried it."""
    generated = (name for name in named_generated_cases() if facts.generated.get(name, True))
    return frozenset([*facts.writes, *generated])


def _read(file: Path) -> EchoCases:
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
