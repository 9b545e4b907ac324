"""Many names in one message."""

from collections.abc import Sequence


def first_few(names: Sequence[str], limit: int = 8) -> str:
    """`a, b and 3 more`."""
    more = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more
