"""What a question asks for, as far as its words tell."""

import re

FUNCTION_WORD = (
    r"(?:a|an|the|this|that|these|those|of|in|on|at|to|for|by|with|from|as|and|or|but|so|if|than|is|are|was"
    r"|were|be|been|do|does|did|has|have|had|will|would|can|what|which|who|where|when|how|many|much|there|it"
    r"|its|he|his|she|her|they|their|them|i|we|you|s|name|following|called|now|today)\b"
)
_WORD = re.compile(rf"\b(?!{FUNCTION_WORD})[^\W_]+")
_ENDING = re.compile(r"(?<=\w{3})(?:ing|e[ds]?|(?<!s)s)\Z")
_KIND = re.compile(r"(?<=\w) (?:city|country|number|word)\b")
_SENTENCE_END = re.compile(r"(?<=[.?!])(?<!\b[MD][rs]\.)(?<!\bMrs\.)\s+|\n")


def stem(word: str) -> str:
    """Roughly, so that `boxes` is `box` and `ended` is `end`."""
    return _ENDING.sub("", word)


def key_words(text: str) -> set[str]:
    return set(map(stem, _WORD.findall(text.lower())))


def ask_of(question: str) -> str:
    """The sentence that asks: the last with a question mark, or else the last of all."""
    sentences = _SENTENCE_END.split(question.strip())
    return next((one for one in reversed(sentences) if one.endswith("?")), sentences[-1])


def restates(words: str, question: str) -> bool:
    """Whether they say what was asked for and nothing else, as "the capital city is" may."""
    said = key_words(_KIND.sub("", words))
    return bool(said) and said <= key_words(question)
