"""What a run of `fuzz` has tried and found so far."""

from collections import Counter
from dataclasses import dataclass, field

from crux_contracts.apis.content import Json
from crux_contracts.model.variant import Variant
from crux_contracts.setup.check_run import CheckResult


@dataclass
class Found:
    """The smallest `case` that showed one `cause`, as an entry of that `section` of a file of cases.

    It was first seen after `seconds`, and then `times` in all, with these `templates` and `apis`. If it
    `is_confirmed`, the `result` came from a freshly started server. It shows only under its `variant`.
    """

    cause: str
    section: str
    case: Json
    api: str
    result: CheckResult
    seconds: float
    variant: Variant | None = None
    is_confirmed: bool = False
    times: int = 1
    templates: set[str] = field(default_factory=set)
    apis: set[str] = field(default_factory=set)


@dataclass
class Tally:
    """`tried` counts cases by section, and `judged` those of them that passed or failed.

    `known` counts failures by the `shows` of their entry. `in_baseline` counts those that the baseline does
    not get right either. `untested` says what was never judged, and why. `unmeasured` counts, by their
    reason, the cases of which nothing was learnt. Each of the `gaps` keeps the run from passing.
    """

    seed: int
    seconds: float = 0
    tried: Counter[str] = field(default_factory=Counter)
    judged: Counter[str] = field(default_factory=Counter)
    found: list[Found] = field(default_factory=list)
    known: Counter[str] = field(default_factory=Counter)
    in_baseline: int = 0
    untested: list[str] = field(default_factory=list)
    unmeasured: Counter[str] = field(default_factory=Counter)
    gaps: list[str] = field(default_factory=list)
    was_interrupted: bool = False
