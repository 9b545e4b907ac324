"""One file of receipts, read a line at a time. Of each line, only a small record is kept."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from io import BytesIO
from itertools import chain
from sys import intern
from typing import BinaryIO

from pydantic import ValidationError
from pydantic_core import from_json, to_json

from crux_contracts.documents.document import Document, Malformed, Step
from crux_contracts.documents.json_text import past_the_limit, read_json_lines, refuse_spread
from crux_contracts.documents.reader import document_text
from crux_contracts.documents.text import decode
from crux_contracts.errors import CannotJudge, UnreadableFile
from crux_contracts.findings import Finding, Location
from crux_contracts.limits import MAX_BROKEN_LINES, MAX_FILE_BYTES
from crux_contracts.model.parse import parse
from crux_contracts.model.receipt import Failure, Receipt, job_digest, job_of
from crux_contracts.project.streams import Opener, holds_any
from crux_contracts.project.tree import refuse_oversize
from crux_contracts.system.headroom import require_headroom

LineTest = Callable[[bytes], object]

FAILURE = re.compile(rb'"verdict"\s*:\s*"(?:RED|ALL_WRONG|UNJUDGED)')
_HEAD_BYTES = _BATCH_BYTES = 1 << 16
_LONG_LINE_BYTES = 1 << 20
_BLANK = b"\0 \t\r\n"
# Each is found in a third of the time that `in` takes with bytes.
_SPACED_COLON = re.compile(b" :")
_TAB, _RETURN = b"\t\r"


class Attempt:
    """Where a receipt is, and what is asked of every receipt. `value` reads the whole of it again."""

    __slots__ = (
        *("_checksum", "_offset", "cell", "failed_before", "file", "host", "job", "line", "measured_at"),
        *("mends", "model", "number", "outputs", "protocol", "side_files", "source", "verdict", "version"),
    )

    def __init__(self, file: "ReceiptFile", line: int, offset: int, checksum: int, receipt: Receipt) -> None:
        inputs = receipt.inputs
        self.file, self.line, self._offset, self._checksum = file, line, offset, checksum
        self.cell, self.number, self.verdict = receipt.cell, receipt.attempt, receipt.verdict
        self.version, self.host, self.measured_at = receipt.version, receipt.host, receipt.measured_at
        self.job = job_of(receipt.host, inputs)
        self.source, self.model = inputs.source and intern(inputs.source), inputs.model
        self.side_files, self.protocol = inputs.side_files, receipt.protocol
        self.failed_before, self.mends = receipt.failed_before, receipt.mends
        self.outputs = tuple([(name, seen.raw) for name, seen in receipt.observations.items() if seen.raw])

    @property
    def value(self) -> Receipt:
        return self.file.at_hand.get(self) or _read_again(self)

    @property
    def text(self) -> bytes:
        with self.file.open() as stream:
            stream.seek(self._offset)
            line = stream.readline().rstrip()
        if hash(line) != self._checksum:
            raise CannotJudge(f"{self.file.path} changed while it was being read", "Run this again.")
        return line

    @property
    def document(self) -> Document:
        return read_line(self.file.path, self.text, self.line)[0][0]

    @property
    def as_failure(self) -> Failure:
        return Failure(attempt=self.number, measured_at=self.measured_at, job=job_digest(self.job))

    def at(self, *path: Step) -> Location:
        return self.document.locate(*path) if path else Location(self.file.path, self.line)


@lru_cache(maxsize=4)
def _read_again(attempt: Attempt) -> Receipt:
    try:
        return Receipt.model_validate_json(attempt.text)
    except ValidationError:
        return Receipt.model_validate(attempt.document.data)


class ReceiptFile:
    """What is wrong with it gathers in `findings`, once."""

    def __init__(self, path: str, opener: Opener, findings: list[Finding]) -> None:
        self.path = path
        self.at_hand: dict[Attempt, Receipt] = {}
        self._opener = opener
        self._findings = findings
        self._reported: set[Finding] = set()

    def open(self) -> BinaryIO:
        """As UTF-8. A file that cannot be read at all is an empty one, and a finding."""
        return self._plain()

    @cached_property
    def _plain(self) -> Opener:
        try:
            with self._opener() as stream:
                head = stream.readline(_HEAD_BYTES)
                if head.startswith(b'{"') and b"\r" not in head.rstrip():
                    return self._opener
                refuse_oversize(self.path, stream.seek(0, 2))
                stream.seek(0)
                text = document_text(self.path, stream.read())
            refuse_spread(text)
            return partial(BytesIO, text.encode())
        except UnreadableFile as error:
            self._report([Finding("file-unreadable", error.message, Location(self.path), hint=error.hint)])
        except Malformed as malformed:
            self._report([malformed.finding(self.path)])
        return BytesIO

    @property
    def first(self) -> Receipt | None:
        """Its first line, if that is a receipt."""
        with self.open() as stream, suppress(ValidationError):
            return Receipt.model_validate_json(stream.readline(MAX_FILE_BYTES))
        return None

    def holds_any(self, words: Sequence[bytes]) -> bool:
        with self.open() as stream:
            return holds_any(stream, words)

    def attempts(self, wanted: LineTest | None = None) -> Iterator[Attempt]:
        """The well-formed lines. One that is not `wanted` is not even parsed."""
        return chain.from_iterable(self.batches(wanted))

    def batches(self, wanted: LineTest | None = None) -> Iterator[list[Attempt]]:
        """The same, a few dozen at a time. Doing each step for that many at once is a fifth quicker."""
        start = 0
        for offset, attempt, receipt in self._parsed(wanted):
            self.at_hand[attempt] = receipt
            if offset - start > _BATCH_BYTES:
                require_headroom()
                yield list(self.at_hand)
                start, self.at_hand = offset, {}
        yield list(self.at_hand)
        self.at_hand = {}

    def _parsed(self, wanted: LineTest | None) -> Iterator[tuple[int, Attempt, Receipt]]:
        """Each with the offset of its end."""
        end, broken = 0, list[Finding]()
        with self.open() as stream:
            for number, whole in enumerate(iter(partial(stream.readline, MAX_FILE_BYTES), b""), 1):
                start, end, line = end, end + len(whole), whole.rstrip()
                if len(whole) == MAX_FILE_BYTES:
                    message = f"the line is longer than the size limit of {MAX_FILE_BYTES} bytes"
                    broken.append(Finding("limit-exceeded", message, Location(self.path, number)))
                    break
                if not line or (wanted and not wanted(line)):
                    continue
                if receipt := _quickly(line) or self._strictly(line, number, stream, broken):
                    yield end, Attempt(self, number, start, hash(line), receipt), receipt
                elif len(broken) > MAX_BROKEN_LINES:
                    broken[-1] = past_the_limit(self.path, number)
                    break
        self._report(broken)

    def _strictly(self, line: bytes, number: int, stream: BinaryIO, broken: list[Finding]) -> Receipt | None:
        documents, findings = read_line(self.path, line, number)
        if findings and _is_at_end(stream):
            documents, findings = read_line(self.path, line, number, is_last=True)
        if len(documents) > 1:
            at = Location(self.path, number)
            documents, findings = (
                [],
                [Finding("document-second", "a second JSON document is on this line", at)],
            )
        has_conflict = bool(findings) and any(one.rule == "merge-conflict" for one in broken)
        broken += [one for one in findings if not (has_conflict and one.rule == "merge-conflict")]
        loaded, mistakes = parse(documents[0], Receipt) if documents else (None, [])
        self._report(mistakes)
        return loaded.value if loaded else None

    def _report(self, findings: Sequence[Finding]) -> None:
        self._findings += [one for one in findings if one not in self._reported]
        self._reported.update(findings)


def read_line(
    path: str, line: bytes, number: int, *, is_last: bool = False
) -> tuple[list[Document], list[Finding]]:
    """Only a file's last line can have been cut by a crash. One that got as far as a failure is damage."""
    is_last = is_last and not FAILURE.search(line)
    try:
        text = decode(line, may_be_cut=is_last, encoding="utf-8")
        return read_json_lines(path, text, number, is_end=is_last)
    except Malformed as malformed:
        malformed.position = number, malformed.position[1]
        return [], [malformed.finding(path)]


def _quickly(line: bytes) -> Receipt | None:
    """Pydantic's reader is quicker than ours, but takes a repeated key. None leaves the line to ours."""
    if len(line) > _LONG_LINE_BYTES:
        return None
    try:
        receipt: Receipt = Receipt.__pydantic_validator__.validate_json(line)
    except ValidationError:
        return None
    return receipt if _has_as_many_keys(line, receipt) or to_json(from_json(line)) == line else None


def _has_as_many_keys(line: bytes, receipt: Receipt) -> bool:
    """The line's are counted too high if anything, and the receipt's too low, so a match shows no repeat."""
    if _SPACED_COLON.search(line) or _TAB in line or _RETURN in line:
        return False
    inputs = receipt.inputs
    keys = (
        len(receipt.__pydantic_fields_set__) + len(inputs.__pydantic_fields_set__) + len(inputs.comparators)
    )
    keys += len(inputs.builds or ())
    for seen in receipt.observations.values():
        keys += 1 + len(seen.__pydantic_fields_set__)
        if seen.device:
            keys += len(seen.device.__pydantic_fields_set__)
    return keys == line.count(b'":')


def _is_at_end(stream: BinaryIO) -> bool:
    here = stream.tell()
    is_blank = not any(piece.strip(_BLANK) for piece in iter(partial(stream.read, _HEAD_BYTES), b""))
    stream.seek(here)
    return is_blank
