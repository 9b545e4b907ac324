"""Bytes to text, in whichever Unicode form an editor or a shell redirect left them."""

import json
import re
from typing import NamedTuple

from crux_contracts.documents.document import Malformed, position_of

BOM = "\ufeff"
LINE_END = re.compile(r"\r{0,2}\n|\r")


def decode(content: bytes, *, may_be_cut: bool = False, encoding: str | None = None) -> str:
    """The text, with no byte order mark and with `\\n` for every line end. Raises `Malformed`.

    With `may_be_cut`, half a character at the very end becomes U+FFFD: a crash can leave one.
    """
    encoding = encoding or _encoding(content)
    try:
        return _plain(content.decode(encoding))
    except UnicodeDecodeError as error:
        if may_be_cut and not content[error.end :].strip(b"\0\r\n"):
            return _plain(content.decode(encoding, "replace"))
        before = content[: error.start].decode(encoding, "replace").lstrip(BOM)
        message = f"the file is not {encoding.upper()} text (byte 0x{content[error.start]:02x})"
        raise Malformed("file-encoding", message, position_of(before, len(before))) from error


def decode_anyway(content: bytes) -> str:
    """The same, with U+FFFD for whatever is not text."""
    return _plain(content.decode(_encoding(content), "replace"))


def _encoding(content: bytes) -> str:
    """UTF-8 alone would refuse what a PowerShell redirect writes, which is UTF-16."""
    return json.detect_encoding(content).removesuffix("-sig")


def _plain(text: str) -> str:
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return text.lstrip(BOM)


class SavedText(NamedTuple):
    """`text` keeps its line ends. `newline` is the first of them, and is the one to give new lines."""

    text: str
    encoding: str
    bom: str
    newline: str

    def encode(self, text: str) -> bytes:
        """Other text, saved the way this one was."""
        return (self.bom + text).encode(self.encoding, "surrogateescape")


def saved_text(content: bytes) -> SavedText:
    """Never fails, and loses nothing: a byte that is not text comes back as it was from `encode`."""
    encoding = _encoding(content)
    if encoding in ("utf-16", "utf-32"):
        encoding += "-le" if content.startswith(b"\xff\xfe") else "-be"
    try:
        whole = content.decode(encoding)
    except UnicodeError:  # A Latin-1 README may still cite a model or hold a block.
        encoding, whole = "utf-8", content.decode(errors="surrogateescape")
    text = whole.lstrip(BOM)
    first = LINE_END.search(text)
    return SavedText(text, encoding, whole[: len(whole) - len(text)], first[0] if first else "\n")
