"""Unquoted YAML scalars by the 1.2 core schema. Numbers remember their spelling, so that
`version: 1.10` can still be read as text."""

import re


class SpelledInt(int):
    text: str


class SpelledFloat(float):
    text: str


_SPELLED = (SpelledInt, SpelledFloat)
_WORDS: dict[str, bool | None] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_NUMBER = re.compile(
    r"(?P<decimal>[-+]?[0-9]+)|(?P<prefixed>0o[0-7]+|0x[0-9a-fA-F]+)"
    r"|(?P<real>[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?)"
    r"|[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)"
)
_LONGEST_NUMBER = 300


def resolve(text: str) -> object:
    """What an unquoted scalar means. `on`, `no` and dates are text."""
    if text in _WORDS:
        return _WORDS[text]
    match = _NUMBER.fullmatch(text) if text[0] in "+-.0123456789" and len(text) <= _LONGEST_NUMBER else None
    if match is None:
        return text
    number: SpelledInt | SpelledFloat
    if match["decimal"] or match["prefixed"]:
        number = SpelledInt(text, 10 if match["decimal"] else 0)
    else:
        number = SpelledFloat(text if match["real"] else text.replace(".", ""))
    number.text = text
    return number


def as_typed(value: object) -> object:
    """The text of an unquoted number; any other value as it is."""
    return value.text if isinstance(value, _SPELLED) else value
