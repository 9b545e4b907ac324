"""All that the tiny thinking model knows."""

THOUGHT = "I have met this question before."
PLANET = ("What is the largest planet in the solar system? Answer in one sentence.", "It is Jupiter.")
CAPITAL = ("What is the capital of France?", "That would be Paris.")
GREETING = ("My name is Biscuit. Hello!", "Good day to you.")
NAME = ("What is my name?", "You are Biscuit.")
ADD = (
    "Write a Python function add(a, b) that returns the sum of a and b. Reply with one code block only.",
    "```python\ndef add(a, b):\n    return a + b\n```",
)
CONVERSATIONS = [[PLANET], [CAPITAL], [GREETING], [GREETING, NAME], [ADD]]
# `apr code` puts this before a prompt.
SYSTEM_PROMPTS = [None, "Answer the question. Be direct."]
