"""The readiness contract by itself: its checks are installed, and their options are valid."""

from crux_contracts.findings import Finding
from crux_contracts.model.check import read_checks
from crux_contracts.model.parse import Loaded
from crux_contracts.model.readiness import Readiness
from crux_contracts.project.files import Files


def check(readiness: Loaded[Readiness], files: Files, *, gate: bool) -> list[Finding]:
    return [finding for name in readiness.value.profiles for finding in read_checks(readiness, name)[1]]
