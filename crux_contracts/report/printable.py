"""Engine output and file content made safe to show: it can be read, and it cannot act."""

import re

# Controls, line separators, bidirectional overrides, lone surrogates, and the two code points XML forbids.
_HIDDEN = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_LAYOUT = "\n\t"


def _escape(character: str) -> str:
    return character.encode("unicode_escape").decode("ascii")


def one_line(text: str) -> str:
    """`text` with each character that would not show as itself written as an escape, such as `\\x1b`."""
    return _HIDDEN.sub(lambda match: _escape(match[0]), text)


def many_lines(text: str) -> str:
    """The same, keeping line breaks and tabs."""
    return _HIDDEN.sub(lambda match: match[0] if match[0] in _LAYOUT else _escape(match[0]), text)


def well_formed(text: str) -> str:
    """`text` with only its lone surrogates written as escapes. Strict JSON parsers refuse them."""
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode("utf-8")


def inert_in_logs(output: str) -> str:
    """`output` with nothing that a CI runner would obey: `::` opening a line, or `##[` anywhere."""
    return re.sub(r"(?m)^([^\S\n]*)::", r"\1\\::", output).replace("##[", "##\\[")
