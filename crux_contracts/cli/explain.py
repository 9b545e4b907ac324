from pathlib import Path

import click

from crux_contracts import api
from crux_contracts.cli.common import report_options, terminal_style, write_output
from crux_contracts.cli.release_options import release_options
from crux_contracts.layout import choose_layout
from crux_contracts.project.tree import FolderTree
from crux_contracts.report import explain, plugin_pages
from crux_contracts.report.field_pages import fields_markdown
from crux_contracts.report.terminal import Sources, Terminal
from crux_contracts.rules import catalogue


def _rule_ids(_context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
    return [rule for rule in catalogue() if rule.startswith(typed)]


@click.command("explain")
@click.argument("name", metavar="[RULE | CHECK | ORACLE | CELL]", required=False, shell_complete=_rule_ids)
@release_options
@report_options(("text", "json", "markdown"))
def command(
    name: str | None,
    profile: str | None,
    receipts: Path | None,
    output_format: str,
    output: Path | None,
    **aprender: str | None,
) -> int:
    """Show one rule, check, oracle or cell in full.

    With no name it lists the rules. `checks` and `oracles` list those that are installed, and `apis` says how
    each field of each API is tested.

    For a rule: its reason, an example and the remedy. For a cell: why it is owed, what was seen, and why
    it has its verdict. A cell is looked up with the options that `gate` takes. Cells print as text or JSON.
    """
    terminal = Terminal(*terminal_style(output))
    if name is None or "/" not in name:
        write_output(_rules(name, output_format, terminal), output)
        return 0
    if output_format == "markdown":
        raise click.UsageError("a cell is explained as text or json")

    layout = choose_layout(Path(), api.UpstreamOptions(**aprender), profile=profile, receipts=receipts)
    report, describe, _ = layout.examine()
    cell = explain.find_cell(name, report)
    detail = describe(cell)
    findings = [finding for finding in report.findings if finding.cell == cell.id]
    if output_format == "json":
        write_output(explain.cell_json(cell, detail, findings), output)
    else:
        write_output(explain.cell_text(cell, detail, findings, terminal, Sources(FolderTree(Path()))), output)
    return 0


def _rules(name: str | None, output_format: str, terminal: Terminal) -> str:
    if name == "apis":
        if output_format == "json":
            raise click.UsageError("the APIs are explained as text or markdown")
        return fields_markdown()
    if name is not None and name not in catalogue() and (pages := plugin_pages.pages_named(name)):
        if output_format == "json":
            return plugin_pages.pages_json(pages)
        if output_format == "markdown":
            return plugin_pages.pages_markdown(name, pages)
        return plugin_pages.pages_text(name, pages, terminal)
    rules = list(catalogue().values()) if name is None else [explain.find_rule(name)]
    if output_format == "json":
        return explain.rules_json(rules)
    if output_format == "markdown":
        return explain.rules_markdown(rules) if name is None else explain.rule_markdown(rules[0])
    return explain.index_text(rules, terminal) if name is None else explain.rule_text(rules[0], terminal)
