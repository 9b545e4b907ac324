"""The one step of judging that runs something: a reply's program, in the sandbox, when it is measured."""

from crux_contracts.judge.answers import final_text, spoken
from crux_contracts.judge.code_blocks import last_code_block, tests_digest
from crux_contracts.model.observation import Observation, TestRun
from crux_contracts.model.request import CodeTests
from crux_contracts.system.sandbox import run_tests

# Engines often write the very same program. Only what cannot turn out otherwise is remembered.
_settled: dict[str, TestRun] = {}


def with_tests(observation: Observation, tests: CodeTests) -> Observation:
    """The observation with the test run of its reply. Call it on the text as it will be stored."""
    return observation.model_copy(update={"tests": run_reply(final_text(observation), tests)})


def run_reply(reply: str | None, tests: CodeTests) -> TestRun | None:
    """None if the reply holds no program."""
    code = last_code_block(spoken(reply or "")[0] or "")
    if code is None:
        return None
    digest = tests_digest(code, tests.entry, tests.tests)
    if digest in _settled:
        return _settled[digest]
    outcome, detail = run_tests(code, tests.entry, tests.tests, tests.timeout_s)
    run = TestRun(digest=digest, outcome=outcome, detail=detail)
    if outcome not in ("sandbox_unavailable", "tests_timeout"):
        _settled[digest] = run
    return run
