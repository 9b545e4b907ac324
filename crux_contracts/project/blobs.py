"""Raw output in a form that git's line-end conversion and whitespace-fixing hooks leave as it is."""

import re
from collections.abc import Iterator

from crux_contracts.digest import digest_bytes

_AT_RISK = re.compile(r"[\r\0]|[ \t\f\v]$|\n\Z", re.MULTILINE)
_CONTROL_PICTURES = 0x2400


def durable(output: bytes) -> bytes:
    """What a tool would change is spelt with Unicode's control pictures, as is a final space by U+2420."""
    text = output.decode(errors="replace").removesuffix("\n")
    return (_AT_RISK.sub(lambda found: chr(_CONTROL_PICTURES + ord(found[0])), text) + "\n").encode()


def as_digested(content: bytes, digest: str) -> bytes | None:
    """The blob as it was written, if no more than its line ends have changed."""
    return next((form for form in _forms(content) if digest_bytes(form) == digest), None)


def _forms(content: bytes) -> Iterator[bytes]:
    yield content
    yield (plain := content.replace(b"\r\n", b"\n"))
    yield plain.removesuffix(b"\n")  # a blob in the first format need not have ended its last line
