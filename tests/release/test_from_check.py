"""From `check --save` to one tag and the next, with `baseline: last-tag`. The servers are test doubles."""

import shutil
from pathlib import Path

import pytest

from crux_contracts.measure.next_version import after
from crux_contracts.model.config import Subject
from crux_contracts.release.weakenings.config import _only_adds_flags
from crux_contracts.system.git import Tag
from tests.support.git import commit, git, plain_git, write  # noqa: F401
from tests.support.replay import replay_double

DOUBLE = (Path(__file__).parents[1] / "support/counting_double.py").read_text()
BUILD = "mkdir -p build && cp server.py build/server.py"
CONTRACT = "gate/contracts/release-readiness.yaml"


def typed(program):
    return f"{{python}} {program} {{port}} template.txt"


def edit(file, old, new):
    text = Path(file).read_text()
    assert old in text
    Path(file).write_text(text.replace(old, new))


def worktrees(folder):
    return git(folder, "worktree", "list").splitlines()[1:]


def new_repository(folder):
    commit(write(folder, {"server.py": DOUBLE, "template.txt": "Hello", ".gitignore": "build/\nmodels/\n"}))
    return folder


@pytest.fixture(scope="module")
def first_release(cli, tmp_path_factory):
    folder = new_repository(tmp_path_factory.mktemp("first"))
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for name in ("CRUX_CACHE", "XDG_STATE_HOME"):
            patch.setenv(name, str(tmp_path_factory.mktemp("state")))
        saved = cli("check", typed("build/server.py"), "--only", "usage", "--build", BUILD, "--save", "gate")
        assert saved.code == 0, saved.stderr
        commit(folder)
        tagged = cli("tag")
        assert (tagged.code, git(folder, "tag")) == (0, "v0.1.0"), tagged.stdout
    return folder


@pytest.fixture
def released(first_release, tmp_path, monkeypatch):
    folder = shutil.copytree(first_release, tmp_path / "released")
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def unreleased(tmp_path, monkeypatch):
    monkeypatch.chdir(new_repository(tmp_path / "new"))
    return tmp_path / "new"


def test_the_saved_results_are_fresh_and_hold_no_path_of_the_machine(cli, released, first_release):
    assert "nothing to measure" in cli("measure").stdout
    assert git(released, "status", "--short") == ""
    assert "crux-contracts measure" in cli("tag").stdout
    stored = "".join(one.read_text() for one in (released / "gate/evidence").rglob("*") if one.is_file())
    assert (str(first_release) in stored, "Unproven" in git(released, "tag", "-n99")) == (False, False)


def test_each_release_is_compared_with_the_last_as_that_was_started(cli, released):
    edit("gate/crux.yaml", 'template.txt"]', 'new.txt", "--fast"]')
    git(released, "mv", "template.txt", "new.txt")
    write(released, {"new.txt": "Hello there"})
    assert "now has the version 0.2.0" in cli("measure").stdout
    assert cli("accept", "--reason", "A longer greeting").code == 0
    commit(released)
    assert cli("tag", "--format", "json").rules == {"weakening-unexplained"}
    edit("gate/crux.yaml", "new.txt", "template.txt")
    git(released, "mv", "new.txt", "template.txt")
    cli("measure")
    commit(released)
    assert cli("tag").code == 0
    assert "Crux-Baseline: v0.1.0" in git(released, "tag", "-n99", "v0.2.0")
    [first] = worktrees(released)

    write(released, {"template.txt": "Hello there again"})
    cli("measure", "--version", "v1.0.0")
    commit(released)
    refused = cli("tag", "--format", "json")
    assert (refused.json["tag"], "the same prompt has" in refused.errors[0]["message"]) == ("v1.0.0", True)
    [second] = worktrees(released)
    assert [Path(one.split()[0]).exists() for one in (first, second)] == [False, True]
    assert [cli("-C", "gate", "gate", "--rev", tag).code for tag in ("v0.1.0", "v0.2.0")] == [0, 0]


def test_receipts_against_another_release_are_stale_and_the_gate_builds_nothing(cli, released):
    write(released, {"notes.txt": "one"})
    between = commit(released)
    cli("measure")
    commit(released)
    assert cli("-C", "gate", "gate").code == 0
    built = worktrees(released)
    git(released, "tag", "v0.1.1", between)
    errors = cli("tag", "--format", "json").errors
    assert {(one["rule"], "last release" in one["message"]) for one in errors} == {("cell-stale", True)}
    assert worktrees(released) == built


def test_a_project_that_has_moved_is_not_taken_for_a_first_release(cli, released):
    git(released, "mv", "gate", "checks")
    cli("measure", "--version", "0.2.0")
    commit(released)
    [error] = cli("tag", "--format", "json").errors
    change, _, since = error["message"].rpartition(", since ")
    assert (error["rule"], since) == ("weakening-unexplained", "v0.1.0")
    with Path(CONTRACT.replace("gate", "checks")).open("a") as contract:
        contract.write(f'weakenings: [{{change: "{change}", reason: A clearer name}}]\n')
    commit(released)
    assert cli("tag").code == 0


def test_a_shallow_clone_is_not_taken_for_a_first_release(cli, released, tmp_path, monkeypatch):
    commit(write(released, {"notes.txt": "one"}))
    git(tmp_path, "clone", "-q", "--depth", "1", released.as_uri(), "shallow")
    monkeypatch.chdir(tmp_path / "shallow")
    assert cli("measure", "--format", "json").rules == {"last-tag-unusable"}
    assert "last-tag-unusable" in cli("-C", "gate", "gate", "--format", "json").rules


@pytest.mark.parametrize(
    ("build", "said"),
    [("echo no compiler && false", "no compiler"), ("true", "server.py of today's checkout")],
)
def test_a_last_release_that_is_not_built_stops_measure(cli, released, build, said):
    edit("gate/crux.yaml", BUILD, build)
    commit(released)
    git(released, "tag", "v0.1.1")
    edit("gate/crux.yaml", f'&& {build}"', f'&& {BUILD}"')
    result = cli("measure", "--version", "0.2.0")
    assert (result.code, said in result.stderr) == (2, True), result.stderr
    assert not (released / "gate/evidence/receipts/0.2.0").exists()
    assert len(worktrees(released)) == (build == "true")


def test_a_build_that_installs_does_not_put_the_last_release_in_todays_place(cli, unreleased, tmp_path):
    """Its link stands for `pip install -e .`. An import that cannot be read hides it from `measure`."""
    link, imports = tmp_path / "installed", "exec('import ser' + 'ver')"
    (unreleased / "src").mkdir()
    code = DOUBLE.replace('__name__ == "__main__"', "True")
    git(unreleased, "rm", "-q", "server.py")
    commit(write(unreleased, {"src/server.py": code, "run.py": imports, ".gitignore": "__pycache__/"}))
    command, build = f"PYTHONPATH={link} {typed('run.py')}", f'ln -sfn "$PWD/src" {link}'
    assert cli("check", command, "--only", "usage", "--build", build, "--save", "gate").code == 0
    commit(unreleased)
    assert cli("tag").code == 0
    edit("src/server.py", "total = read", "total = 70 + read")
    assert cli("measure").code == 0
    commit(unreleased)
    assert (cli("tag").code, link.resolve()) == (1, unreleased / "src")


def test_todays_failures_become_known_ones_and_the_version_follows_the_tags(cli, unreleased):
    commit(write(unreleased, {"template.txt": "miscount"}))
    git(unreleased, "tag", "v2.3.1")
    assert cli("check", typed("server.py"), "--only", "usage", "--save", "gate").code == 1
    commit(unreleased)
    [known] = cli("tag", "--format", "json").json["known_failures"]
    assert (git(unreleased, "tag").split(), known["until"]) == (["v2.3.1", "v2.4.0"], "2.7.0")
    assert known["shows"] in (unreleased / "gate" / known["issue"]).read_text()
    assert "baseline: last-tag" in Path(CONTRACT).read_text()


def test_a_python_module_is_compared_with_its_last_release(cli, unreleased):
    command, flags = typed("-m server"), ("--only", "usage", "--save", "gate")
    assert "PYTHONPATH=." in cli("check", command, *flags).stdout
    write(unreleased, {".gitignore": "__pycache__/"})
    assert cli("check", f"PYTHONPATH=. {command}", *flags).code == 0
    commit(unreleased)
    assert cli("tag").code == 0
    edit("server.py", "+ 5 +", "+ 6 +")
    assert "had 43 in last-tag" in " ".join(cli("measure").stdout.split())


def test_a_built_program_with_no_build_is_not_tagged(cli, unreleased):
    write(unreleased, {"build/server.py": DOUBLE})
    saved = cli("check", typed("build/server.py"), "--only", "usage", "--save", "gate")
    assert "`tag` will refuse" in saved.stdout
    commit(unreleased)
    assert cli("tag", "--format", "json").rules == {"build-origin-unknown"}


def test_a_url_is_tagged_twice_and_each_tag_says_that_its_build_is_unproven(cli, unreleased):
    with replay_double() as server:
        assert "unproven" in cli("check", server.url, "--only", "usage", "--save", "gate").stdout
        commit(unreleased)
        assert cli("tag").code == 0
        server.fault = lambda answer: (
            answer.path == "/version" and vars(answer).update(status=200, body='{"version": "0.7.0"}')
        )
        assert cli("measure").code == 0
    commit(unreleased)
    assert cli("tag").code == 0
    assert all("Crux-Unproven" in git(unreleased, "tag", "-n99", one) for one in ("v0.1.0", "v0.7.0"))


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--build", "echo no compiler; false", "--save", "a/gate"], "no compiler"),
        (["--build", "true", "--save", "a/gate"], "cannot be used"),
        (["--build", "HF_TOKEN=made-up-for-this-test-1 make", "--save", "a/gate"], "holds a secret"),
        (["--build", BUILD], "goes with --save"),
    ],
)
def test_a_save_that_fails_leaves_nothing(cli, unreleased, flags, said):
    result = cli("check", typed("build/server.py"), "--only", "usage", *flags)
    assert (result.code, said in result.stderr, (unreleased / "a").exists()) == (2, True, False)


def test_a_folder_that_has_made_a_release_is_not_saved_anew(cli, released):
    shutil.rmtree("gate")
    result = cli("check", typed("server.py"), "--only", "usage", "--save", "gate")
    assert (result.code, Path("gate").exists()) == (2, False)
    assert "git restore --source v0.1.0 gate" in result.stderr


def test_tag_names_the_evidence_that_git_ignores(cli, released):
    git(released, "rm", "-rq", "--cached", "gate/evidence/models", "gate/.gitignore")
    (released / "gate/.gitignore").unlink()
    commit(released)
    result = cli("tag", "v0.1.0-rc1")
    assert (result.code, "git ignores evidence/models/supported.yaml" in result.stdout) == (1, True)


def test_one_of_two_projects_must_be_chosen(cli, released):
    write(released, {"other/crux.yaml": ""})
    result = cli("tag")
    assert (result.code, "gate, other" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("names", "part", "version"),
    [("v1.9.3 v1.10.2", "minor", "1.11.0"), ("v1.2.3", "patch", "1.2.4"), ("v7", "minor", "8"),
     ("v1.2.3 v2.0.0-rc1", "minor", "2.0.0")],
)  # fmt: skip
def test_the_version_after_some_tags(names, part, version):
    assert after([Tag(name, "") for name in names.split()], part) == version


@pytest.mark.parametrize(
    ("now", "is_free"),
    [
        ("./s --new -m a --port {port} -c 9", True),
        ("./s -m a --port {port} -m b", False),
        ("./s -m a b --port {port}", False),
        ("./s --port {port}", False),
        ("./other -m a --port {port} --new", False),
        ("env -i ./s -m a --port {port}", False),
    ],
)
def test_only_a_new_flag_is_no_weakening(now, is_free):
    was, now = (
        Subject(name="s", adapter="openai", command=one.split()) for one in ("./s -m a --port {port}", now)
    )
    assert _only_adds_flags(was, now) is is_free
