"""The parts of a reply that are not about the question."""

import re

from crux_contracts.oracles.question import key_words

_COURTESY = re.compile(
    r"(?im)(?:^|(?<=[.!?] ))(?:(?:i )?hope (?:it(?! is \d)|th\w+|my|you)|(?:please )?let me know|feel free"
    r"|if you (?:have|need) (?:any|more|further)|(?:good|great|nice) question(?=[.!]))"
    r"\b(?:(?!\bbut\b)[^.!?:\n]){0,120}(?:[.!?]|$)(?: <3)?"
)
_NEW_TURN = re.compile(
    r"(?im)(?:^|(?<=[.!?] ))[#*\[ ]{0,8}(?:(?:next|new|another) )?"
    r"(?:q|question|problem|exercise|instruction|user|human)(?: ?\d+)?\**(?::|\]|$)[\s*]{0,8}(.*[?\d].*)"
    r"|(?<=\n\n)(?=.*\d)(.*\?)\n+(?:a|answer):"
)


def without_courtesies(text: str) -> str:
    """Such as "I hope the answer is helpful"."""
    return _COURTESY.sub("", text)


def on_topic(reply: str, question: str) -> str:
    """A model that does not stop makes up a next question, and answers that. It may restate its own."""
    asked = key_words(question)
    for turn in _NEW_TURN.finditer(reply):
        said = key_words(turn[1] or turn[2])
        is_restated = 3 * len(said & asked) >= 2 * len(said)
        if not is_restated and reply[: turn.start()].strip():
            return without_courtesies(reply[: turn.start()])
    return without_courtesies(reply)
