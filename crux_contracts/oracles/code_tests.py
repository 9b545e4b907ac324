from crux_contracts.judge.code_blocks import last_code_block, tests_digest
from crux_contracts.judge.reply import quoted
from crux_contracts.model.base import Filled, Positive
from crux_contracts.model.observation import Observation
from crux_contracts.model.oracle import Oracle
from crux_contracts.model.request import CodeTests
from crux_contracts.outcome import RIGHT, Outcome, unmeasured, wrong


class Code(Oracle):
    """The last fenced block is Python that defines `entry`, and the statements in `tests` then pass.

    The code runs in a sandbox for at most `timeout_s` seconds, when it is measured. Programs are never
    compared as text, so two correct ones that differ both pass.
    """

    keeps_echo = True

    entry: Filled
    tests: Filled
    timeout_s: Positive = 10

    def judge(self, reply: str, seen: Observation) -> Outcome:
        code, run = last_code_block(reply), seen.tests
        if code is None:
            return wrong(f"no_code_block: {quoted(reply)}")
        if run is None:
            return unmeasured("tests_not_run: its code was not tested")
        if run.digest != tests_digest(code, self.entry, self.tests):
            return unmeasured("tests_not_run: the recorded test run is of other code or other tests")
        if run.outcome == "passed":
            return RIGHT
        why = f"{run.outcome}: {run.detail}" if run.detail else run.outcome
        return unmeasured(why) if run.outcome == "sandbox_unavailable" else wrong(why)

    def expectation(self) -> str:
        return f"whose code defines `{self.entry}` and passes the tests"

    def weaker_than(self, old: Oracle) -> bool:
        return not (
            isinstance(old, Code)
            and self.entry == old.entry
            and f"{self.tests.rstrip()}\n".startswith(f"{old.tests.rstrip()}\n")
            and self.timeout_s <= old.timeout_s
        )

    def code_tests(self) -> CodeTests:
        return CodeTests(entry=self.entry, tests=self.tests, timeout_s=self.timeout_s)
