"""The prompts that no project writes. They are part of the protocol, and a test holds them to its version."""

from itertools import cycle

from crux_contracts.model.readiness import DriftSet
from crux_contracts.model.request import Message, Tool

PARITY_TEXT = (
    "A small ferry leaves the island at 6:40 each morning and reaches the harbour 25 minutes later. "
    "Its captain, who has never missed a crossing, keeps a log of the wind and the tide. "
    "Tokyo is the capital of Japan, and 17 plus 26 is 43. To count words in Python, write:\n\n"
    "def count(text):\n    return len(text.split())\n\n"
    "Why does ice float? Because frozen water is less dense than the liquid around it."
)
"""Prose, facts, numbers and code: about a hundred tokens, and more than 64 for any tokenizer."""

# Stated, since engines differ in the system prompt that they supply when there is none.
_SYSTEM = Message(
    role="system", content="You are a helpful assistant. You write plain English with no emoji."
)


def _conversation(*turns: str) -> list[Message]:
    said = (
        Message(role="assistant" if index % 2 else "user", content=turn) for index, turn in enumerate(turns)
    )
    return [_SYSTEM, *said]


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
    return _conversation("\n".join(["This is a ferry's log.", *entries, "", question]))


DRIFT_REPLY_TOKENS = 32
MIN_DRIFT_TOKENS = 32
DRIFT_SETS: dict[DriftSet, list[list[Message]]] = {
    "conversations": [
        _conversation("Explain in a few sentences why the sea is salty."),
        _conversation("Write a Python function that tells whether a word is a palindrome."),
        _conversation(
            "A train covers 180 km in 2 hours. Work out, step by step, how far it goes in 5 hours."
        ),
        _conversation(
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

FORCED_GPU = [Message(role="user", content="Say hello.")]

SERVER_REPLY_TOKENS = 256
PET_NAMES = ["Biscuit", "Pepper", "Waffle", "Mango"]
PET_QUESTIONS = [
    _conversation(f"My dog is called {name}. What is my dog called? Answer in one sentence.")
    for name in PET_NAMES
]
"""Each has its own answer, so a reply that reaches the wrong client shows."""

ABANDONED = _conversation(f"Write a very long story about a dog called {PET_NAMES[1]}.")

TOOL = Tool(name="get_weather", description="Get the weather in a city.", parameters=["city"])
TOOL_QUESTION = _conversation("What is the weather in Paris? Call get_weather to find out.")
