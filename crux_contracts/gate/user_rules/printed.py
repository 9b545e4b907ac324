"""A user's JSON Schema, held against what a program printed."""

from typing import Any

from crux_contracts.documents.document import Malformed
from crux_contracts.documents.json_text import read_json
from crux_contracts.judge.reply import quoted
from crux_contracts.outcome import RIGHT, Outcome, wrong


def judge_json(text: str, schema: dict[str, Any]) -> Outcome:
    """Right if all of `text` is JSON that is valid under the schema."""
    from crux_contracts.gate.user_rules.schemas import first_failure  # jsonschema is slow to import

    try:
        failure = first_failure(schema, read_json("stdout", text).data)
    except Malformed as error:
        return wrong(f"{quoted(text, 160)} is not JSON ({error.message})")
    return wrong(failure) if failure else RIGHT
