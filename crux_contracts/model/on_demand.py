"""A field whose model few documents use, and which is imported and built only for those."""

from importlib import import_module
from typing import Annotated, Any

from pydantic import BaseModel, GetCoreSchemaHandler, GetJsonSchemaHandler, TypeAdapter
from pydantic_core import core_schema


def on_demand(module: str, name: str) -> Any:
    """The type of such a field. `module` is one of this package."""
    return Annotated[BaseModel, _OnDemand(module, name)]


class _OnDemand:
    def __init__(self, module: str, name: str) -> None:
        self._module, self._name = module, name

    def schema(self) -> core_schema.CoreSchema:
        return TypeAdapter(self._model()).core_schema

    def _model(self) -> type[BaseModel]:
        model: type[BaseModel] = getattr(import_module(f"{__package__}.{self._module}"), self._name)
        return model

    def __get_pydantic_core_schema__(self, _source: Any, _handler: GetCoreSchemaHandler) -> Any:
        return core_schema.no_info_plain_validator_function(
            lambda given: self._model().model_validate(given),
            serialization=core_schema.simple_ser_schema("any"),
            metadata={"on_demand": self},
        )

    def __get_pydantic_json_schema__(self, _schema: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        # Inside definitions, the model keeps its entry in `$defs`.
        return handler(core_schema.definitions_schema(self.schema(), []))
