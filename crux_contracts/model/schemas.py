"""The JSON Schema of each format, generated from its model."""

import json
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from crux_contracts.model.formats import Format


class _Generator(GenerateJsonSchema):
    """Closes the gaps through which Pydantic's own schemas accept what its models refuse."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def dict_schema(self, schema: core_schema.DictSchema) -> JsonSchemaValue:
        generated = super().dict_schema(schema)
        # `patternProperties` alone lets any other key through, with any value.
        for pattern, values in generated.pop("patternProperties", {}).items():
            generated["propertyNames"] = {**generated.get("propertyNames", {}), "pattern": pattern}
            generated["additionalProperties"] = values
        return generated

    def model_fields_schema(self, schema: core_schema.ModelFieldsSchema) -> JsonSchemaValue:
        generated = super().model_fields_schema(schema)
        for field in schema["fields"].values():
            aliases = field.get("validation_alias")
            if isinstance(aliases, list):
                first, *others = (path[0] if isinstance(path, list) else path for path in aliases)
                generated["properties"].update(dict.fromkeys(others, generated["properties"][first]))
        return generated


def schema_file(format: Format) -> str:
    return f"{format.name}.json"


def schema_text(format: Format) -> str:
    schema = format.model().model_json_schema(schema_generator=_Generator)
    heading = {"$schema": _Generator.schema_dialect, "title": f"crux-contracts {format.name}"}
    return json.dumps(heading | schema | heading, indent=2) + "\n"
