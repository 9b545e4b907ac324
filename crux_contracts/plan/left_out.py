"""A profile's `leave_out`. `check --save` writes a pattern for each case, so there may be thousands."""

from collections import defaultdict
from collections.abc import Sequence

from crux_contracts.model.cell_patterns import has_wildcard
from crux_contracts.model.check import Case
from crux_contracts.model.readiness import cell_matches
from crux_contracts.plan.cell import OwedModel

_Patterns = tuple[dict[str, list[str]], list[tuple[str, str]]]
"""Those without a wildcard by their case, and the others with theirs."""


class LeftOut:
    """A pattern that ends in `@NAME` names the case on that template or model file alone."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self._patterns = [(one, *one.partition("@")) for one in patterns]
        self._by_model: dict[str, _Patterns] = {}

    def naming(self, check: str, case: Case, model: OwedModel) -> list[str]:
        """The patterns that name this case."""
        if case.part_of is None or not self._patterns:
            return []
        if model.file not in self._by_model:
            self._by_model[model.file] = self._on(model.file)
        name, (exact, globs) = f"{check}/{case.name}", self._by_model[model.file]
        return [*exact.get(name, ()), *(one for one, glob in globs if cell_matches(glob, name))]

    def _on(self, file: str) -> _Patterns:
        exact, globs = defaultdict(list), []
        for pattern, case, at, model in self._patterns:
            if at and file and not cell_matches(model, file):
                continue
            if has_wildcard(case):
                globs.append((pattern, case))
            else:
                exact[case].append(pattern)
        return exact, globs
