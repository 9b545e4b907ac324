"""The rules that a project adds: `rules:` in crux.yaml."""

from typing import Annotated

from pydantic import Field

from crux_contracts.model.base import Closed, Filled


class SchemaRule(Closed):
    """Every document in the files that match the globs `files` must satisfy the JSON Schema `path`."""

    path: Filled
    files: Annotated[list[Filled], Field(min_length=1)]


class UserRules(Closed):
    """`shapes` names files of SHACL: Turtle (`.ttl`), or YAML with a `shapes:` block."""

    shapes: list[Filled] = []
    schemas: list[SchemaRule] = []
