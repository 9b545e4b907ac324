"""The models that a project's documents name, and where."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from crux_contracts.documents.edit.text import saved_text
from crux_contracts.documents.markers import find_blocks
from crux_contracts.system.patterns import UserPattern


@dataclass
class Cited:
    """`places` holds a path and a line for every mention, in the order of the scan."""

    family: str | None
    size: str | None
    places: list[tuple[str, int]] = field(default_factory=list)


def cited_models(documents: Mapping[str, bytes], patterns: list[UserPattern]) -> dict[str, Cited]:
    """By name in lower case, sorted."""
    found: dict[str, Cited] = {}
    for path, content in documents.items():
        for number, line in _written_lines(content):
            mentions = {match.span(): match for pattern in patterns for match in pattern.matches(line)}
            for match in mentions.values():
                if name := match[0].strip().lower():
                    groups = {key: text.lower() for key, text in match.groupdict().items() if text}
                    cited = found.setdefault(name, Cited(groups.get("family"), groups.get("size")))
                    cited.places.append((path, number))
    return dict(sorted(found.items()))


def _written_lines(content: bytes) -> Iterator[tuple[int, str]]:
    """A generated block cites nothing, or a table of the supported models would keep them all supported."""
    text = saved_text(content).text.encode(errors="replace").decode()
    lines = text.split("\n")
    blocks = find_blocks(lines)[0] if "crux:begin" in text else []
    generated = {index for block in blocks for index in range(block.begin, block.end)}
    return (
        (index + 1, line.rstrip("\r")) for index, line in enumerate(lines) if line and index not in generated
    )
