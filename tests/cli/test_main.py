import subprocess
import sys

import pytest

from crux_contracts import api
from crux_contracts.cli.main import cli as group


@pytest.mark.parametrize("name", group.list_commands(None))
def test_every_command_has_help(cli, name):
    result = cli(name, "--help")
    assert (result.code, result.stdout.startswith(f"Usage: crux-contracts {name}")) == (0, True)


def test_help_imports_nothing_heavy():
    program = "import sys; from crux_contracts.cli.main import run; run(['--help']); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout
    assert not {"pydantic", "rdflib", "ruamel.yaml", "jsonschema"} & set(loaded.split())


@pytest.mark.parametrize(
    "arguments",
    [
        ["frobnicate"],
        ["-C", "no such folder", "gate"],
        ["validate", "no-such-file.yaml"],
        ["validate"],
        ["validate", "."],
        ["gate"],
    ],
)
def test_what_cannot_be_judged_is_exit_2(cli, tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    result = cli(*arguments)
    assert (result.code, result.stdout, bool(result.stderr)) == (2, "", True)


def test_a_command_that_cannot_judge_still_replaces_its_report(cli, tmp_path):
    (tmp_path / "report.json").write_text('{"verdict": "pass"}')
    assert cli("-C", tmp_path, "gate", "--format", "json", "--output", "report.json").code == 2
    assert '"declined"' in (tmp_path / "report.json").read_text()


def test_a_flag_of_the_other_layout_is_refused_rather_than_ignored(project, judged):
    project.build()
    result = judged("gate", "--release-version", "2.0.0")
    assert (result.code, "--release-version cannot be used" in result.stderr) == (2, True)


@pytest.mark.parametrize(("failure", "code"), [(ZeroDivisionError("oops"), 70), (KeyboardInterrupt(), 130)])
def test_a_bug_and_an_interrupt_have_their_own_exit_codes(cli, monkeypatch, failure, code):
    def failing_double(*args, **kwargs):
        raise failure

    monkeypatch.delenv("CRUX_DEBUG")
    monkeypatch.setattr(api, "validate", failing_double)
    result = cli("validate")
    assert (result.code, "Traceback" in result.stderr) == (code, False)


def test_a_bad_file_does_not_stop_the_others_being_checked(cli, tmp_path):
    folder = tmp_path / "docs with spaces é"
    folder.mkdir()
    (folder / "a.yaml").write_text("a: [\n")
    (folder / "b.yml").write_text("schema: crux-project/v1\nsubject: {name: x}\nhost: {}\n")
    (tmp_path / "here").mkdir()
    result = cli("-C", tmp_path / "here", "validate", folder, "--format", "json")
    assert result.code == 1
    assert {one["file"] for one in result.errors} == {f"../{folder.name}/a.yaml", f"../{folder.name}/b.yml"}


def test_the_api_gives_the_same_report_from_any_folder(project):
    root = project.build().root
    assert [call(root).verdict for call in (api.validate, api.plan, api.gate)] == ["pass"] * 3
    assert api.validate(root, ["crux.yaml"]).details == {"documents": 1}


def test_a_named_file_is_read_in_the_project_that_holds_it(cli, project):
    project.config["engines"] = {}
    project.profile["corroboration"] = "oracle"
    root = project.build().root
    assert cli("-C", root.parent, "validate", "project/evidence/crux/verb-correspondence.yaml").code == 0
