from crux_contracts.judge.reply import quoted
from crux_contracts.model.base import Filled
from crux_contracts.model.observation import Observation
from crux_contracts.model.oracle import Oracle
from crux_contracts.oracles.normal_form import normalized
from crux_contracts.outcome import RIGHT, Outcome, wrong


class Equals(Oracle):
    """The whole reply is `expect`, apart from white space at its ends.

    Letter case counts, unless `ignore_case` is true.
    """

    keeps_echo = True

    expect: Filled
    ignore_case: bool = False

    def judge(self, reply: str, seen: Observation) -> Outcome:
        if self._is_expected(reply):
            return RIGHT
        return wrong(f"mismatch: {quoted(reply.strip())}, not {quoted(self.expect)}")

    def expectation(self) -> str:
        return f"that is `{self.expect}`" + ", in any letter case" * self.ignore_case

    def counterexample(self) -> str:
        return f"It is not {self.expect}"

    def weaker_than(self, old: Oracle) -> bool:
        return old not in (self, self.but(ignore_case=True))

    def beside_answer(self, reply: str) -> str | None:
        return None if self._is_expected(reply) else reply

    def _is_expected(self, reply: str) -> bool:
        said, expected = (
            normalized(one.strip(), ignore_case=self.ignore_case) for one in (reply, self.expect)
        )
        return said == expected
