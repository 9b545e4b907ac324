"""Builders of criteria and observations, for tests of the judge."""

from crux_contracts.judge.cell import judge_cell
from crux_contracts.judge.code_blocks import last_code_block, tests_digest
from crux_contracts.model import observation as observed
from crux_contracts.model.check import check_class
from crux_contracts.model.criteria import CheckCase, Criteria
from crux_contracts.model.request import Request
from crux_contracts.oracles.code_tests import Code
from crux_contracts.oracles.contains import Contains

PARIS = Contains(type="contains", any=["Paris"])
ADD = Code(type="code_tests", entry="add", tests="assert add(2, 3) == 5")
COMPARATORS = {"llama.cpp": "ggml", "ollama": "ggml", "hf": "bf16"}
GPU = observed.Device(lane="gpu", known_by="log", detail="offloaded 31/31 layers", confirmed=True)
CPU = observed.Device(lane="cpu", known_by="report")


def seen(text=None, **fields):
    return observed.Observation(**{"status": 0, "text": text, **fields})


def program(reply, outcome="passed"):
    digest = tests_digest(last_code_block(reply), ADD.entry, ADD.tests)
    return seen(reply, tests=observed.TestRun(digest=digest, outcome=outcome))


def owing(owes="answer", check=None, **fields):
    if check:
        request = Request(action="serve", lane="cpu")
        owes, fields["check"] = (
            "check",
            CheckCase(name=check, check=check_class(check)(), request=request, for_comparators=request),
        )
    defaults = {"oracle": PARIS, "lane": "cpu"} if owes == "answer" else {}
    return Criteria(**{"owes": owes, "subject": "apr", "comparators": COMPARATORS, **defaults, **fields})


def judged(*engines, **criteria):
    """The engines are apr, llama.cpp, ollama and hf, in that order: an observation, a reply, or None."""
    observations = {
        name: seen(given) if isinstance(given, str) else given
        for name, given in zip(("apr", *COMPARATORS), engines, strict=False)
        if given is not None
    }
    return judge_cell(owing(**criteria), observations)
