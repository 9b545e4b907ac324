"""Unquoted YAML numbers that remember their spelling, so `version: 1.10` can still be read as text."""


class SpelledInt(int):
    text: str


class SpelledFloat(float):
    text: str


def as_typed(value: object) -> object:
    """The text of an unquoted number; any other value as it is."""
    return value.text if isinstance(value, SpelledInt | SpelledFloat) else value
