"""The prompt that tests a context size: a secret in the middle of that many tokens."""

SECRET = "7391"

# The same text serves every tokenizer, so a needle can run this much over its size.
_OVERSHOOT = 1.25
_TEMPLATE_TOKENS = 128


def reply_budget(*, thinking: bool) -> int:
    return 4096 if thinking else 128


def context_for(tokens: int, *, thinking: bool) -> int:
    """The context in which a needle of `tokens` and its reply fit."""
    return int(tokens * _OVERSHOOT) + _TEMPLATE_TOKENS + reply_budget(thinking=thinking)


def largest_needle(context_length: int, *, thinking: bool) -> int:
    return int((context_length - context_for(0, thinking=thinking)) / _OVERSHOOT)
