"""Whether the token limit cut a reply off, for a program that does not say."""

from collections.abc import Callable, Sequence

from crux_contracts.judge.answers import may_be_cut_off
from crux_contracts.judge.reply import without_echo
from crux_contracts.model.observation import Observation

_MORE_TOKENS = 16


def with_finish(
    seen: Observation, budget: int, asked: Sequence[str], run: Callable[[int], Observation]
) -> Observation:
    """A reply that ended by itself is the same with a higher limit. `run` takes that limit."""
    if not seen.ended_well or seen.finish or seen.text is None:
        return seen
    if not may_be_cut_off(seen, budget):
        return seen.but(finish="stop")
    if len(without_echo(seen.text, asked).split()) == budget:
        return seen.but(finish="length")
    again = run(budget + _MORE_TOKENS)
    if not again.ended_well:
        return again
    if again.text == seen.text:
        return seen.but(finish="stop")
    return seen.but(finish="length" if len(again.text or "") > len(seen.text) else None)
