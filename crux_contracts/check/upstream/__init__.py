"""The gate in upstream's layout, which is what a checkout without `crux.yaml` is read as."""

from crux_contracts.check.upstream.gate import Judged, gate_upstream, judge_upstream
from crux_contracts.check.upstream.plan import plan_upstream
from crux_contracts.check.upstream.validate import validate_upstream

__all__ = ["Judged", "gate_upstream", "judge_upstream", "plan_upstream", "validate_upstream"]
