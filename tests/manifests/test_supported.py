import pytest

from crux_contracts.project import paths
from tests.support.manifests import ENGINES, Demo, data_of


@pytest.fixture
def demo(tmp_path, cli):
    demo = Demo(tmp_path, cli)
    demo.write("README.md", "# Demo\nQwen3-8B and qwen3-8b.gguf\n")
    demo.derive()
    return demo


def models(demo):
    return {model.pop("name"): model for model in demo.data(paths.SUPPORTED)["models"]}


def test_aprenders_sources_and_names_are_the_default(demo):
    demo.write(
        "book/src/z.md", b"\xff Qwen3-Coder-30B-A3B-Instruct, xQwen2.5-Coder-1.5B-Instruct-Q4\r\nQwen3-8B"
    )
    demo.write("book/src/a/b.md", "\n\nqwen3-8b")
    demo.write("docs/other.md", "qwen2-7b")
    demo.derive()
    assert list(models(demo)) == ["qwen2.5-coder-1.5b-instruct", "qwen3-8b", "qwen3-coder-30b"]
    assert models(demo)["qwen3-8b"] == {
        "family": "qwen3",
        "size": "8b",
        "cited_by_count": 4,
        "cited_by": ["README.md:2", "README.md:2", "book/src/a/b.md:3", "book/src/z.md:2"],
    }


def test_aprenders_file_is_reproduced_byte_for_byte_from_documents_that_cite_as_it_says(demo, samples):
    original = (samples / "aprender" / paths.SUPPORTED).read_bytes()
    lines = {}
    for model in data_of(original)["models"]:
        beyond = ["scripts/perf-matrix.yaml:1"] * (model["cited_by_count"] - len(model["cited_by"]))
        for path, _, number in (citation.rpartition(":") for citation in model["cited_by"] + beyond):
            lines.setdefault(path, {}).setdefault(int(number), []).append(model["name"])
    for path, cited in lines.items():
        demo.write(path, "\n".join(" ".join(cited.get(number, [])) for number in range(1, max(cited) + 1)))
    demo.write(paths.SUPPORTED, original[: original.index(b"models:\n")] + b"models: []\n")
    demo.derive()
    assert demo.read(paths.SUPPORTED) == original

    demo.write("scripts/perf-matrix.yaml", "qwen2.5-coder-1.5b")
    demo.derive()
    assert [line for line in demo.read(paths.SUPPORTED).decode().split("\n") if "…" in line] == [
        "  # … and 1 more"
    ]


def test_moving_a_line_is_not_drift(demo):
    demo.edit("README.md", "# Demo", "# Demo\n\nMore words.")
    assert demo.drift() == set()
    assert demo.run("validate", paths.SUPPORTED).code == 0
    demo.derive()
    assert models(demo)["qwen3-8b"]["cited_by"] == ["README.md:4"] * 2


def test_a_new_a_dropped_and_a_recounted_model_are_named(demo):
    demo.write("README.md", "qwen3-8b qwen3-4b")
    assert demo.drift() == {("missing", "qwen3-4b"), ("changed", "qwen3-8b")}
    demo.write("README.md", "nothing")
    assert demo.drift() == {("extra", "qwen3-8b")}
    assert demo.run("validate", paths.SUPPORTED).rules == {"drift-extra"}
    demo.derive()
    assert models(demo) == {}


def test_a_project_chooses_its_sources_and_patterns(demo):
    demo.configure(ENGINES + r"derive: {supported: {sources: ['**/*.yaml'], patterns: ['smol-\d+m']}}")
    demo.write("site/models.yaml", "Smol-135M, qwen3-8b")
    demo.derive()
    assert models(demo) == {"smol-135m": {"cited_by_count": 1, "cited_by": ["site/models.yaml:1"]}}
    assert demo.drift() == set()


def test_a_pattern_that_is_no_regular_expression_is_refused_where_it_stands(demo):
    demo.configure("derive: {supported: {patterns: ['(']}}")
    assert [finding["file"] for finding in demo.run("derive").errors] == [paths.CONFIG]
