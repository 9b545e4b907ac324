from collections.abc import Iterable
from typing import Any

from crux_contracts.checks.echo_cases import CasesCheck, is_for
from crux_contracts.checks.grammar import Grammar
from crux_contracts.checks.parse import Parse
from crux_contracts.checks.render import Render
from crux_contracts.plugin import CASE, Api, ApiCase, ApiCheck, Case, EchoTarget, Target, dig, generated_cases

JUDGES: dict[str, type[CasesCheck[Any]]] = {
    "parse": Parse,
    "render": Render,
    "grammar": Grammar,
}


class Generated(ApiCheck):
    """A case that a generator made passes the check that judges its kind.

    It needs the [echo model](echo.md#generated-cases). The cases are a fixed set from the generators of
    `fuzz`, so they are the same everywhere and need no Hypothesis. Each is named by its check and a digest of
    its content, as in `parse/1f0c93ab`. Those of `parse` and `render` run on each template that can write
    them, and those of `grammar`, `sampling` and `state` on one.
    """

    revision = sum(one.revision for one in JUDGES.values())
    needs = CasesCheck.needs
    cost = 3100
    tests_the_format = True

    def cases_on(self, api: Api) -> Iterable[ApiCase]:
        return ()

    def echo_cases_on(self, api: Api) -> Iterable[ApiCase]:
        for name, kind in JUDGES.items():
            judge = kind()
            for case in (one for one in getattr(generated_cases(), kind.section) if is_for(one, api)):
                for one in judge.cases_of(case, is_built_in=False):
                    builds_on = [*one.builds_on, f"generated/{case.name}"]
                    yield one._replace(name=f"{name}/{one.name}", every_api=False, builds_on=builds_on)

    def echo_cases(self, target: Target, template: EchoTarget) -> Iterable[Case]:
        for case in super().echo_cases(target, template):
            judge = JUDGES[dig(case.request.options, CASE, "name").partition("/")[0]]
            if template.is_first or judge.tests_the_format:
                yield case
