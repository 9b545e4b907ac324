import re
from collections.abc import Iterable, Mapping
from typing import Any

from crux_contracts.checks.jobs.reading import Reading, option, with_field
from crux_contracts.plugin import RIGHT, Attempt, Case, JobTarget, Observation, Outcome, quoted, wrong

_OTHER_NAMES = {"rocm": "rocm|hip", "metal": "metal|mtl|mps", "wgpu": "wgpu|webgpu"}


class Devices(Reading):
    """One of the `backends` that the verb lists starts with the name of the host's backend.

    Read only those that it calls usable, since many programs list the others too.
    """

    jobs = ("devices",)

    @property
    def takes_model(self) -> bool:
        return False

    def job_cases(self, target: JobTarget) -> Iterable[Case]:
        return [self.case(target, backend=target.backend)]

    def judge_printed(
        self, printed: Mapping[str, Any], found: Mapping[str, Any], attempt: Attempt
    ) -> Outcome:
        backend, listed = option(attempt.request, "backend"), printed["backends"]
        names = [str(one).strip() for one in (listed if isinstance(listed, list) else [listed])]
        if any(re.match(_OTHER_NAMES.get(backend, backend), name, re.IGNORECASE) for name in names):
            return RIGHT
        return wrong(f"it lists {quoted(', '.join(names), 160) if names else 'nothing'}, and not {backend}")

    def bad_work(self, good: Observation) -> Mapping[str, Observation]:
        return {"backend-not-listed": with_field(good, backends=["abacus"])}
