"""A prompt of a given size with one fact in its middle.

Each filler word is common enough to be one token in any ordinary vocabulary, and no such tokenizer joins
words. So words and full stops give a count that is never too high, and close to the true one.
"""

from itertools import cycle

from crux_contracts.model.request import Message, Needle

_FILLER = (
    "The road is long.",
    "The water is cold.",
    "The house is old.",
    "We walk all day.",
    "Then we go home.",
)
_SENTENCE_TOKENS = 5
_FACT = "The secret code is {secret}."
_QUESTION = "What is the secret code?"
_FIXED_TOKENS = 12


def needle_messages(needle: Needle) -> list[Message]:
    """One user message of at least `needle.tokens` tokens, the same on every machine."""
    count = max(0, -((_FIXED_TOKENS - needle.tokens) // _SENTENCE_TOKENS))
    sentences = [sentence for sentence, _ in zip(cycle(_FILLER), range(count))]
    sentences.insert(count // 2, _FACT.format(secret=needle.secret))
    return [Message(role="user", content=f"{' '.join(sentences)}\n\n{_QUESTION}")]
