import json
from typing import Annotated, Any

from pydantic import AfterValidator, Field, JsonValue

from crux_contracts.documents.document import Malformed
from crux_contracts.documents.json_text import read_json
from crux_contracts.gate.user_rules.schemas import first_failure, vet_schema
from crux_contracts.judge.reply import quoted
from crux_contracts.model.observation import Observation
from crux_contracts.model.oracle import Oracle
from crux_contracts.oracles.normal_form import normalized
from crux_contracts.outcome import RIGHT, Outcome, wrong


def _vetted(schema: dict[str, Any]) -> dict[str, Any]:
    if findings := vet_schema(read_json("schema", json.dumps(schema))):
        raise ValueError(findings[0].message)
    return schema


def _normalized(value: Any) -> Any:
    """Keys stay as they are if two would become one, which would hide a value."""
    if isinstance(value, dict):
        keys = list(map(normalized, value))
        values = map(_normalized, value.values())
        return dict(zip(keys if len(set(keys)) == len(keys) else value, values, strict=True))
    if isinstance(value, list):
        return list(map(_normalized, value))
    return normalized(value) if isinstance(value, str) else value


class JsonSchema(Oracle):
    """The whole reply is JSON that is valid under `schema`.

    A code fence or a remark around it is wrong, as it would be for a program that reads the reply. The draft
    is 2020-12 unless `$schema` names another. An unknown keyword is an error, and no `$ref` is fetched.
    """

    keeps_echo = True

    rules: Annotated[dict[str, JsonValue], AfterValidator(_vetted)] = Field(alias="schema")

    @classmethod
    def for_target(cls, target: str) -> dict[str, Any]:
        return {"schema": json.loads(target)}

    def judge(self, reply: str, seen: Observation) -> Outcome:
        try:
            value = read_json("reply", reply).data
        except Malformed as error:
            return wrong(f"mismatch: {quoted(reply)} is not JSON ({error.message})")
        failure = first_failure(_normalized(self.rules), _normalized(value))
        return wrong(f"mismatch: {failure}") if failure else RIGHT

    def expectation(self) -> str:
        return f"that is JSON valid under {quoted(json.dumps(self.rules), 200)}"
