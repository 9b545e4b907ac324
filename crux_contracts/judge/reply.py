"""From what an engine wrote to the words that are judged: no escapes, no echo, no thinking."""

import re
from collections.abc import Sequence

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)?|[ -/]*[0-~])?")
_THINK_TAG = re.compile(r"<(/?)think>", re.IGNORECASE)
_MIN_ECHO_WORDS = 3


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
    if "<" not in text:
        return text, False
    said: list[str] = []
    start, inside, closed = 0, False, False
    for tag in _THINK_TAG.finditer(text):
        if tag[1]:
            said = said if inside else []
            start, inside, closed = tag.end(), False, True
        elif not inside:
            said.append(text[start : tag.start()])
            inside = True
    return (None if inside else "".join(said) + text[start:]), closed


def quoted(text: str, limit: int = 60) -> str:
    """A short, single-line quotation for a message."""
    return repr(text if len(text) <= limit else text[:limit] + "...")
