"""The generated schemas are current, and jsonschema and Pydantic accept and refuse the same documents."""

import json
import re
from collections import Counter

import pytest
from jsonschema import Draft202012Validator
from pydantic import ValidationError

from crux_contracts.documents.reader import DOCUMENT_SUFFIXES, read_documents
from crux_contracts.model.formats import FORMATS, Format, recognise
from crux_contracts.model.schemas import schema_file, schema_text
from crux_contracts.resources import shipped

EACH_FORMAT = pytest.mark.parametrize("format", FORMATS, ids=lambda format: format.name)
TEXTS = ["a", "", " ", "a b", "1.0", "A" * 40, "a" * 64]
VALUES = [*TEXTS, None, True, False, 0, 1, -1, 256, 0.5, 1.5, -1.5, [], ["a"], {}, {"a": "a"}]


@EACH_FORMAT
def test_the_committed_schema_is_current(format):
    committed = (shipped("schemas") / schema_file(format)).read_text()
    assert committed == schema_text(format), "run: crux-contracts schema --output schemas"
    Draft202012Validator.check_schema(json.loads(committed))


def test_no_schema_is_left_over():
    assert {path.name for path in shipped("schemas").iterdir()} == set(map(schema_file, FORMATS))


class Documents:
    """The least document that a schema allows, and each way to change it in one place."""

    def __init__(self, root):
        self.root = root

    def resolved(self, schema):
        if isinstance(schema, dict) and "$ref" in schema:
            return self.root["$defs"][schema["$ref"].rpartition("/")[2]]
        return schema if isinstance(schema, dict) else {}

    @staticmethod
    def branches(schema):
        return [] if "type" in schema else schema.get("anyOf") or schema.get("oneOf") or []

    def least(self, schema):
        schema = self.resolved(schema)
        if self.branches(schema):
            return self.least(self.branches(schema)[0])
        if schema.get("type") == "object":
            required = [*schema.get("required", ()), *schema.get("anyOf", [{}])[0].get("required", ())]
            least = {key: self.least(schema["properties"][key]) for key in required}
            return least | (
                {self.key(schema): self.least(self.inner(schema))} if "minProperties" in schema else {}
            )
        if schema.get("type") == "array":
            return [self.least(schema.get("items"))] * schema.get("minItems", 0)
        candidates = [*self.named(schema), *VALUES]
        return next(filter(Draft202012Validator(schema).is_valid, candidates))

    @staticmethod
    def named(schema):
        bounds = [schema[key] for key in ("minimum", "maximum") if key in schema]
        bounds = [bound + step for bound in bounds for step in (0, -1, 1)]
        return [*schema.get("enum", ()), *([schema["const"]] if "const" in schema else ()), *bounds]

    @staticmethod
    def inner(schema):
        return schema.get("additionalProperties")

    def key(self, schema):
        names = self.resolved(schema.get("propertyNames"))
        return next(key for key in names.get("enum", TEXTS) if re.search(names.get("pattern", ""), key))

    def changed(self, schema, seen):
        yield from VALUES
        yield from self.within(schema, seen)

    def within(self, schema, seen):
        """A definition is explored once, where it is first met."""
        reference = schema.get("$ref") if isinstance(schema, dict) else None
        if reference in seen:
            yield self.least(schema)
            return
        seen.update([reference] if reference else [])
        schema = self.resolved(schema)
        yield from self.named(schema)
        for branch in self.branches(schema):
            yield from self.within(branch, seen)
        if schema.get("type") == "array":
            yield from (
                [item] * schema.get("minItems", 1) for item in self.changed(schema.get("items"), seen)
            )
        if schema.get("type") == "object":
            least = self.least(schema)
            yield least
            yield from ({key: value for key, value in least.items() if key != gone} for gone in least)
            yield from (least | {key: self.least(self.inner(schema))} for key in TEXTS)
            members = schema.get("properties") or {self.key(schema): self.inner(schema)}
            for key, member in members.items():
                yield from (least | {key: value} for value in self.changed(member, seen))


def pydantic_verdict(model, document):
    """None where the only faults are rules in code, such as one key contradicting another."""
    try:
        model.model_validate(document)
    except ValidationError as error:
        return None if {fault["type"] for fault in error.errors()} == {"value_error"} else False
    return True


@EACH_FORMAT
def test_both_agree_on_every_field_given_every_kind_of_value(format):
    schema, model = json.loads(schema_text(format)), format.model()
    validator, verdicts = Draft202012Validator(schema), Counter()
    for document in Documents(schema).changed(schema, set()):
        verdict = pydantic_verdict(model, document)
        verdicts[verdict] += 1
        assert verdict in (None, validator.is_valid(document)), f"only Pydantic says {verdict}: {document}"
    assert verdicts[True] > 5
    assert verdicts[False] > 20


def test_both_agree_on_the_real_samples(samples):
    verdicts = Counter()
    for path in sorted(samples.rglob("*")):
        if path.suffix not in DOCUMENT_SUFFIXES:
            continue
        for document in read_documents(path.name, path.read_bytes())[0]:
            if isinstance(format := recognise(document), Format):
                schema = json.loads((shipped("schemas") / schema_file(format)).read_text())
                verdict = pydantic_verdict(format.model(), document.data)
                verdicts[verdict] += 1
                assert verdict == Draft202012Validator(schema).is_valid(document.data), path
    assert verdicts[True] > 25
