"""SHACL written as YAML, in a `shapes:` block."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field
from pydantic.alias_generators import to_camel

from crux_contracts.model.base import Closed, Count, Filled, Text, Tolerant

Scalar = bool | int | float | str


class Shape(Closed):
    model_config = ConfigDict(alias_generator=to_camel)

    message: Filled | None = None
    severity: Literal["Violation", "Warning", "Info"] | None = None


class NodeShape(Shape):
    closed: bool | None = None
    ignored_properties: list[Filled] | None = None
    properties: "Annotated[list[PropertyShape], Field(min_length=1)]"


class PropertyShape(Shape):
    """A list as `path` is a sequence: each step starts where the last one ended."""

    path: Filled | Annotated[list[Filled], Field(min_length=2)]
    min_count: Count | None = None
    max_count: Count | None = None
    one_of: list[Scalar] | None = Field(None, alias="in")
    has_value: Scalar | None = None
    datatype: Filled | None = None
    node_kind: Filled | None = None
    min_inclusive: float | None = None
    max_inclusive: float | None = None
    min_exclusive: float | None = None
    max_exclusive: float | None = None
    min_length: Count | None = None
    max_length: Count | None = None
    pattern: Text | None = None
    node: NodeShape | None = None


class TargetedShape(NodeShape):
    id: Filled | None = None
    target_class: Filled


class UserShapes(Tolerant):
    """The block may stand alone, or among a contract's other blocks."""

    shapes: Annotated[list[TargetedShape], Field(min_length=1)]
