from collections.abc import Iterable, Mapping

from crux_contracts.checks.shared import prompt_cases
from crux_contracts.plugin import (
    RIGHT,
    Attempt,
    Case,
    Check,
    Observation,
    Outcome,
    Target,
    differences,
    first_difference,
    no_answer,
    reply_outcome,
    unmeasured,
    wrong,
)

_STEPS = 32
_SHORTEST_RUN = 8
_LEAST_COSINE = 0.9


class Greedy(Check):
    """The subject and a comparator both generate tokens at temperature 0.

    There is a cell for each prompt of one turn, in each thinking mode. Healthy engines part ways wherever two
    tokens are nearly tied, so a difference is reported with the logits' cosine there. A subject that differs
    from every comparator passes only if that cosine is at least 0.9, or if its reply is right all the same.
    """

    compares = True
    needs = "prompt of one turn"

    def cases(self, target: Target) -> Iterable[Case]:
        return prompt_cases(target, "greedy", max_tokens=_STEPS)

    def unusable(self, seen: Observation) -> Outcome | None:
        if not seen.ids:
            return no_answer("no token ids")
        if len(seen.ids) >= _SHORTEST_RUN and len(set(seen.ids)) == 1:
            return no_answer(f"degenerate: token {seen.ids[0]} throughout")
        return None

    def judge(self, attempt: Attempt) -> Outcome:
        own = tuple(attempt.seen.ids or ())
        found = differences(attempt, lambda seen: tuple(seen.ids or ()))
        is_confirmed = any(_agree(own, tuple(other.ids or ())) for other in attempt.others.values())
        outcome = RIGHT if is_confirmed else _alone(attempt, "; ".join(found))
        return outcome._replace(
            notes=tuple(f"{name}: {_parting(own, other)}" for name, other in attempt.others.items())
        )

    def counterexamples(self, good: Observation) -> Mapping[str, Observation]:
        return {"one-token-throughout": good.but(ids=[0] * _STEPS)}


def _alone(attempt: Attempt, differences: str) -> Outcome:
    """A wrong tokenizer, template or graph parts from every comparator too."""
    seen, prompt = attempt.seen, attempt.prompt
    cosines = [one.divergence_cosine for one in attempt.others.values() if one.divergence_cosine is not None]
    reply = seen.but(finish=None)  # The steps may end before the reply does.
    judged = (
        reply_outcome(prompt.oracle, reply, prompt.asked) if prompt and prompt.oracle and seen.text else None
    )
    if (judged and judged.correct) or max(cosines, default=0) >= _LEAST_COSINE:
        return RIGHT._replace(unconfirmed=differences)
    if cosines:
        return wrong(f"{differences}; the logits' cosine there is at most {max(cosines):.3f}")
    if judged and judged.answered and len(seen.ids or ()) < _STEPS:
        return wrong(f"{differences}; {judged.why}")
    return unmeasured(f"{differences}, and neither logits nor a right reply show that this is a near tie")


def _agree(own: tuple[int, ...], other: tuple[int, ...]) -> bool:
    """Some engines list the token that ends the reply, and some do not."""
    shorter, longer = sorted((own, other), key=len)
    return shorter == longer or (shorter == longer[:-1] and len(longer) < _STEPS)


def _parting(own: tuple[int, ...], other: Observation) -> str:
    at, cosine = first_difference(own, tuple(other.ids or ())), other.divergence_cosine
    if at is None:
        return f"the same {len(own)} tokens"
    there = "" if cosine is None else f", where the logits' cosine is {cosine:.6f}"
    return f"first divergence at index {at}{there}"
