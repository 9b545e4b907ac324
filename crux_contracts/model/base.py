"""What all models share: strictness, and the scalar types."""

import re
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetPydanticSchema,
    StringConstraints,
)
from pydantic_core.core_schema import no_info_before_validator_function, str_schema

from crux_contracts.documents.scalars import as_typed
from crux_contracts.system.patterns import UserPattern


class Closed(BaseModel):
    """One of our own formats: an unknown key is an error."""

    model_config = ConfigDict(
        strict=True,
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        defer_build=True,
        serialize_by_alias=True,
    )

    def but(self, **fields: Any) -> Self:
        """A copy with these fields changed."""
        return self.model_copy(update=fields)


class Tolerant(Closed):
    """One of aprender's formats: unknown keys are kept."""

    model_config = ConfigDict(extra="allow")


_NAME = r"^[A-Za-z0-9][A-Za-z0-9._+-]*$"
_SHA256 = r"^[0-9a-fA-F]{64}$"
_COMMIT = r"^[0-9a-fA-F]{40}$"
_DECIMAL = r"^[0-9]+(\.[0-9]+)?$"

PATTERN_MEANINGS = {
    _NAME: "a name (a letter or digit, then letters, digits and `._+-`)",
    _SHA256: "a SHA-256 digest (64 hexadecimal digits)",
    _COMMIT: "a full commit id (40 hexadecimal digits)",
}


def _compiles(source: str) -> str:
    UserPattern(source)
    return source


def _as_typed(**constraints: Any) -> GetPydanticSchema:
    """Text, which YAML may have read as a number. Hundreds of fields are, so the schema is given outright."""
    return GetPydanticSchema(
        lambda _source, _handler: no_info_before_validator_function(as_typed, str_schema(**constraints))
    )


Text = Annotated[str, _as_typed()]
Filled = Annotated[str, _as_typed(pattern=r"\S")]
Name = Annotated[str, _as_typed(pattern=_NAME)]
Sha256 = Annotated[str, _as_typed(pattern=_SHA256, to_lower=True)]
Digest = Annotated[str, StringConstraints(pattern=_SHA256, to_lower=True)]
"""A `Sha256` in a format that is never YAML, and so never read as a number. It is quicker to check."""
Commit = Annotated[str, _as_typed(pattern=_COMMIT, to_lower=True)]
Regex = Annotated[Filled, AfterValidator(_compiles)]
Words = Annotated[list[Text], Field(min_length=1)]
Count = Annotated[int, Field(ge=0)]
Positive = Annotated[int, Field(gt=0)]


def _unquoted(given: object) -> object:
    return float(given) if isinstance(given, str) and re.fullmatch(_DECIMAL, given) else given


_Limit = Annotated[float, Field(ge=0)]
Limit = Annotated[
    _Limit,
    BeforeValidator(_unquoted, json_schema_input_type=_Limit | Annotated[str, Field(pattern=_DECIMAL)]),
]
"""A figure copied from a report, with or without quotes."""


def or_null(entries: Any) -> BeforeValidator:
    """For a list of this type, whose key may stay behind when its last entry is removed."""
    return BeforeValidator(
        lambda given: [] if given is None else given, json_schema_input_type=entries | None
    )
