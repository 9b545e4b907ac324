import string
from typing import Any, Self

from pydantic import model_validator

from crux_contracts.judge.reply import quoted
from crux_contracts.model.base import Regex as Pattern
from crux_contracts.model.observation import Observation
from crux_contracts.model.oracle import Oracle
from crux_contracts.oracles.normal_form import normalized
from crux_contracts.outcome import RIGHT, Outcome, wrong
from crux_contracts.system.patterns import PatternTimeout, UserPattern

_ODD_REPLIES = (
    "That is not something I know about.",
    "?",
    "0",
    f"{string.printable}\u00e9\u6771\U0001f98a" * 99,
)


class Regex(Oracle):
    """The regular expression `pattern` matches somewhere in the reply.

    The syntax is Python's. `^` and `$` tie it to the reply's ends, white space aside, and `(?i)` ignores
    letter case. Write it in single quotes, so that YAML keeps each backslash. A pattern that matches
    anything, such as `.*`, is an error.
    """

    pattern: Pattern

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        try:
            if UserPattern(self.pattern).search("") and not self.counterexample():
                raise ValueError("`pattern` matches any reply")
        except PatternTimeout as error:
            raise ValueError(error.message) from None
        return self

    @classmethod
    def for_target(cls, target: str) -> dict[str, Any]:
        return {"pattern": target}

    def judge(self, reply: str, seen: Observation) -> Outcome:
        if self._matches(reply.strip()):
            return RIGHT
        return wrong(f"mismatch: {quoted(reply)} does not match `{self.pattern}`")

    def expectation(self) -> str:
        return f"that matches `{self.pattern}`"

    def counterexample(self) -> str:
        """The pattern's own text is tried too, since it holds any word that the pattern forbids."""
        return next((text for text in (*_ODD_REPLIES, self.pattern) if not self._matches(text)), "")

    def _matches(self, text: str) -> bool:
        return bool(UserPattern(normalized(self.pattern)).search(normalized(text)))
