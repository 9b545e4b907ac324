"""The prompt sizes that a model owes."""

from crux_contracts.model.context_rungs import CONSUMER_MAX, DECLARED, ContextRung, ContextRungs
from crux_contracts.plan.cell import Rung


def rung_tokens(document: ContextRungs, rung: ContextRung) -> int | None:
    """`consumer-max` is as large as the largest consumer's prompt."""
    if rung.id != CONSUMER_MAX:
        return rung.tokens
    return max(filter(None, (consumer.max_prompt_tokens for consumer in document.consumers)), default=None)


def owed_rungs(document: ContextRungs | None, context_length: int | None, *, long: bool) -> tuple[Rung, ...]:
    """Those within the model's length, in file order. A `long` model also owes long ones and `declared`.

    An unknown size or length drops nothing.
    """
    written = []
    if document is not None:
        written = [
            Rung(rung.id, rung_tokens(document, rung)) for rung in document.rungs if long or not rung.long
        ]
    owed = [rung for rung in written if not (rung.tokens and context_length and rung.tokens > context_length)]
    return (*owed, Rung(DECLARED, context_length)) if long else tuple(owed)
