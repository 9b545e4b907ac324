from collections.abc import Iterable, Mapping

from crux_contracts.checks.shared import prompt_cases
from crux_contracts.plugin import (
    Attempt,
    Case,
    Check,
    Observation,
    Outcome,
    Target,
    no_answer,
    same_as_all,
)


class Tmpl(Check):
    """The subject renders the chat template to the same bytes as every comparator.

    There is a cell for each prompt of one turn, in each thinking mode.
    """

    compares = True
    needs = "prompt of one turn"
    on_device = False

    def cases(self, target: Target) -> Iterable[Case]:
        return prompt_cases(target, "tmpl", lane="cpu")

    def unusable(self, seen: Observation) -> Outcome | None:
        return None if seen.rendered else no_answer("no rendered prompt")

    def judge(self, attempt: Attempt) -> Outcome:
        return same_as_all(attempt, lambda seen: (seen.rendered or "").encode(errors="surrogatepass"))

    def counterexamples(self, good: Observation) -> Mapping[str, Observation]:
        return {"template-changed": good.but(rendered=f"{good.rendered} ")}
