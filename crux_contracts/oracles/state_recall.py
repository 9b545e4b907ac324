from crux_contracts.oracles.answer import Answer


class StateRecall(Answer):
    """As `answer`, for a conversation of two user turns or more, whose last asks about an earlier one."""

    min_turns = 2
