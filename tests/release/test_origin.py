"""`tag` needs proof that the measured program came from the source. The program is a test double."""

import os
import shutil
import sys

import pytest

from tests.support.git import commit, git, write
from tests.support.program import said

COPY = "mkdir -p build && cp ours.py build/ours.py"


@pytest.fixture
def unproved(program):
    """Its program is a copy of its source in an ignored folder, and nobody knows who put it there."""
    (program.root / "build").mkdir()
    for place in ("ours.py", "build/ours.py"):
        shutil.copy(program.script, program.root / place)
    (program.root / ".gitignore").write_text("build/\ncalls\n")
    program.subject |= {"command": ["{python}", "build/ours.py"], "source": {}}
    git(program.root, "init", "-q")
    return program


def tagged(program):
    program.gated()
    commit(program.root)
    return program.run("tag", "v1.0.0")


def test_with_no_proof_the_gate_says_that_tag_will_refuse_and_it_does(unproved, cli):
    assert (tagged(unproved).rules, git(unproved.root, "tag")) == ({"build-origin-unknown"}, "")
    assert "`tag` will refuse" in cli("-C", unproved.root, "gate").stdout
    git(unproved.root, "tag", "v1.0.0")
    assert unproved.run("gate", "--rev", "v1.0.0").rules == {"build-origin-unknown"}


@pytest.mark.parametrize(
    "proof",
    [
        {"build": ["sh", "-c", COPY]},
        {"command": ["{python}", "ours.py"]},
        {"command": ["nice", "env", "A=1", "{python}", "ours.py"]},
        {"source": "elsewhere"},
    ],
)
def test_each_proof_is_enough(unproved, proof):
    unproved.subject |= proof
    assert tagged(unproved).json["findings"] == []


@pytest.mark.parametrize("is_this_commit", [True, False])
def test_so_is_a_version_line_with_the_commit_of_this_source(unproved, is_this_commit):
    unproved.save()
    built_at = commit(unproved.root)
    built = unproved.root / "build/ours.py"
    built.write_text(built.read_text().replace('"ours 1.0.0"', f'"ours 1.0.0 ({built_at[:9]})"'))
    if not is_this_commit:
        (unproved.root / "ours.py").write_text("raise SystemExit(1)")
        commit(unproved.root)
    assert (tagged(unproved).code == 0) is is_this_commit


def test_a_launcher_in_the_source_proves_nothing_of_what_it_starts(unproved):
    launcher = unproved.root / "start"
    launcher.write_text(f'#!/bin/sh\nexec {sys.executable} "$(dirname "$0")/build/ours.py" "$@"\n')
    launcher.chmod(0o755)
    unproved.subject["command"] = ["./start"]
    assert tagged(unproved).rules == {"build-origin-unknown"}


def test_unless_the_source_has_no_other_code(unproved):
    (unproved.root / "ours.py").write_text(f"import subprocess\n{unproved.script.read_text()}")
    unproved.subject["command"] = ["{python}", "ours.py"]
    assert tagged(unproved).errors == []


def test_a_team_with_no_proof_says_why_and_the_verdict_and_the_tag_repeat_it(unproved):
    unproved.unproven = [{"proof": "build", "reason": "a vendor builds it"}]
    report = tagged(unproved)
    assert (report.code, "a vendor builds it" in said(report, "warning")) == (0, True)
    assert "a vendor builds it" in said(unproved.run("gate"), "warning")
    assert "a vendor builds it" in git(unproved.root, "tag", "--format=%(trailers:key=Crux-Unproven)")


def test_a_reason_for_another_host_excuses_nothing(unproved):
    unproved.config["hosts"]["mac"] = {"backend": "metal"}
    unproved.profile["hosts"] = ["lab"]
    unproved.unproven = [{"proof": "build", "reason": "a vendor builds it", "hosts": ["mac"]}]
    unproved.gated("--host", "lab")
    commit(unproved.root)
    assert unproved.run("tag", "v1.0.0").rules == {"build-origin-unknown"}


@pytest.mark.parametrize("front", [[], ["env", "A=1"], ["nice"], ["taskset", "-c", "0-63"]])
def test_a_program_that_is_replaced_on_the_path_makes_its_receipts_stale(program, monkeypatch, front):
    if front and not shutil.which(front[0]):
        pytest.skip(f"{front[0]} is not installed")
    installed = program.folder / "ours"
    installed.write_text(f"#!{sys.executable}\n{program.script.read_text()}")
    installed.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.folder}{os.pathsep}{os.environ['PATH']}")
    program.subject["command"] = [*front, "ours"]
    assert program.gated().errors == []
    commit(program.root)
    installed.write_text(installed.read_text().replace("in Paris", "in Lyon"))
    assert program.run("gate").rules == program.run("tag", "v1.0.0").rules == {"cell-stale"}
    assert "Lyon" in said(program.gated())


def test_so_does_a_file_in_a_folder_of_weights_that_its_command_names(program):
    (program.folder / "weights").mkdir()
    (weights := program.folder / "weights/model.safetensors").write_text("sound")
    program.subject["command"] = ["env", f"MODEL_DIR={weights.parent}", *program.subject["command"]]
    assert program.gated().errors == []
    weights.write_text("broken")
    assert program.run("gate").rules == {"cell-stale"}


@pytest.mark.parametrize(("installs", "rules"), [(False, {"build-origin-unknown"}), (True, set())])
def test_a_build_proves_nothing_of_a_program_elsewhere_that_it_does_not_write(unproved, installs, rules):
    build = f"cp ours.py {unproved.script}" if installs else COPY
    unproved.subject |= {"command": ["{python}", str(unproved.script)], "build": ["sh", "-c", build]}
    report = tagged(unproved)
    assert (report.rules, "ours.py lies outside the checkout" in said(report)) == (rules, not installs)


@pytest.mark.parametrize(
    ("line", "why"),
    [
        ("import sys; sys.path.insert(0, 'build')", "name all of its code in `subject.binary`"),
        ("import engine", "it imports engine, which is another copy"),
    ],
)
def test_nor_does_a_script_in_the_source_that_loads_other_code(unproved, monkeypatch, line, why):
    for place in (unproved.root / "src/engine", unproved.folder / "checkout/engine"):
        place.mkdir(parents=True)
        (place / "__init__.py").touch()
    monkeypatch.setenv("PYTHONPATH", str(unproved.folder / "checkout"))
    (unproved.root / "ours.py").write_text(f"{line}\n{unproved.script.read_text()}")
    unproved.subject["command"] = ["{python}", "ours.py"]
    assert why in said(tagged(unproved))


def test_an_attestation_needs_the_same_proof(unproved, tmp_path):
    tagged(unproved)
    assert unproved.run("gate", "--attest", tmp_path / "statement.json").rules == {"build-origin-unknown"}


def test_an_upgraded_package_makes_the_receipts_stale(program, monkeypatch):
    site = write(program.folder / "site", {"engine.py": "", "engine-1.0.dist-info/RECORD": "engine.py,a,0\n"})
    monkeypatch.setenv("PYTHONPATH", str(site))
    program.script.write_text(f"import engine\n{program.script.read_text()}")
    assert program.gated().errors == []
    shutil.rmtree(site / "engine-1.0.dist-info")
    write(site, {"engine-1.1.dist-info/RECORD": "engine.py,b,0\n"})
    assert program.run("gate").rules == {"cell-stale"}


def test_a_proof_that_was_given_at_the_last_release_is_a_weakening_with_its_own_reason(unproved):
    unproved.subject["source"] = "elsewhere"
    assert tagged(unproved).code == 0
    unproved.unproven = [{"proof": "finish", "reason": "it has no limit"}]
    report = unproved.gated()
    assert (report.code, [one["reason"] for one in report.json["weakenings"]]) == (0, ["it has no limit"])
