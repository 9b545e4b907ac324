"""The prompts that no project writes. They are part of the protocol, and a test holds them to its version."""

from itertools import cycle

from crux_contracts.model.readiness import DriftSet
from crux_contracts.model.request import Message, conversation

PARITY_TEXT = (
    "A small ferry leaves the island at 6:40 each morning and reaches the harbour 25 minutes later. "
    "Its captain, who has never missed a crossing, keeps a log of the wind and the tide. "
    "Tokyo is the capital of Japan, and 17 plus 26 is 43. To count words in Python, write:\n\n"
    "def count(text):\n    return len(text.split())\n\n"
    "Why does ice float? Because frozen water is less dense than the liquid around it."
)
"""Prose, facts, numbers and code: about a hundred tokens, and more than 64 for any tokenizer."""


def _log_book(days: int, question: str) -> list[Message]:
    winds = cycle(("calm", "gusty", "fresh", "stormy", "light"))
    cargoes = cycle(("flour", "timber", "sheep", "letters", "coal", "apples", "bricks"))
    events = cycle(
        (
            "the engine ran hot",
            "fog hid the lighthouse",
            "seals followed the boat",
            "a rope snapped at the pier",
            "the cook burnt the soup",
            "nothing went wrong",
        )
    )
    entries = [
        f"On day {day} the wind was {next(winds)}, we carried {next(cargoes)}, and {next(events)}."
        for day in range(1, days + 1)
    ]
    return conversation("\n".join(["This is a ferry's log.", *entries, "", question]))


DRIFT_REPLY_TOKENS = 32
MIN_DRIFT_TOKENS = 32
DRIFT_SETS: dict[DriftSet, list[list[Message]]] = {
    "conversations": [
        conversation("Explain in a few sentences why the sea is salty."),
        conversation("Write a Python function that tells whether a word is a palindrome."),
        conversation("A train covers 180 km in 2 hours. Work out, step by step, how far it goes in 5 hours."),
        conversation(
            "I have three days in Lisbon.",
            "That is enough for the old town and one trip.",
            "Describe how I should spend the first day.",
        ),
    ],
    "long-prompts": [
        _log_book(24, "Describe in a paragraph the troubles that the crew met."),
        _log_book(48, "Write a short letter to the owner about these weeks."),
    ],
}
