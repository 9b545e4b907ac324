"""Bytes to text, in whichever Unicode form an editor or a shell redirect left them."""

import codecs
import json

from crux_contracts.documents.malformed import Malformed, position_of

BOM = "\ufeff"


def decode(content: bytes, *, may_be_cut: bool = False) -> str:
    """The text, with no byte order mark and with `\\n` for every line end. Raises `Malformed`.

    With `may_be_cut`, half a character at the very end is dropped: a crash can leave one.
    """
    encoding = json.detect_encoding(content).removesuffix("-sig")
    try:
        if may_be_cut:
            text = codecs.getincrementaldecoder(encoding)().decode(content)
        else:
            text = content.decode(encoding)
    except UnicodeError as error:
        offset = getattr(error, "start", 0)
        before = content[:offset].decode(encoding, "replace").lstrip(BOM)
        message = f"the file is not {encoding.upper()} text (byte 0x{content[offset : offset + 1].hex()})"
        raise Malformed("file-encoding", message, position_of(before, len(before))) from error
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return text.lstrip(BOM)
