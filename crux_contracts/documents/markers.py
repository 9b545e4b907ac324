"""Generated blocks in Markdown: the lines between `<!-- crux:begin NAME -->` and `<!-- crux:end -->`.

A marker stands alone on its line. One inside a fenced code block is an example, and is left alone.
"""

import re
from typing import NamedTuple

_MARKER = re.compile(r"\ufeff? {0,3}<!--\s*crux:(?:begin\s+(?P<name>\S+?)|end)\s*-->\s*")
_FENCE = re.compile(r"\s*(`{3,}|~{3,})(.*)")


class Block(NamedTuple):
    """`begin` and `end` are the indexes of the markers' lines."""

    name: str
    begin: int
    end: int


class StrayMarker(NamedTuple):
    line: int
    problem: str


def _markers(lines: list[str]) -> list[tuple[int, str | None]]:
    found = []
    fence = ""
    for index, line in enumerate(lines):
        if ("```" in line or "~~~" in line) and (opening := _FENCE.match(line)):
            run, rest = opening.groups()
            if not fence and "`" not in rest:
                fence = run
            elif fence and run.startswith(fence) and not rest.strip():
                fence = ""
        elif not fence and "crux:" in line and (marker := _MARKER.fullmatch(line)):
            found.append((index, marker["name"]))
    return found


def find_blocks(lines: list[str]) -> tuple[list[Block], list[StrayMarker]]:
    blocks: list[Block] = []
    strays: list[StrayMarker] = []
    opened: tuple[str, int] | None = None
    for index, name in _markers(lines):
        if name is None and opened:
            blocks.append(Block(*opened, index))
        elif name is None:
            strays.append(StrayMarker(index, "`crux:end` closes no block"))
        elif opened:
            strays.append(_unclosed(*opened))
        opened = None if name is None else (name, index)
    return blocks, [*strays, _unclosed(*opened)] if opened else strays


def _unclosed(name: str, index: int) -> StrayMarker:
    return StrayMarker(index, f"the block `{name}` has no `<!-- crux:end -->`")


def without_blocks(markdown: bytes) -> bytes:
    """The file as people wrote it: the markers stay, and what was generated between them goes."""
    if b"crux:begin" not in markdown:
        return markdown
    lines = markdown.decode(errors="surrogateescape").split("\n")
    for block in reversed(find_blocks(lines)[0]):
        del lines[block.begin + 1 : block.end]
    return "\n".join(lines).encode(errors="surrogateescape")
