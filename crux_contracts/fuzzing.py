"""One run of `fuzz`, from its options to its report. The command and `api.fuzz` both call this."""

from collections.abc import Callable
from pathlib import Path

from crux_contracts.findings import Report
from crux_contracts.fuzz import run
from crux_contracts.fuzz.found import Found, Tally
from crux_contracts.report.fuzz import fuzz_report
from crux_contracts.setup.check_options import CheckOptions


def fuzz(
    given: CheckOptions,
    options: run.FuzzOptions,
    save: Path | None,
    say: Callable[[str], None],
    watch: Callable[[Tally, Found | None], None],
) -> Report:
    """Raises `CannotJudge`."""
    plan, tally = run.fuzz(given, options, say, watch)
    return fuzz_report(plan, tally)
