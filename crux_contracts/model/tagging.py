"""The parts of the readiness contract that concern tags."""

from crux_contracts.model.base import Closed, Filled, Name


class TagRule(Closed):
    """Tags that match the glob `pattern` are releases and need `profile`. The first match counts."""

    pattern: Filled
    profile: Name


class Weakening(Closed):
    """The written reason for one lowering of the bar, named as `diff` names it."""

    change: Filled
    reason: Filled
