from typing import Annotated, Literal

import pytest
from pydantic import Field

from crux_contracts.model.base import Closed, Commit, Count, Filled, Name, Regex, Text, Tolerant
from crux_contracts.model.oracle import AnyOracle
from crux_contracts.model.parse import parse
from crux_contracts.model.readiness import Expectation
from tests.support.reading import document_of, place


class Unmapped(Closed):
    none: Filled


class Mapped(Closed):
    binary: Filled
    flags: list[Filled] = Field([])


class Foreign(Tolerant):
    revision: Commit


class Sample(Closed):
    format: Literal["sample/v1"] = Field("sample/v1", alias="schema")
    cosine: Annotated[float, Field(ge=-1, le=1)] = 1
    count: Count = 1
    fresh: bool = True
    version: Text = ""
    verbs: Literal["surface"] | list[Literal["run", "chat"]] = "surface"
    engines: dict[Name, Unmapped | Mapped] = Field({})
    oracle: AnyOracle | None = None
    foreign: Foreign | None = None
    expectation: Expectation | None = None
    pattern: Regex = "a"
    parts: "list[Sample]" = Field([])


def parsed(text, name="a.yaml"):
    return parse(document_of(name, text), Sample)


def test_unquoted_text_is_as_typed_and_zero_is_a_value():
    revision = "0" + "4" * 39
    loaded, _ = parsed(
        f"version: 1.10\ncount: 0\nforeign: {{revision: {revision}, more: 1}}\nengines:\n 4096: {{none: 7}}"
    )
    assert (loaded.value.version, loaded.value.count) == ("1.10", 0)
    assert loaded.value.foreign.model_dump() == {"revision": revision, "more": 1}
    assert loaded.value.engines == {"4096": Unmapped(none="7")}
    assert loaded.at("engines", "4096", key=True) == ("a.yaml", 5, 2)


def test_upper_case_hex_is_the_same_digest():
    assert parsed(f"foreign: {{revision: {'AB' * 20}}}")[0].value.foreign.revision == "ab" * 20


@pytest.mark.parametrize(
    ("text", "rule", "column", "message"),
    [
        ("cosine: 0,98", "value-invalid", 9, '`cosine` must be a number, not "0,98"'),
        ("cosine: .nan", "value-invalid", 9, "`cosine` must be a finite number, not `.nan`"),
        ("cosine: true", "value-invalid", 9, "`cosine` must be a number, not `true`"),
        ("cosine: null", "value-invalid", 9, "`cosine` must be a number, not null"),
        ("cosine: 1.50", "value-invalid", 9, "`cosine` must be at most 1.0, not `1.50`"),
        ("count: 1.0", "value-invalid", 8, "`count` must be a whole number, not `1.0`"),
        ("fresh: 1", "value-invalid", 8, "`fresh` must be `true` or `false`, not `1`"),
        ("fresh: no", "value-invalid", 8, '`fresh` must be `true` or `false`, not "no"'),
        ("cosin: 1", "key-unknown", 1, "the document has an unknown key `cosin`; did you mean `cosine`?"),
        ("verbs: surfce", "value-invalid", 8, '`surface` or a list, not "surfce"; did you mean `surface`?'),
        (
            "verbs: [run, Chat]",
            "value-invalid",
            14,
            '`verbs[1]` must be `run` or `chat`, not "Chat"; did you',
        ),
        ("engines: {a: {none: ' '}}", "value-invalid", 21, "`engines.a.none` must not be blank"),
        ("engines: {a: {binry: x}}", "key-unknown", 15, "unknown key `binry`; did you mean `binary`?"),
        ("engines: {a: {flags: []}}", "key-missing", 11, "`engines.a` has no `binary`"),
        ("engines: {a: 3}", "value-invalid", 14, "`engines.a` must be a mapping, not `3`"),
        ("engines: {a b: {none: x}}", "value-invalid", 11, "a key of `engines` must be a name"),
        ("oracle: {type: contain}", "value-invalid", 16, "did you mean `contains`?"),
        (
            "oracle: {any: [x]}",
            "key-missing",
            1,
            "`oracle` has no `type`, which must be `answer`, `code_tests`, `contains`",
        ),
        ("oracle: {type: contains, any: []}", "value-invalid", 31, "`oracle.any` must not be empty"),
        (
            "foreign: {revision: main}",
            "value-invalid",
            21,
            'a full commit id (40 hexadecimal digits), not "main"',
        ),
        ("foreign: {revison: x}", "key-missing", 11, "has no `revision`; is `revison` meant to be that?"),
        (
            "expectation: {expect: exits, reason: r}",
            "value-invalid",
            1,
            "`expectation`: `expect: exits` needs",
        ),
        ("pattern: (", "value-invalid", 10, "`pattern`: not a regular expression"),
        ("parts: [{parts: [{verbs: [x]}]}]", "value-invalid", 27, "`parts[0].parts[0].verbs[0]` must be"),
        (
            "{schema: sample/v2, new: 1}",
            "schema-unknown",
            10,
            '"sample/v2", but this file must be `sample/v1`',
        ),
        ("[1]", "value-invalid", 1, "the document must be a mapping, not a list"),
    ],
)
def test_one_mistake_is_one_finding_at_its_place(text, rule, column, message):
    loaded, (finding,) = parsed(text)
    assert loaded is None
    assert place(finding) == (rule, 1, column)
    assert message in finding.message


def test_every_mistake_is_reported_in_the_order_of_the_file():
    _, findings = parsed('{"verbs": 1,\n"zzz": 1,\n"cosine": "0,98"}', "a.json")
    assert [finding.location.line for finding in findings] == [1, 2, 3]
    assert "`cosine`, `count`" in findings[1].hint
    assert "decimal point" in findings[2].hint
