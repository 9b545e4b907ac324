from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from crux_contracts.checks.echo_cases import CasesCheck
from crux_contracts.checks.grammar import Grammar
from crux_contracts.checks.parse import Parse
from crux_contracts.checks.render import Render
from crux_contracts.checks.sampling import Sampling
from crux_contracts.checks.state import State
from crux_contracts.plugin import CASE, Api, ApiCase, ApiCheck, Case, EchoTarget, Target, dig, generated_cases

_JUDGES: tuple[type[CasesCheck[Any]], ...] = (Parse, Render, Grammar, Sampling, State)


class Generated(ApiCheck):
    """A case that a generator made passes the check that judges its kind.

    It needs the [echo model](echo.md#generated-cases). The cases are a fixed set from the generators of
    `fuzz`, so they are the same everywhere and need no Hypothesis. Each is named by its kind and a digest of
    its content. Those of `parse` and `render` run on each template that can write them, and those of
    `grammar`, `sampling` and `state` on one.
    """

    revision = sum(one.revision for one in _JUDGES)
    needs = CasesCheck.needs
    cost = 3100
    tests_the_format = True

    def cases_on(self, api: Api) -> Iterable[ApiCase]:
        return ()

    def echo_cases_on(self, api: Api) -> Iterable[ApiCase]:
        return _cases_on(api)

    def echo_cases(self, target: Target, template: EchoTarget) -> Iterable[Case]:
        sections = (getattr(generated_cases(), one.section) for one in _JUDGES if one.tests_the_format)
        for_each = {case.name for section in sections for case in section}
        for case in super().echo_cases(target, template):
            if template.is_first or dig(case.request.options, CASE, "data", "name") in for_each:
                yield case


@cache
def _cases_on(api: Api) -> list[ApiCase]:
    return [case for judge in _JUDGES for case in _cases_of(judge, api)]


def _cases_of(judge: type[CasesCheck[Any]], api: Api) -> Iterator[ApiCase]:
    check = judge().with_cases(getattr(generated_cases(), judge.section))
    for case in check.echo_cases_on(api):
        if case.data:
            yield case._replace(builds_on=[*case.builds_on, f"generated/{case.data['name']}"])
