from collections.abc import Iterable, Mapping

from crux_contracts.plugin import (
    Attempt,
    Case,
    Check,
    Message,
    Observation,
    Outcome,
    Target,
    no_answer,
    same_as_all,
)


class Tok(Check):
    """The subject's token ids are the same as every comparator's.

    There is a cell for each of the `texts` in prompts.yaml. A failure names the first index that differs, and
    the engine that is the odd one out, even if that is a reference.
    """

    compares = True
    needs = "entry in `texts`"
    on_device = False

    def cases(self, target: Target) -> Iterable[Case]:
        for name, text in target.texts.items():
            messages = [Message(role="user", content=text)]
            yield Case(target.request(None, action="tok", lane="cpu", messages=messages), name)

    def unusable(self, seen: Observation) -> Outcome | None:
        return None if seen.ids else no_answer("no token ids")

    def judge(self, attempt: Attempt) -> Outcome:
        return same_as_all(attempt, lambda seen: tuple(seen.ids or ()))

    def counterexamples(self, good: Observation) -> Mapping[str, Observation]:
        return {"token-ids-changed": good.but(ids=[*(good.ids or []), 0])}
