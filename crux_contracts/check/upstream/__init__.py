"""The gate in upstream's layout, which is what a checkout without `crux.yaml` is read as."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from crux_contracts.check.upstream.gate import Judged, gate_upstream, judge_upstream
    from crux_contracts.check.upstream.plan import plan_upstream
    from crux_contracts.check.upstream.validate import validate_upstream

__all__ = ["Judged", "gate_upstream", "judge_upstream", "plan_upstream", "validate_upstream"]

_MODULES = {
    "Judged": "gate",
    "gate_upstream": "gate",
    "judge_upstream": "gate",
    "plan_upstream": "plan",
    "validate_upstream": "validate",
}


def __getattr__(name: str) -> object:
    """Each command loads its own modules only."""
    if name not in _MODULES:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
