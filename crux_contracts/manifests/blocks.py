"""The generated blocks of a Markdown file, and what they say: counts and tables."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from crux_contracts.documents.markers import find_blocks
from crux_contracts.documents.text import saved_text
from crux_contracts.findings import CellResult, Finding, Location
from crux_contracts.manifests.manifest import Change, Manifest
from crux_contracts.model.correspondence import Correspondence
from crux_contracts.model.supported import Supported
from crux_contracts.model.surface import Surface


def blocks_manifest(path: str, content: bytes, figures: Mapping[str, Callable[[], list[str]]]) -> Manifest:
    """`figures` gives the lines of each kind of block. Only those that the file asks for are worked out."""
    saved = saved_text(content)
    lines = saved.text.split("\n") if "crux:" in saved.text else []
    blocks, strays = find_blocks(lines)
    faults = [Finding("block-unclosed", stray.problem, Location(path, stray.line + 1)) for stray in strays]
    changes = []
    for block in reversed(blocks):
        location = Location(path, block.begin + 1)
        if block.name not in figures:
            message = f"there is no block named `{block.name}` (known: {', '.join(figures)})"
            faults.append(Finding("block-unknown", message, location))
            continue
        inside, wanted = slice(block.begin + 1, block.end), ["", *figures[block.name](), ""]
        if [line.rstrip() for line in lines[inside]] != wanted:
            carriage_return = "\r" if lines[block.begin].endswith("\r") else ""
            lines[inside] = [line + carriage_return for line in wanted]
            message = f"the block `{block.name}` is out of date"
            changes.append(
                Change("changed", block.name, message, "a generated block is out of date", location)
            )
    # With a stray marker, what looks like a block may hold people's text.
    is_safe = changes and not strays
    return Manifest(
        path, changes[::-1], lambda: saved.encode("\n".join(lines)) if is_safe else content, faults
    )


def _code(text: str) -> str:
    """Text from a file, kept from closing its code span, its table cell or its block."""
    return "`" + re.sub(r"[\s`]+", " ", text).strip().replace("|", "\\|") + "`"


def _table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> list[str]:
    body = [f"| {' | '.join(map(str, row))} |" for row in rows]
    return ["", f"| {' | '.join(head)} |", "|" + "---|" * len(head), *body] if body else []


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def surface_figures(surface: Surface | None) -> list[str]:
    if surface is None:
        return ["There is no snapshot of the surface."]
    leaves = surface.leaves
    name = f"{surface.binary.name} {surface.binary.version}".strip()
    arguments = len(surface.global_args) + sum(len(command.args) for command in surface.commands)
    kinds = {
        "Take a model": sum(leaf.takes_model for leaf in leaves),
        "Generate": sum(bool(leaf.generates) for leaf in leaves),
        "Foreign": sum(leaf.foreign for leaf in leaves),
        "Hidden": sum(leaf.hidden for leaf in leaves),
    }
    return [
        f"{_code(name) if name else 'The subject'} has {_counted(len(leaves), 'verb')} "
        f"and {_counted(arguments, 'argument')}.",
        *_table(list(kinds), [list(kinds.values())]),
    ]


def correspondence_figures(correspondence: Correspondence | None) -> list[str]:
    if correspondence is None:
        return ["There is no verb correspondence."]
    mapped = [entry for entry in correspondence.verbs if entry.counterparts]
    rows = [
        [_code(entry.name)]
        + [
            _code(" ".join(entry.counterparts[engine].locators)) if engine in entry.counterparts else "none"
            for engine in correspondence.engines
        ]
        for entry in mapped
    ]
    return [
        f"Verbs with a counterpart in another engine: {len(mapped):,} of {len(correspondence.verbs):,}.",
        *_table(["Verb", *map(_code, correspondence.engines)], rows),
    ]


def supported_figures(supported: Supported | None) -> list[str]:
    models = supported.models if supported else []
    rows = [[_code(model.name), f"{model.cited_by_count:,}"] for model in models]
    return [f"The documents name {_counted(len(models), 'model')}.", *_table(["Model", "Mentions"], rows)]


def receipt_figures(
    version: str | None,
    profile: str | None,
    cells: Sequence[tuple[str, CellResult]],
    known: Collection[str] = (),
) -> list[str]:
    """Each cell comes with the name of the table row that counts it. `known` are the known failures."""
    if version is None or profile is None or not cells:
        return ["No cells are listed yet."]
    rows: dict[tuple[str, str], list[CellResult]] = {}
    for row, cell in cells:
        rows.setdefault((cell.host, row), []).append(cell)
    states = Counter(cell.state for _, cell in cells)
    failed = f"{states['failed']:,} failed" + (f" ({len(known):,} of them known failures)" if known else "")
    return [
        f"Version {_code(version)} owes {_counted(len(cells), 'cell')} in profile {_code(profile)}: "
        f"{states['passed']:,} passed, {failed} and {states['missing']:,} missing.",
        *_table(
            ["Host", "Cells", "Owed", "Verdicts"],
            [
                [_code(host), _code(row), f"{len(group):,}", _verdicts(group)]
                for (host, row), group in rows.items()
            ],
        ),
    ]


def _verdicts(cells: list[CellResult]) -> str:
    counts = Counter(cell.verdict for cell in cells)
    return ", ".join(f"{count:,} {verdict}" for verdict, count in sorted(counts.items()))
