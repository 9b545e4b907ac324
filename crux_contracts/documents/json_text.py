"""Strict JSON and JSONL at the speed of `json.loads`.

The slow search for a fault runs only after one is met, and a position is worked out only for a finding.
"""

import json
import math
import re
from collections.abc import Iterator, Sequence

from crux_contracts.documents.document import (
    CONFLICT_MARKER,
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
from crux_contracts.documents.text import BOM
from crux_contracts.findings import Finding, Location
from crux_contracts.limits import MAX_BROKEN_LINES, MAX_JSON_LINES, MAX_JSON_VALUES, MAX_NESTING

_MAX_DIGITS = 4300  # Python converts no longer integer.

_TOKEN = re.compile(
    r'(?P<text>"[^"\\]*+(?:\\.[^"\\]*+)*+"?)(?P<colon>\s*+:)?'
    r"|(?P<open>[\[{])|(?P<close>[\]}])"
    r"|(?P<number>NaN|-?Infinity|-?[0-9]++(?:\.[0-9]++)?(?:[eE][-+]?[0-9]++)?)",
    re.DOTALL,
)
_SURROGATE_ESCAPE = re.compile(r"\\(?:\\|ud[89ab]..\\ud[c-f]..|(?P<half>ud[89a-f]..))", re.IGNORECASE)
_MAY_BE_SURROGATE = re.compile(r"\\u[dD]")
_SQUARE = bytes.maketrans(b"{}", b"[]")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{},\n'))
_LATER_DOCUMENT = re.compile(r"^(?:\{|\[\s*(?:$|\{))", re.MULTILINE)

_SPREAD = re.compile(r"[^\S\n]*[\[{][^\S\n]*\n[\s\0]*[^\s\0]")

_BLOCK = 2048
_END = -1
_BLANK = re.compile(r"\s*")
_SEPARATOR = re.compile(r"[\s,:]*")
# Objects are skimmed to a boolean, so that stepping over a large value builds no copy of it.
_skim = json.JSONDecoder(object_pairs_hook=bool).raw_decode

Member = tuple[int, int]
"""The offsets of a key and of its value. In a list they are the same."""


class _NotStrict(ValueError):
    """A repeated key, or a number that is not finite."""


def _unique_keys(pairs: list[tuple[str, object]]) -> dict[str, object]:
    mapping = dict(pairs)
    if len(mapping) != len(pairs):
        raise _NotStrict
    return mapping


def _finite(text: str) -> float:
    number = float(text)
    if not math.isfinite(number):
        raise _NotStrict
    return number


_decode = json.JSONDecoder(object_pairs_hook=_unique_keys, parse_float=_finite, parse_constant=_finite).decode


def read_json(file: str, text: str) -> Document:
    try:
        return load_json(file, text)
    except json.JSONDecodeError as error:
        refuse_conflict(text)
        raise explain_syntax(error) from error


def load_json(file: str, text: str, first_line: int = 1) -> Document:
    """Raises `JSONDecodeError` for bad syntax, and `Malformed` for what only a lax reader would take."""
    try:
        too_nested = _too_nested(text)
        data = _decode(text)
    except json.JSONDecodeError:
        raise
    except (ValueError, RecursionError) as error:
        raise _first_fault(text, first_line) from error
    if too_nested:
        raise _first_fault(text, first_line)
    if _MAY_BE_SURROGATE.search(text):
        for escape in _SURROGATE_ESCAPE.finditer(text):
            if escape["half"]:
                raise half_character(position_of(text, escape.start(), first_line))
    return Document(file, data, JsonPositions(text, first_line))


def _too_nested(text: str) -> bool:
    """Exact for valid JSON."""
    if len(text) < MAX_JSON_VALUES and text.count("[") + text.count("{") <= MAX_NESTING:
        return False
    brackets = _structure(text).replace(b",", b"")
    for _ in range(MAX_NESTING):
        brackets = brackets.replace(b"[]", b"")
    return bool(brackets)


def _structure(text: str) -> bytes:
    """The brackets and commas that are in no string. Refuses too many values."""
    unescaped = text.encode()
    if "\\" in text:
        unescaped = unescaped.replace(b"\\\\", b"").replace(b'\\"', b"")
    structure = unescaped.translate(_SQUARE, _NOT_STRUCTURE).replace(b'""', b"")
    structure = re.sub(rb'"[^"\n]*+"?', b"", structure).replace(b"\n", b"")
    refuse_too_many(structure.count(b",") + structure.count(b"["))
    return structure


def refuse_too_many(values: int) -> None:
    if values > MAX_JSON_VALUES:
        raise Malformed("limit-exceeded", f"the file holds more than the limit of {MAX_JSON_VALUES} values")


def _first_fault(text: str, first_line: int) -> Malformed:
    open_keys: list[dict[str, int]] = []
    for token in _TOKEN.finditer(text):
        if token["colon"] and open_keys:
            key = json.loads(token["text"]) if "\\" in token["text"] else token["text"][1:-1]
            first = open_keys[-1].setdefault(key, token.start())
            if first != token.start():
                places = (position_of(text, offset, first_line) for offset in (first, token.start()))
                return duplicate_key(key, *places)
        elif token["open"]:
            open_keys.append({})
            if len(open_keys) > MAX_NESTING:
                return too_deep(position_of(text, token.start(), first_line))
        elif token["close"]:
            del open_keys[-1:]
        elif token["number"] and not _is_usable(token["number"]):
            message = f"`{shorten(token['number'])}` is not a finite number"
            return Malformed("number-not-finite", message, position_of(text, token.start(), first_line))
    return too_deep((first_line, 1))


def _is_usable(number: str) -> bool:
    digits = number.removeprefix("-")
    return len(digits) <= _MAX_DIGITS if digits.isdigit() else math.isfinite(float(number))


def explain_syntax(error: json.JSONDecodeError, first_line: int = 1) -> Malformed:
    text, offset = error.doc, error.pos
    position = position_of(text, offset, first_line)
    rest = text[offset : offset + 100].partition("\n")[0]
    cause = "JSON has no comments" if rest.startswith(("//", "/*", "#")) else false_space(rest[:1])
    if cause:
        return Malformed("json-syntax", f"not valid JSON: {cause}", position)
    later = _LATER_DOCUMENT.search(text, offset + 1)
    if later and not text[: later.start()].lstrip().startswith(("{", "[\n", "[{")):
        first = shorten(text[: later.start()].strip().partition("\n")[0])
        message = f"a log line or other text comes before the JSON: `{first}`"
        return Malformed("text-outside-json", message, (first_line, 1))
    if not text[:offset].strip() or (
        error.msg == "Extra data" and not rest.startswith(("{", "[", "]", "}", ","))
    ):
        return Malformed(
            "text-outside-json", f"this is a log line or other text, not JSON: `{shorten(rest)}`", position
        )
    if error.msg == "Extra data" and rest.startswith(("{", "[")):
        return Malformed("document-second", "a second JSON document starts here", position)
    return Malformed("json-syntax", f"not valid JSON: {_syntax_cause(error, rest)}", position)


def _syntax_cause(error: json.JSONDecodeError, rest: str) -> str:
    before = error.doc[: error.pos].rstrip()
    if ends_early(error):
        return "the text ends before the document does, so it was probably cut short"
    if "trailing comma" in error.msg or (before.endswith(",") and rest.startswith(("]", "}"))):
        return "a comma follows the last item"
    if rest.startswith(("'", "\u201c", "\u2018")):
        return "text needs straight double quotes"
    if before.endswith(",") and before[-2:-1].isdigit() and rest[:1].isdigit():
        return "a number takes a decimal point, not a comma"
    problem = error.msg.removesuffix(" at")
    return f"{problem[0].lower()}{problem[1:]} at `{shorten(rest, 20)}`"


def ends_early(error: json.JSONDecodeError) -> bool:
    """Whether the text is the start of a valid document."""
    rest = error.doc[error.pos :].rstrip()
    if error.msg.startswith("Unterminated string") or not rest:
        return True
    if error.msg.startswith("Invalid \\u"):
        return re.fullmatch(r"\\?u[0-9a-fA-F]{0,4}", rest) is not None
    if error.msg == "Expecting value":
        return any(word.startswith(rest) for word in ("true", "false", "null", "-"))
    return error.doc[error.pos - 1].isdigit() and re.fullmatch(r"\.|[eE][-+]?", rest) is not None


def refuse_spread(text: str) -> None:
    if _SPREAD.match(text):
        raise Malformed(
            "json-syntax", "this is JSON spread over many lines, but JSONL has one document a line"
        )


def read_json_lines(
    file: str, text: str, first_line: int = 1, *, is_end: bool = True
) -> tuple[list[Document], list[Finding]]:
    """Each line stands alone, so a broken one costs only itself. `is_end` is whether the file ends here."""
    if text.count("\n") > MAX_JSON_LINES:
        raise Malformed("limit-exceeded", f"the file has more than the limit of {MAX_JSON_LINES} lines")
    if len(text) > MAX_JSON_VALUES:
        _structure(text)
    # A power cut can leave the end of an appended file filled with zeros.
    written = text.rstrip("\0 \t\n") if is_end else text
    zero_filled = "\0" in text[len(written) :]
    lines = written.split("\n")
    last = first_line + len(lines) - 1
    documents: list[Document] = []
    findings: list[Finding] = []
    for number, line in enumerate(lines, first_line):
        if not line or line.isspace():
            continue
        try:
            documents.append(load_json(file, line.lstrip(BOM), number))
        except Malformed as malformed:
            findings.append(malformed.finding(file))
        except json.JSONDecodeError as error:
            if is_end and number == last and error.doc.startswith("{") and ends_early(error):
                return documents, [*findings, _cut(file, number)]
            findings += _broken(file, number, error, findings)
        if len(findings) > MAX_BROKEN_LINES:
            return documents, [*findings[:-1], past_the_limit(file, number)]
    if zero_filled:
        findings.append(_cut(file, last + bool(written)))
    return documents, findings


def past_the_limit(file: str, line: int) -> Finding:
    message = f"more than the limit of {MAX_BROKEN_LINES} lines are broken; the rest were not read"
    return Finding("limit-exceeded", message, Location(file, line))


def _cut(file: str, line: int) -> Finding:
    return Finding(
        "line-cut", "the last line was cut short and does not count", Location(file, line), "warning"
    )


def _broken(file: str, line: int, error: json.JSONDecodeError, earlier: list[Finding]) -> list[Finding]:
    if not (CONFLICT_MARKER.match(error.doc) or error.doc.startswith(("=======", "|||||||"))):
        return [explain_syntax(error, line).finding(file)]
    if any(finding.rule == "merge-conflict" for finding in earlier):
        return []
    return [Finding("merge-conflict", "the file holds merge conflict markers", Location(file, line))]


class JsonPositions:
    """For a text that is known to be valid JSON.

    A look-up skims the containers on its path with the C scanner. Large containers keep their index, and
    lines are counted by blocks, so that many look-ups cost no more than one pass over the text.
    """

    __slots__ = ("_blocks", "_first_line", "_indexes", "_text")

    def __init__(self, text: str, first_line: int = 1) -> None:
        self._text = text
        self._first_line = first_line
        self._indexes: dict[int, dict[Step, Member]] | None = None
        self._blocks: list[tuple[int, int]] | None = None

    def find(self, path: Sequence[Step], key: bool) -> Position:
        key_offset = offset = self._after(_BLANK, 0)
        for step in path:
            member = self._member(offset, step)
            if member is None:
                return self._position(key_offset)
            key_offset, offset = member
        return self._position(key_offset if key else offset)

    def _after(self, filler: re.Pattern[str], offset: int) -> int:
        match = filler.match(self._text, offset)
        return match.end() if match else offset

    def _member(self, container: int, step: Step) -> Member | None:
        if self._indexes and container in self._indexes:
            return self._indexes[container].get(step)
        members = self._members(container)
        index: dict[Step, Member] = {}
        for name, member in members:
            index[name] = member
            if member[1] - container > _BLOCK:
                index.update(members)
                self._indexes = self._indexes or {}
                self._indexes[container] = index
                break
            if name == step:
                break
        return index.get(step)

    def _members(self, container: int) -> Iterator[tuple[Step, Member]]:
        """Each member, and then the closing bracket, which shows the size of the last member."""
        text = self._text
        if text[container] not in "[{":
            return
        offset, count = self._after(_BLANK, container + 1), 0
        while text[offset] not in "]}":
            name, key_offset = count, offset
            if text[container] == "{":
                name, offset = _skim(text, offset)
                offset = self._after(_SEPARATOR, offset)
            yield name, (key_offset, offset)
            offset, count = self._after(_SEPARATOR, _skim(text, offset)[1]), count + 1
        yield _END, (offset, offset)

    def _position(self, offset: int) -> Position:
        """Each block is known by the line it starts in and the offset at which that line starts."""
        if self._blocks is None:
            self._blocks = [(self._first_line, 0)]
        while len(self._blocks) <= offset // _BLOCK:
            self._blocks.append(
                self._advance(self._blocks, len(self._blocks) - 1, len(self._blocks) * _BLOCK)
            )
        line, line_start = self._advance(self._blocks, offset // _BLOCK, offset)
        return line, offset - line_start + 1

    def _advance(self, blocks: list[tuple[int, int]], block: int, offset: int) -> tuple[int, int]:
        line, line_start = blocks[block]
        start = block * _BLOCK
        return (
            line + self._text.count("\n", start, offset),
            max(line_start, self._text.rfind("\n", start, offset) + 1),
        )
