"""One YAML document from a text: ruamel's events, built into data and positions within the limits."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from crux_contracts.documents.document import (
    Document,
    Malformed,
    Position,
    Step,
    duplicate_key,
    false_space,
    half_character,
    position_of,
    refuse_conflict,
    shorten,
    too_deep,
)
from crux_contracts.documents.scalars import SpelledInt, resolve
from crux_contracts.limits import MAX_ALIAS_NODES, MAX_NESTING, MAX_YAML_CHARACTERS, MAX_YAML_NODES

T = TypeVar("T")

_CHARACTERS_A_NODE = 100
_CORE = "tag:yaml.org,2002:"
_TAGGED_TYPES = {"int": int, "float": int | float, "bool": bool, "null": type(None)}

# ruamel has the complement of what is allowed, which takes longer to compile than most files take to read.
_NOT_PRINTABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ud800-\udfff\ufffe\uffff]")
_BESIDE_SYNTAX = re.compile(r"^ *-?[^\x00-\x7f]|:[^\x00-\x7f]")
_SLOW_TO_RETRY = 200_000
_WRONG_IN_ANY_VERSION = (
    "mapping values are not allowed",
    "could not find expected ':'",
    "did not find expected key",
    "did not find expected '-'",
    "found unexpected end of stream",
)
_HINTS = {
    "mapping values are not allowed": "Put quotes around a value that holds `: `, or fix the indentation.",
    "cannot start any token": "Put quotes around a value that starts with `@`, `%` or a backtick.",
    "unknown escape character": "Inside double quotes a backslash is written twice. Or use single quotes.",
    "alphabetic or numeric character": "Put quotes around a value that starts with `*` or `&`.",
}


@dataclass(slots=True)
class YamlNode:
    """`members` gives each key's position and value. `size` and `height` count through aliases."""

    data: Any
    position: Position
    text: str | None = None
    members: "dict[Step, tuple[Position, YamlNode]] | None" = None
    size: int = 1
    height: int = 0
    is_quoted: bool = False

    def find(self, path: Sequence[Step], key: bool) -> Position:
        node, key_position = self, self.position
        for step in path:
            member = (
                node.members.get(step if isinstance(node.data, list) else str(step)) if node.members else None
            )
            if member is None:
                return key_position
            key_position, node = member
        return key_position if key or (node.text == "" and node.data is None) else node.position


def _build_documents(stream: Iterable[Any]) -> list[YamlNode]:
    """The root of each document that is not empty. Raises `Malformed`."""
    builder = _Builder()
    for count, event in enumerate(stream):
        position = (mark.line + 1, mark.column + 1) if (mark := event.start_mark) else (1, 1)
        if count > MAX_YAML_NODES:
            message = f"the file holds more than the limit of {MAX_YAML_NODES} YAML nodes"
            raise Malformed("limit-exceeded", message, position)
        builder.take(event, position)
    return [root for root in builder.children if root.text != "" or root.data is not None]


class _Builder:
    def __init__(self) -> None:
        self.children: list[YamlNode] = []
        self._open: list[tuple[Any, Position, list[YamlNode]]] = []
        self._anchors: dict[str, YamlNode] = {}
        self._expanded = 0

    def take(self, event: Any, position: Position) -> None:
        if isinstance(event, events.ScalarEvent):
            self._add(_scalar(event, position), event.anchor)
        elif isinstance(event, events.CollectionStartEvent):
            if len(self._open) == MAX_NESTING:
                raise too_deep(position)
            if event.tag not in (None, "!", _CORE + "map", _CORE + "seq"):
                raise _unknown_tag(event.tag, position)
            self._anchors.pop(event.anchor, None)
            self._open.append((event, position, self.children))
            self.children = []
        elif isinstance(event, events.CollectionEndEvent):
            children = self.children
            start, position, self.children = self._open.pop()
            node = (_mapping if isinstance(event, events.MappingEndEvent) else _list)(children, position)
            node.height = 1
            for child in children:
                node.size += child.size
                if child.height >= node.height:
                    node.height = child.height + 1
            self._add(node, start.anchor)
        elif isinstance(event, events.AliasEvent):
            self.children.append(self._alias(event.anchor, position))

    def _add(self, node: YamlNode, anchor: str | None) -> None:
        self.children.append(node)
        if anchor is not None:
            self._anchors[anchor] = node

    def _alias(self, anchor: str, position: Position) -> YamlNode:
        node = self._anchors.get(anchor)
        if node is None:
            message = f"the alias `*{shorten(anchor)}` names no anchor that is complete above it"
            raise Malformed("yaml-syntax", message, position, "If this is text, put it in quotes.")
        self._expanded += node.size
        if self._expanded > MAX_ALIAS_NODES:
            message = f"aliases repeat more than the alias expansion limit of {MAX_ALIAS_NODES} nodes"
            raise Malformed("limit-exceeded", message, position)
        if len(self._open) + node.height > MAX_NESTING:
            raise too_deep(position)
        return YamlNode(node.data, position, node.text, node.members, node.size, node.height)


def _scalar(event: Any, position: Position) -> YamlNode:
    text, tag = event.value, event.tag
    if event.style == '"' and not text.isascii():
        try:  # JSON writers spell one character as two escapes.
            text = text.encode("utf-16", "surrogatepass").decode("utf-16")
        except UnicodeError as error:
            raise half_character(position) from error
    if tag is None:
        data = text if event.style else resolve(text)
    elif tag == _CORE + "str":
        data = text
    else:
        data = resolve(text)
        if not isinstance(data, _TAGGED_TYPES.get(tag.removeprefix(_CORE), ())):
            raise _unknown_tag(tag, position)
    return YamlNode(data, position, text, None, 1 + len(text) // _CHARACTERS_A_NODE, 0, bool(event.style))


def _unknown_tag(tag: str, position: Position) -> Malformed:
    message = f"the tag `{shorten(tag.replace(_CORE, '!!'))}` cannot be applied here"
    return Malformed(
        "yaml-syntax", message, position, "If this is text that starts with `!`, put it in quotes."
    )


def _list(items: list[YamlNode], position: Position) -> YamlNode:
    members: dict[Step, tuple[Position, YamlNode]] = {
        i: (item.position, item) for i, item in enumerate(items)
    }
    return YamlNode([item.data for item in items], position, None, members)


def _mapping(children: list[YamlNode], position: Position) -> YamlNode:
    """Keys are always text, as typed: `4096:` is "4096", as it would be in JSON."""
    members: dict[Step, tuple[Position, YamlNode]] = {}
    data: dict[Step, Any] = {}
    previous, nodes = None, iter(children)
    for key, value in zip(nodes, nodes, strict=True):
        if key.text is None:
            hint = "If this is text that holds `{`, `[` or `?`, put it in quotes."
            raise Malformed("yaml-syntax", "a key must be text, not a list or a mapping", key.position, hint)
        # Indented with no-break spaces, a key is valid YAML, under another name and in another mapping.
        if not (key.text.isascii() or key.is_quoted) and (cause := false_space(_edges(key.text))):
            raise Malformed("yaml-syntax", f"in the key `{shorten(key.text)}`, {cause}", key.position)
        if key.text in members:
            raise duplicate_key(key.text, members[key.text][0], key.position)
        if value.data is None and previous is not None:
            _refuse_decimal_comma(previous, key)
        members[key.text], data[key.text] = (key.position, value), value.data
        previous = value
    if "<<" in members and not next(key for key in children[::2] if key.text == "<<").is_quoted:
        members = _merged(members.pop("<<")[1]) | members
        data = {name: value.data for name, (_, value) in members.items()}
    return YamlNode(data, position, None, members)


def _edges(key: str) -> str:
    """The characters of a key that stand where YAML's own spaces would."""
    return key[0] + key[-1] + key.partition(":")[2][:1]


def _refuse_decimal_comma(value: YamlNode, key: YamlNode) -> None:
    """`{a: 0,98}` is valid YAML for `{a: 0, 98: null}`, which nobody means."""
    line, column = value.position
    if (
        isinstance(value.data, SpelledInt)
        and isinstance(key.data, SpelledInt)
        and key.position == (line, column + len(value.data.text) + 1)
    ):
        message = f"`{value.text},{key.text}` is not a number: a comma ends the value here"
        raise Malformed("value-invalid", message, value.position, "Write a decimal point, and no separators.")


def _merged(source: YamlNode) -> dict[Step, tuple[Position, YamlNode]]:
    """What `<<` brings in. Of several mappings, the first that has a key wins."""
    is_list = isinstance(source.data, list)
    merged: dict[Step, tuple[Position, YamlNode]] = {}
    for mapping in [item for _, item in (source.members or {}).values()] if is_list else [source]:
        if not isinstance(mapping.data, dict):
            raise Malformed("yaml-syntax", "`<<` takes a mapping or a list of mappings", mapping.position)
        for name, member in (mapping.members or {}).items():
            merged.setdefault(name, member)
    return merged


def read_yaml(file: str, text: str) -> Document:
    if len(text) > MAX_YAML_CHARACTERS:
        raise Malformed(
            "limit-exceeded", f"the file is over the YAML size limit of {MAX_YAML_CHARACTERS} characters"
        )
    refuse_conflict(text)
    control = _NOT_PRINTABLE.search(text)
    if control:
        message = f"the control character U+{ord(control[0]):04X} cannot stand in a YAML file"
        raise Malformed("file-encoding", message, position_of(text, control.start()))
    roots = parse_yaml(text, _build_documents)
    if not roots:
        raise Malformed("file-empty", "the file is empty but for comments")
    if len(roots) > 1:
        raise Malformed(
            "document-second", "a second YAML document starts here, after `---`", roots[1].position
        )
    return Document(file, roots[0].data, roots[0])


def parse_yaml(text: str, build: Callable[[Iterable[Any]], T]) -> T:
    """What `build` makes of the text's events. Raises `Malformed`."""
    # Neither of ruamel's parsers will do alone. The C one refuses `{m: qwen2.5:1.5b}`; the pure one refuses
    # a tab after a colon, and is twenty times slower.
    faults = []
    for pure in (False, True):
        try:
            return build(YAML(typ="safe", pure=pure).parse(text))
        except MarkedYAMLError as error:
            faults.append(_explain(text, error))
            if len(text) > _SLOW_TO_RETRY and str(error.problem).startswith(_WRONG_IN_ANY_VERSION):
                break
        except (YAMLError, ValueError, OverflowError, AssertionError) as error:
            # ruamel lets these out for an escape beyond Unicode and for an unknown `%YAML` version.
            faults.append(Malformed("yaml-syntax", f"not valid YAML: {shorten(str(error))}"))
    # Each parser refuses some valid YAML, so the real fault is where the one that read further stopped.
    raise max(reversed(faults), key=lambda fault: fault.position)


def _explain(text: str, error: MarkedYAMLError) -> Malformed:
    mark = error.problem_mark or error.context_mark
    position = (mark.line + 1, mark.column + 1) if mark else (1, 1)
    line = "".join(text.split("\n", position[0])[position[0] - 1 : position[0]])
    indentation = line[: len(line) - len(line.lstrip(" \t"))]
    if "\t" in indentation:
        position = (position[0], indentation.index("\t") + 1)
        return Malformed("tab-indentation", "this line is indented with a tab, which YAML forbids", position)
    for number in (position[0], position[0] - 1):
        suspect = _BESIDE_SYNTAX.search("".join(text.split("\n", number)[number - 1 : number]))
        if suspect and (cause := false_space(suspect[0])):
            return Malformed("yaml-syntax", f"not valid YAML: {cause}", (number, suspect.end()))
    message = f"not valid YAML: {shorten(str(error.problem), 120)}"
    if error.context and error.context_mark and error.context_mark.line + 1 != position[0]:
        message += f", {error.context} that starts on line {error.context_mark.line + 1}"
    return Malformed(
        "yaml-syntax", message, position, next((h for s, h in _HINTS.items() if s in message), None)
    )
