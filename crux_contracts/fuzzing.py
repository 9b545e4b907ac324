"""One run of `fuzz`, from its options to its report. The command and `api.fuzz` both call this."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import get_type_hints

from crux_contracts.errors import CannotJudge
from crux_contracts.findings import Report
from crux_contracts.fuzz import run
from crux_contracts.fuzz.found import Found, Tally
from crux_contracts.fuzz.saving import add_case, case_to_keep, prepare
from crux_contracts.fuzz.trials import Watch
from crux_contracts.report.bug_report import bug_report
from crux_contracts.report.fuzz import fuzz_report
from crux_contracts.report.wording import counted
from crux_contracts.setup.check_choice import CASES_FILE
from crux_contracts.setup.check_keywords import read_keywords
from crux_contracts.setup.check_options import CheckOptions
from crux_contracts.setup.check_plan import CheckPlan
from crux_contracts.system.atomic import write_atomic

_OF_CHECK = (
    *("target", "against", "models", "templates", "apis", "variants", "known", "only", "fail_fast"),
    *("timeout_s", "headers", "against_headers", "ca_file", "extra", "context", "save"),
)


def options_from(keywords: Mapping[str, object]) -> tuple[CheckOptions, run.FuzzOptions, Path | None]:
    """Also the folder to save in. Raises `CannotJudge`."""
    own, shared = get_type_hints(run.FuzzOptions), get_type_hints(CheckOptions)
    given = read_keywords(keywords, own | {name: shared[name] for name in _OF_CHECK}, "fuzz")
    options = run.FuzzOptions(**{name: given.pop(name) for name in own if name in given})
    save = given.pop("save", None)
    return CheckOptions(**given), options, save


def fuzz(
    given: CheckOptions, options: run.FuzzOptions, save: Path | None, say: Callable[[str], None], watch: Watch
) -> Report:
    """`say` gets lines of progress, and `watch` each case and finding. Raises `CannotJudge`."""
    if save is None:
        return fuzz_report(*run.fuzz(given, options, say, watch))
    folder = _Folder(save, say)

    def save_and_watch(tally: Tally, found: Found | None) -> None:
        if found:
            folder.keep(found, tally)
        watch(tally, found)

    plan, tally = run.fuzz(given, options, say, save_and_watch, on_plan=folder.open)
    # Again, since each may have shown elsewhere by now, and Ctrl-C may have come while one was being written.
    if errors := [error for one in tally.found if (error := folder.keep(one, tally))]:
        return fuzz_report(plan, tally, notes=[f"not saved: {errors[0]}"])
    cases = counted(len({case_to_keep(one)["name"] for one in tally.found}), "case")
    return fuzz_report(plan, tally, save, [f"saved {cases} in {save / CASES_FILE}"] * bool(tally.found))


class _Folder:
    """That of --save. A bug report from an earlier run stays, since the user may have added to it."""

    _plan: CheckPlan

    def __init__(self, path: Path, say: Callable[[str], None]) -> None:
        self._path, self._say = path, say
        self._written: set[Path] = set()

    def open(self, plan: CheckPlan) -> None:
        self._plan = plan
        prepare(self._path)

    def keep(self, found: Found, tally: Tally) -> str | None:
        """Gives why it could not, which is no reason to end the search. One case may show several causes."""
        case = case_to_keep(found)
        file = self._path / f"{case['name']}.md"
        alike = [one for one in tally.found if case_to_keep(one) == case]
        try:
            add_case(self._path, found.section, case)
            if file in self._written or not os.path.lexists(file):
                self._written.add(file)
                write_atomic(file, "\n".join(bug_report(one, self._plan) for one in alike).encode())
        except CannotJudge as error:
            self._say(f"not saved: {error.message}")
            return error.message
        return None
