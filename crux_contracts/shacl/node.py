"""What Python hands to the shapes: nodes that state facts."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

from crux_contracts.findings import Location

Value: TypeAlias = "str | bool | int | float | Facts"
Facts: TypeAlias = Mapping[str, "Value | tuple[Value, ...] | None"]


@dataclass(frozen=True, slots=True)
class Node:
    """One thing that the shapes judge.

    `kind` is its class and each key of `facts` a predicate, both in the `crux:` namespace. A tuple is
    several values, None is no value, and a mapping is a nested node. Nodes with equal facts are judged
    once, so reduce digests, times and sizes to booleans, and put what a reader needs in `notes`: the
    note for a predicate joins the message of a finding about it. `locate` is called only for a finding,
    with that predicate.
    """

    kind: str
    name: str
    facts: Facts
    locate: Callable[[str], Location | None]
    cell: str | None = None
    notes: Mapping[str, str] | None = None
    hint: str | None = None
