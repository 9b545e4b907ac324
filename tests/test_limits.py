"""The limits on cells, files and engine output, and running out of memory or room."""

import resource
import subprocess
import sys

import pytest

from crux_contracts.documents.reader import read_documents
from crux_contracts.limits import MAX_FILE_BYTES, MAX_JSON_VALUES
from crux_contracts.plan import listed
from tests.support.project import CELL, MODEL, argument, leaf, model_file

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the memory cap")


def capped(root, *arguments, memory=1 << 30):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))

    words = [sys.executable, "-m", "crux_contracts", *arguments]
    return subprocess.run(
        words, cwd=root, capture_output=True, text=True, preexec_fn=cap, check=False, timeout=300
    )


def test_too_many_cells_in_one_array(project):
    values = [str(value) for value in range(1500)]
    project.commands[0]["args"] += [argument(name, "mode", value_type="enum", values=values) for name in "ab"]
    project.profile["verbs"] = "surface"
    project.write().derive().take_inventory("lab")
    done = capped(project.root, "plan")
    assert (done.returncode, "limit of 1000000 cells" in done.stderr) == (2, True), done.stderr


def test_too_many_cells_from_lists_are_refused_before_one_is_made(project, cli, monkeypatch):
    project.models = [model_file(f"m{index}.gguf") for index in range(1100)]
    project.prompts["prompts"] = [{**project.prompt, "id": f"p{index}"} for index in range(500)]
    project.commands.append(leaf("chat", MODEL, generates=True))
    project.profile["verbs"] = ["run", "chat"]  # either alone is within the limit
    project.write().derive().take_inventory("lab")
    monkeypatch.setattr(listed, "Cell", lambda *_, **__: pytest.fail("a cell was made"))
    done = cli("-C", project.root, "plan")
    assert (done.code, "limit of 1000000 cells" in done.stderr) == (2, True), done.stderr


@pytest.mark.parametrize(("form", "mib"), [("text", 70), ("text", 130), ("json", 250)])
def test_running_out_of_memory_is_a_refusal(project, form, mib):
    project.models = [model_file(f"m{index}.gguf") for index in range(1900)]
    project.prompts["prompts"] = [{**project.prompt, "id": f"p{index}"} for index in range(500)]
    project.write().derive().take_inventory("lab")
    done = capped(project.root, "gate", "--format", form, memory=mib << 20)
    assert (done.returncode, "not enough memory" in done.stderr, "bug" in done.stderr) == (2, True, False)


def test_a_report_that_cannot_be_written_leaves_the_one_before(project, cli):
    report, link = project.build().root.with_name("report.json"), project.root.with_name("link.json")
    report.write_text("before")
    link.symlink_to(report)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        done = cli("-C", project.root, "validate", "--format", "json", "--output", link)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (done.code, "report.json" in done.stderr, report.read_text()) == (2, True, "before")
    assert cli("-C", project.root, "validate", "--output", link).code == 0
    assert link.is_symlink()
    assert "VALID" in report.read_text()


def test_commas_in_replies_are_no_values(project, cli):
    project.build({(CELL, "tool"): {"stdout": "," * (MAX_JSON_VALUES + 1)}})
    assert cli("-C", project.root, "gate").code == 0
    assert not read_documents("r.jsonl", project.receipts_file().read_bytes())[1]


def test_a_file_over_the_size_limit_is_told_to_shrink(project, judged):
    with project.build().root.joinpath("evidence/large.json").open("wb") as stream:
        stream.truncate(MAX_FILE_BYTES + 1)
    [error] = judged("validate").errors
    assert ("size limit" in error["message"], "smaller" in error["hint"]) == (True, True)


@pytest.mark.parametrize(
    ("file", "header", "row"),
    [
        ("d.csv", "input,target\n", "Is it?,Paris\n"),
        ("d.jsonl", "", '{"input": "Is it?", "target": "Paris"}\n'),
    ],
)
def test_a_huge_dataset_is_refused_for_its_rows_in_little_memory(tmp_path, file, header, row):
    (tmp_path / file).write_text(header + row * 1_500_000)
    words = ["check", "absent --port {port}", "--dataset", file, "--min-accuracy", "1"]
    done = capped(tmp_path, *words, memory=400 << 20)
    assert (done.returncode, "limit of 100000 rows" in done.stderr) == (2, True), done.stderr


def test_endless_engine_output(project):
    project.config["subject"] = {
        "name": "tool",
        "adapter": "command",
        "command": ["{python}", "tool.py"],
        "version": "1.0.0",
    }
    project.config |= {"engines": {}, "models": {}}
    project.profile["verbs"] = ["list"]
    project.write().put(
        "tool.py", "import sys\nprint('tool')\nwhile 'list' in sys.argv:\n    print('y' * 9999)\n"
    )
    done = capped(project.root, "measure")
    assert "output limit" in done.stderr, done.stderr
    assert capped(project.root, "gate").returncode == 1
