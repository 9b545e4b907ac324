"""Where each YAML node lies in its text, and changes to parts of that text which leave all else alone."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from ruamel.yaml import events

from crux_contracts.documents.text import LINE_END
from crux_contracts.documents.yaml_text import parse_yaml


@dataclass(eq=False)
class Span:
    """`start` takes in the anchor. A mapping's `children` are its keys and values in turn.

    `style` is a scalar's quote or block indicator, and `target` the node that an alias names.
    """

    kind: Literal["scalar", "alias", "list", "mapping"]
    start: int
    end: int
    anchor: str | None = None
    text: str = ""
    style: str = ""
    flow: bool = False
    children: list["Span"] = field(default_factory=list)
    target: "Span | None" = None

    @property
    def members(self) -> list["Member"]:
        if self.kind == "list":
            return [Member(item, item) for item in self.children]
        return [Member(*pair) for pair in zip(self.children[::2], self.children[1::2], strict=True)]

    def walk(self) -> Iterator["Span"]:
        yield self
        for child in self.children:
            yield from child.walk()


class Member(NamedTuple):
    """A mapping's key and value, or a list's item twice."""

    head: Span
    value: Span


def read_spans(text: str) -> Span:
    """The root of a text that the reader has accepted."""
    return parse_yaml(text, lambda stream: _root(text, stream))


def _root(text: str, stream: Iterable[Any]) -> Span:
    opened = [Span("list", 0, len(text))]
    anchors: dict[str, Span] = {}
    for event in stream:
        if isinstance(event, events.CollectionEndEvent):
            span = opened.pop()
            # A block collection's end mark is where the next token starts, past other nodes' comments.
            span.end = event.end_mark.index if span.flow else span.children[-1].end
        elif isinstance(event, events.NodeEvent):
            span = _span(text, event, anchors)
            opened[-1].children.append(span)
            if span.anchor:
                anchors[span.anchor] = span
            if isinstance(event, events.CollectionStartEvent):
                opened.append(span)
    return next(root for root in opened[0].children if root.kind != "scalar")


def _span(text: str, event: Any, anchors: dict[str, Span]) -> Span:
    start, end = event.start_mark.index, event.end_mark.index
    if isinstance(event, events.AliasEvent):
        return Span("alias", start, end, target=anchors[event.anchor])
    if isinstance(event, events.ScalarEvent):
        end = start + len(text[start:end].rstrip(" \t\r\n"))
        return Span("scalar", start, end, event.anchor, event.value, event.style or "")
    is_list = isinstance(event, events.SequenceStartEvent)
    return Span("list" if is_list else "mapping", start, end, event.anchor, flow=bool(event.flow_style))


class Splices:
    """Replacements of ranges that do not overlap. Insertions at one place keep the order they came in."""

    def __init__(self, text: str, newline: str) -> None:
        """The last line is ended for the time being, so that every line can be treated alike."""
        self._added = "" if text.endswith(("\n", "\r")) else newline
        self._splices: list[tuple[int, int, str]] = []
        self.text = text + self._added
        self.newline = newline

    def replace(self, start: int, end: int, text: str = "") -> None:
        self._splices.append((start, end, text))

    def insert_lines(self, at: int, lines: list[str], indent: int) -> None:
        self.replace(at, at, self.joined(lines, indent))

    def joined(self, lines: list[str], indent: int) -> str:
        return "".join(" " * indent + line + self.newline for line in lines)

    def line_start(self, index: int) -> int:
        start = self.text.rfind("\n", 0, index) + 1
        return self.text.rfind("\r", start, index) + 1 or start

    def next_line(self, index: int) -> int:
        end = LINE_END.search(self.text, index)
        return end.end() if end else len(self.text)

    def previous_line(self, line_start: int) -> int:
        end = line_start - 1
        while end > 0 and self.text[end - 1] == "\r" and self.text[line_start - 1] == "\n":
            end -= 1
        return self.line_start(max(end, 0))

    def column(self, index: int) -> int:
        return index - self.line_start(index)

    def result(self) -> str:
        parts, done = [], 0
        for start, end, text in sorted(self._splices, key=lambda splice: splice[:2]):
            parts += [self.text[done:start], text]
            done = max(done, end)
        return ("".join(parts) + self.text[done:]).removesuffix(self._added)
