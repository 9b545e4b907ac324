"""The details of cells, whichever layout the gate read."""

from crux_contracts.check.project import Assessment
from crux_contracts.check.upstream import Judged
from crux_contracts.report.detail import Describe
from crux_contracts.report.own_detail import OwnDetails
from crux_contracts.report.upstream_detail import UpstreamDetails


def describer(judged: Assessment | Judged) -> Describe:
    return OwnDetails(judged.ledger) if isinstance(judged, Assessment) else UpstreamDetails(judged.cells)
