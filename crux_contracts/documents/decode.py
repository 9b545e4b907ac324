"""Bytes to text, in whichever Unicode form an editor or a shell redirect left them."""

import json

from crux_contracts.documents.malformed import Malformed, position_of

BOM = "\ufeff"


def decode(content: bytes, *, may_be_cut: bool = False) -> str:
    """The text, with no byte order mark and with `\\n` for every line end. Raises `Malformed`.

    With `may_be_cut`, half a character at the very end becomes U+FFFD: a crash can leave one.
    """
    encoding = json.detect_encoding(content).removesuffix("-sig")
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        if not may_be_cut or content[error.end :].strip(b"\0\r\n"):
            before = content[: error.start].decode(encoding, "replace").lstrip(BOM)
            message = f"the file is not {encoding.upper()} text (byte 0x{content[error.start]:02x})"
            raise Malformed("file-encoding", message, position_of(before, len(before))) from error
        text = content.decode(encoding, "replace")
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return text.lstrip(BOM)
