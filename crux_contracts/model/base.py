"""What all models share: strictness, and the scalar types."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from crux_contracts.documents.scalars import as_typed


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


class Tolerant(Closed):
    """One of upstream's formats: unknown keys are kept."""

    model_config = ConfigDict(extra="allow")


Text = Annotated[str, BeforeValidator(as_typed)]
Filled = Annotated[str, Field(pattern=r"\S"), BeforeValidator(as_typed)]
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._+-]*$"), BeforeValidator(as_typed)]
Sha256 = Annotated[
    str, Field(pattern=r"^[0-9a-fA-F]{64}$"), BeforeValidator(as_typed), AfterValidator(str.lower)
]
Commit = Annotated[
    str, Field(pattern=r"^[0-9a-fA-F]{40}$"), BeforeValidator(as_typed), AfterValidator(str.lower)
]
Count = Annotated[int, Field(ge=0)]
Positive = Annotated[int, Field(gt=0)]
