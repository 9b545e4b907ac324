"""From what an engine wrote to the words that are judged: no escapes, no echo, no thinking."""

import re
from collections.abc import Sequence

from crux_contracts.documents.thinking import TAGS

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)?|[ -/]*[0-~])?")
_CLOSING = {opening.lower(): closing.lower() for opening, closing in TAGS.items()}
# Only `<think>` comes in either case. `[think]` could well be code.
_THINK_TAG = re.compile("|".join(["(?ai:</?think>)", *map(re.escape, [*TAGS, *TAGS.values()])]))
_MIN_ECHO_WORDS = 3
_OWN_END = re.compile(r"stop|eo[gst]|end|tool|function|complete|done|finished$|word|normal", re.IGNORECASE)


def is_own_end(finish_reason: str) -> bool:
    """Engines have many words for a reply that the model ended. Any other, such as `abort`, cut it short."""
    return _OWN_END.match(finish_reason) is not None


def without_escapes(text: str) -> str:
    """The text as a terminal would show it: no escape sequences, backspaces applied, plain line ends."""
    if "\x1b" in text:
        text = _ESCAPE.sub("", text)
    if "\b" in text:
        shown: list[str] = []
        for character in text:
            if character != "\b":
                shown.append(character)
            elif shown:
                shown.pop()
        text = "".join(shown)
    return text.replace("\r\n", "\n")


def without_echo(text: str, asked: Sequence[str]) -> str:
    """The text without any copy of what was asked. A prompt of a word or two may fairly be its own answer."""
    for prompt in asked:
        if prompt.strip() in text and len(prompt.split()) >= _MIN_ECHO_WORDS:
            text = text.replace(prompt.strip(), "")
    return text


def without_thinking(text: str) -> tuple[str | None, bool]:
    """What is said outside think blocks (None if one is left open), and whether a block was closed.

    A closing tag with no opening one means that the template opened the block.
    """
    said: list[str] = []
    start, awaited, closed = 0, None, False
    for found in _THINK_TAG.finditer(text):
        tag = found[0].lower()
        if awaited is None and tag in _CLOSING:
            said.append(text[start : found.start()])
            awaited = _CLOSING[tag]
        elif awaited in (None, tag):
            said = said if awaited else []
            start, awaited, closed = found.end(), None, True
    return (None if awaited else "".join(said) + text[start:]), closed


def quoted(text: str, limit: int = 60) -> str:
    """A short, single-line quotation for a message."""
    return repr(text if len(text) <= limit else text[:limit] + "...")
