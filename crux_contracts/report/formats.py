"""One report, in the format asked for. A format is the module of that name, with a `render` function."""

from importlib import import_module

from crux_contracts.findings import Report
from crux_contracts.project.tree import Tree
from crux_contracts.report.view import View

FORMATS = ("text", "json")
CI_FORMATS = ("sarif", "junit", "github", "markdown")


def render(
    report: Report,
    format: str,
    *,
    tree: Tree | None = None,
    color: bool = False,
    width: int = 100,
    command: str = "",
) -> str:
    """The whole output, with its final newline. Every format but text is ASCII."""
    if format not in FORMATS + CI_FORMATS:
        raise ValueError(f"{format!r} is not a report format")
    module = import_module(f"crux_contracts.report.{format}")
    output: str = module.render(report, View(command, tree, color, width))
    return output
