"""The gate's report with the evidence behind each cell, in either layout, for `report` and `explain`."""

from pathlib import Path

from crux_contracts import api
from crux_contracts.aprender.detail import AprenderDetails
from crux_contracts.aprender.gate import judge_release
from crux_contracts.findings import Report
from crux_contracts.project.files import Files
from crux_contracts.project.selection import upstream_options
from crux_contracts.release.gate import assess_release, open_tree
from crux_contracts.report.detail import Describe
from crux_contracts.report.native_detail import NativeDetails


def examine(
    rev: str | None, profile: str | None, receipts: Path | None, upstream: api.UpstreamOptions
) -> tuple[Report, Describe]:
    if options := upstream_options(Path(), upstream, rev=rev, profile=profile, receipts=receipts):
        judged = judge_release(Files(open_tree(Path(), None)), options)
        return judged.report, AprenderDetails(judged.cells)
    assessment = assess_release(Path(), rev=rev, profile=profile, receipts=receipts)
    return assessment.report, NativeDetails(assessment.ledger, assessment.report.covered)
