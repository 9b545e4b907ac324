"""What the generated blocks say: counts and tables, as lines of Markdown."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from crux_contracts.findings import CellResult
from crux_contracts.model.correspondence import Correspondence
from crux_contracts.model.supported import Supported
from crux_contracts.model.surface import Surface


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
