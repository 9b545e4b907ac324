import pytest

from tests.support.manifests import warnings

CITED = "- {name: qwen3-8b, cited_by_count: 1, cited_by: ['README.md:3']}\n"


def validate(cli, tmp_path, entries):
    (tmp_path / "supported.yaml").write_text(f"schema: apr-supported-models/v1\nmodels:\n{entries}")
    return cli("-C", tmp_path, "validate", "supported.yaml", "--format", "json")


def test_citations_that_cannot_be_followed_are_a_warning(cli, tmp_path):
    result = validate(cli, tmp_path, CITED)
    assert (result.code, warnings(result)) == (0, {"citations-unchecked"})


@pytest.mark.parametrize(
    ("entry", "rule"),
    [
        ("- {name: typed-in}", "model-uncited"),
        ("- {name: typed-in, cited_by_count: 3, cited_by: []}", "model-uncited"),
        ("- {name: typed-in, cited_by_count: 3, cited_by: ['README.md:1']}", "citations-miscounted"),
        ("- {name: typed-in, cited_by_count: 1, cited_by: [trust me]}", "value-invalid"),
        (CITED, "model-repeated"),
    ],
)
def test_a_typed_in_entry_is_an_error_in_the_file_alone(cli, tmp_path, entry, rule):
    assert [(one["rule"], one["line"]) for one in validate(cli, tmp_path, CITED + entry).errors] == [
        (rule, 4)
    ]
