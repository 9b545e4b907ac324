import pytest

from crux_contracts.model.hf_sources import HfSources
from tests.support.manifests import data_of

DIGEST, COMMIT = "ab" * 32, "0123456789" * 4
HF = f"    hf: {{repo: org/model, revision: {COMMIT}}}\n"
VALID = f"""\
schema: crux-hf-sources/v1
sources:
  {DIGEST}:
    gguf: {{repo: org/quants, revision: {"c" * 40}, lfs_sha256_matches: true, note: kept}}
{HF}"""


def validate(cli, tmp_path, old, new):
    assert old in VALID
    (tmp_path / "sources.yaml").write_text(VALID.replace(old, new, 1))
    return cli("-C", tmp_path, "validate", "sources.yaml", "--format", "json")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("", ""),
        ("schema: crux-hf-sources/v1\n", ""),
        (DIGEST, DIGEST.upper()),
        ("    gguf", "    #"),
        ("repo: org/quants, ", ""),
    ],
)
def test_what_may_vary(cli, tmp_path, old, new):
    assert validate(cli, tmp_path, old, new).json["findings"] == []


@pytest.mark.parametrize(
    ("old", "new", "rule", "line"),
    [
        (COMMIT, "main", "revision-unpinned", 5),
        (COMMIT, COMMIT[:12], "revision-unpinned", 5),
        (f", revision: {COMMIT}", "", "revision-unpinned", 5),
        ("c" * 40, "v1.0", "revision-unpinned", 4),
        ("org/model", "model", "source-unnamed", 5),
        ("org/quants", "https://example.org/a/b", "source-unnamed", 4),
        (HF, "", "source-unnamed", 3),
        ("true", "false", "source-digest-differs", 4),
        (HF, f"{HF}  {DIGEST.upper()}:\n{HF}", "source-repeated", 6),
        (DIGEST, "model.gguf", "value-invalid", 3),
        ("repo: org/model", "dtype: null, repo: org/model", "value-invalid", 5),
    ],
)
def test_a_fault_is_found_where_it_is(cli, tmp_path, old, new, rule, line):
    errors = validate(cli, tmp_path, old, new).errors
    assert [(finding["rule"], finding["line"]) for finding in errors] == [(rule, line)]


def test_only_a_pinned_source_is_given_to_an_engine():
    def pinned(text):
        return HfSources.model_validate(data_of(text.encode())).pinned(DIGEST.upper())

    assert pinned(VALID) == ("org/model", COMMIT, "bfloat16")
    assert pinned(VALID.replace(COMMIT, "main")) is None
