"""The build that was measured is the one that is released, and whose failure counts. All on test doubles."""

import shutil
import socket
import subprocess
import sys
import time

import pytest

from crux_contracts.digest import digest_file
from tests.support.git import commit, git
from tests.support.measuring import prompt
from tests.support.needs import need
from tests.support.program import CAPITAL, said, warnings_of


def measured_again(program):
    before = len(program.receipts())
    program.gated()
    return len(program.receipts()) > before


@pytest.mark.parametrize(
    ("line", "file"),
    [
        ("import helper", "helper.py"),
        ("from package import one", "package/inner/two.py"),
        ("import importlib; importlib.import_module('helper')", "helper.py"),
        ("import through", "helper.py"),
        ("import profile", "profile.py"),
        ("import package", "package/chat.jinja"),
        ("import installed", "site/its_base-2.dist-info/RECORD"),
        ("import installed", "site/installed-1.0.dist-info/RECORD"),
    ],
)
def test_what_a_script_imports_is_part_of_its_build(program, monkeypatch, line, file):
    files = {"helper.py": "", "through.py": "import helper", "package/one.py": "", "package/inner/two.py": ""}
    files |= {"site/installed.py": "", "site/installed-1.0.dist-info/RECORD": "installed.py,sha256=a,0\n"}
    files |= {"profile.py": "", "package/chat.jinja": "", "site/its_base-2.dist-info/RECORD": ""}
    files |= {"site/installed-1.0.dist-info/METADATA": "Requires-Dist: Its-Base>=2\n"}
    monkeypatch.setenv("PYTHONPATH", str(program.folder / "site"))
    for name, text in (files | {"unused.py": ""}).items():
        (program.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (program.folder / name).write_text(text)
    program.script.write_text(f"{line}\n{program.script.read_text()}")
    assert program.gated().json["findings"] == []
    (program.folder / "unused.py").write_text("# changed")
    assert not measured_again(program)
    (program.folder / file).write_text(files[file] + "\n# changed")
    assert measured_again(program)


def test_a_module_that_is_run_with_m_is_the_build(program, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(program.folder))
    program.subject["command"] = ["{python}", "-m", "ours"]
    assert program.gated().errors == []
    program.script.write_text(program.script.read_text() + "# changed\n")
    assert measured_again(program)


@pytest.mark.parametrize(
    "line", ["import os; os.execv('x', [])", "sys.path.insert(0, 'src')", "import subprocess"]
)
def test_python_that_loads_what_cannot_be_followed_is_refused(program, line):
    program.script.write_text(f"def unused():\n    {line}\n{program.script.read_text()}")
    assert program.gated().rules == {"subject-unidentified"}


@pytest.mark.parametrize("behind_a_launcher", [False, True])
def test_a_rebuilt_shared_library_is_another_build(program, behind_a_launcher):
    need(shutil.which("cc") and shutil.which("ldd"), "compiler", "there is no C compiler")

    def compile_c(code, *options):
        subprocess.run(["cc", "-xc", "-", *options], input=code, text=True, cwd=program.folder, check=True)

    library = 'const char *reply(void) { return "%s"; }'
    compile_c(library % "Paris", "-shared", "-fPIC", "-o", "libreply.so")
    main = "int puts(const char *); const char *reply(void); int main(void) { puts(reply()); }"
    compile_c(main, "-o", "ours", "-L.", "-lreply", "-Wl,-rpath,$ORIGIN")
    program.subject["command"] = [str(program.folder / "ours")]
    if behind_a_launcher:
        program.subject |= {"command": ["sh", "-c", f"exec {program.folder}/ours"], "binary": ["../lab/ours"]}
    assert program.gated().json["findings"] == []
    assert behind_a_launcher or program.receipts()[0]["inputs"]["binary"] == digest_file(
        program.folder / "ours"
    )
    compile_c(library % "Lyon", "-shared", "-fPIC", "-o", "libreply.so")
    assert program.run("gate").rules == {"cell-stale"}
    assert "Lyon" in said(program.gated())


@pytest.mark.parametrize(
    ("body", "is_launcher"),
    [
        ('exec {python} {script} "$@"', True),
        ("echo Paris", False),
        ('case "$*" in --version) echo ours ;; *) echo Paris ;; esac', False),
        ('case "$*" in --version) echo ours ;; *) /bin/echo Paris ;; esac', True),
        ('case "$*" in --version) echo ours ;; *) {python} {script} "$@" ;; esac', True),
    ],
)
def test_a_launcher_is_refused_until_its_files_are_named(program, body, is_launcher):
    launcher = program.folder / "ours"
    launcher.write_text(f"#!/bin/sh\n{body.format(python=sys.executable, script=program.script)}\n")
    launcher.chmod(0o755)
    program.subject["command"] = [str(launcher)]
    assert program.gated().rules == ({"subject-unidentified"} if is_launcher else set())
    program.subject["binary"] = ["../lab/ours.py"]
    assert program.gated().json["findings"] == []


def test_a_variable_that_mends_the_set_up_leads_to_a_pass_and_is_part_of_the_build(program, monkeypatch):
    needs = "import os, sys\nif sys.argv[1] == 'run': os.environ['OURS_DATA']\n"
    program.script.write_text(needs + program.script.read_text())
    monkeypatch.setenv("OURS_DATA", "here")
    monkeypatch.setenv("OURS_TOKEN", "first-secret")
    assert program.gated().code == 1
    monkeypatch.setenv("CRUX_PASS_ENV", "OURS_DATA,OURS_TOKEN")
    assert program.gated().errors == []
    stored = "".join(file.read_text() for file in (program.root / "evidence/hosts").iterdir())
    assert ("OURS_DATA" in stored, "here" in stored) == (True, False)
    monkeypatch.setenv("OURS_TOKEN", "second-secret")
    assert not measured_again(program)
    monkeypatch.setenv("OURS_DATA", "there")
    assert measured_again(program)


@pytest.fixture
def served(program):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    command = [sys.executable, program.script, "serve", "a.gguf", "--port", str(port)]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as server:
        while server.poll() is None and socket.socket().connect_ex(("127.0.0.1", port)):
            time.sleep(0.05)
        del program.subject["command"], program.subject["arguments"]
        program.subject |= {"adapter": "openai", "url": f"http://127.0.0.1:{port}"}
        program.profile["verbs"] = ["serve"]
        yield program
        server.kill()


def test_a_server_at_a_url_that_names_no_build_is_asked_by_each_measure(served):
    served.feel(meta={"size": 1})
    assert served.gated().json["findings"] == []
    served.feel(meta={"size": 1}, says="It is in Lyon.")
    assert "Lyon" in said(served.gated())


def test_a_comparator_at_the_subjects_address_is_refused(served):
    url = served.subject["url"].replace("127.0.0.1", "localhost") + "/v1"
    served.config["engines"] = {"same": {"adapter": "openai", "url": url, "pin": "serving"}}
    assert "comparator-is-subject" in served.gated(corroboration="any").rules


def test_a_comparator_with_the_subjects_files_is_refused_and_a_rebuilt_one_is_asked_again(program):
    other = shutil.copy(program.script, program.folder / "other.py")
    program.config["engines"] = {
        "other": {"adapter": "command", "command": ["{python}", str(other)], "pin": "ours"}
    }
    assert program.gated(verbs=["chat"], corroboration="any").rules == {"comparator-is-subject"}
    other.write_text(other.read_text().replace("You are Biscuit", "You are Toast"))
    assert warnings_of(program.gated()) == {"cell-unconfirmed"}


@pytest.fixture
def built(program):
    """Its build copies the source to an ignored folder, and differs each time."""
    shutil.copy(program.script, program.root / "ours.py")
    (program.root / ".gitignore").write_text("build/\n")
    git(program.root, "init", "-q")
    make = "mkdir -p build && (cat ours.py; date '+# %N') > build/ours.py"
    program.subject |= {"command": ["{python}", "build/ours.py"], "build": ["sh", "-c", make], "source": {}}
    return program


def test_measure_builds_the_source_and_only_when_it_has_changed(built):
    assert built.gated().json["findings"] == []
    assert not measured_again(built)
    source = built.root / "ours.py"
    source.write_text(source.read_text().replace("in Paris", "in Lyon"))
    assert "Lyon" in said(built.gated())


def test_a_build_is_run_again_if_only_what_it_imports_was_replaced(built):
    built.subject["build"][-1] = (
        "mkdir -p build && cp ours.py build/core.py && echo 'import core; core.main()' > build/ours.py"
    )
    assert built.gated().errors == []
    (built.root / "build/core.py").write_text("def main(): print('ours 1.0.0 of another branch')")
    assert built.gated().json["findings"] == []
    assert (built.root / "build/core.py").read_text() == (built.root / "ours.py").read_text()


def test_a_build_that_fails_measures_nothing_and_shows_why(built):
    built.subject["build"] = ["sh", "-c", "echo no such header >&2; exit 3"]
    assert built.gated().code != 0
    assert (built.measured.code, built.receipts()) == (2, [])
    assert "no such header" in built.measured.stdout + built.measured.stderr


def test_a_build_that_is_replaced_after_measuring_is_stale(built):
    built.gated()
    commit(built.root)
    (built.root / "build/ours.py").write_text("raise SystemExit(1)")
    assert built.run("gate").rules == built.run("tag", "v1.0.0").rules == {"cell-stale"}
    shutil.rmtree(built.root / "build")
    assert built.run("gate").json["findings"] == []


def test_a_hang_is_not_erased_by_measuring_again(program):
    program.feel(sleep=60)
    assert "out of time" in said(program.gated(timeout_s=3))
    program.feel()
    assert "FLAKY" in said(program.gated())
    program.script.write_text(program.script.read_text() + "# mended\n")
    assert program.gated().errors == []


def test_a_limit_that_was_too_tight_is_no_hang(program):
    program.feel(sleep=1.2)
    assert program.gated(timeout_s=1).code != 0
    assert program.gated(timeout_s=30).errors == []


def test_a_right_reply_with_broken_bytes_is_red(program):
    program.feel(says="Paris, or \udce5\udcb7 in Chinese.")
    report = program.gated()
    assert (report.rules, "broken UTF-8" in said(report)) == ({"cell-failed"}, True)


@pytest.mark.parametrize(("text", "is_refused"), [("Try Paris or Jupiter.", True), ("Paris Jupiter", False)])
def test_one_text_for_different_questions_is_refused(program, text, is_refused):
    program.prompts = [CAPITAL, prompt("planet", "Which planet is largest?", "Jupiter")]
    program.feel(says=text)
    assert program.gated().rules == ({"reply-fixed"} if is_refused else set())


@pytest.mark.parametrize(
    ("mood", "found"),
    [
        ({"streams": "It in Paris."}, ["error"]),
        ({"streams": "It is is in Paris."}, ["error"]),
        ({"streams": "It in Paris.", "streamed_tokens": 4}, ["error"]),
        ({"streams": "Paris has it."}, []),
    ],
)
def test_a_stream_that_loses_or_doubles_text_is_refused_and_another_reply_is_not(program, mood, found):
    program.feel(**mood)
    findings = program.gated(verbs=["serve"]).json["findings"]
    assert [(one["rule"], one["severity"]) for one in findings] == [("stream-differs", one) for one in found]


SCRIPT = """
import json, os, sys, time
if sys.argv[1] == "probe":
    sys.exit(print("ours 1.0.0"))
open(%r, "w").write(str(os.getpid()))
time.sleep(2)
json.dump({"text": "Paris.", "reported": {"device": "cuda:0"}}, open("reply.json", "w"))
json.dump({"rc": 0, "stdout": "reply.json"}, open(os.environ["CRUX_MANIFEST"], "w"))
"""


@pytest.mark.parametrize("is_listed", [True, False])
def test_a_gpu_that_the_driver_does_not_confirm_must_be_declared(program, monkeypatch, is_listed):
    pid, driver = program.folder / "pid", program.folder / "nvidia-smi"
    listing = f'echo "$(cat {pid}), 100"' if is_listed else ":"
    driver.write_text(
        f'#!/bin/sh\ncase "$*" in *query-gpu*) echo "L4, 23034, 0, GPU-1";; *) {listing};; esac\n'
    )
    driver.chmod(0o755)
    monkeypatch.setenv("PATH", f"{program.folder}:/usr/bin:/bin")
    program.script.write_text(SCRIPT % str(pid))
    program.subject["adapter"] = "script"
    program.config["hosts"]["lab"]["backend"] = "cuda"
    report = program.gated()
    assert (report.rules, warnings_of(report)) == (set() if is_listed else {"cell-unmeasured"}, set())
    program.unproven = [{"proof": "gpu-use", "reason": "it runs in a container"}]
    report = program.gated()
    assert (report.errors, "it runs in a container" in said(report, "warning")) == ([], True)


def test_a_file_that_is_newly_excluded_from_the_source_is_no_sign_of_a_missed_rebuild(program):
    git(program.root, "init", "-q")
    for name in ("README.md", "core.c"):
        (program.root / name).write_text("one")
    program.subject["source"] = {}
    assert program.gated().json["findings"] == []
    program.subject["source"] = {"exclude": ["*.md"]}
    assert program.gated().json["findings"] == []
    (program.root / "core.c").write_text("two")
    report = program.gated()
    assert (report.rules, "README" in said(report)) == ({"binary-not-rebuilt"}, False)


def rewrite_receipts(program, change):
    for file in (program.root / "evidence/receipts/1.0.0").glob("lab*"):
        file.write_text(change(file.read_text()))


def test_a_slow_pass_does_not_undo_a_hang_that_a_quick_one_showed(program):
    program.feel(sleep=60)
    program.gated(timeout_s=2)
    for seconds in (0, 2):
        program.feel(sleep=seconds)
        assert "FLAKY" in said(program.gated("--again", timeout_s=30))


def test_a_failure_from_before_imports_were_recorded_still_counts(program):
    program.feel(says="Lyon.")
    program.gated()
    rewrite_receipts(program, lambda text: text.replace('"protocol":"1.2"', '"protocol":"1.0"'))
    program.feel()
    # This gives the same script something that it loads, as the first look at its imports does.
    (program.folder / "time.py").write_text("")
    assert "FLAKY" in said(program.gated())


def test_a_failure_is_not_undone_by_losing_the_inventory_that_came_with_it(program):
    (program.folder / "helper.py").write_text("")
    program.script.write_text(f"import helper\n{program.script.read_text()}")
    assert program.gated().errors == []
    commit(program.root)
    (program.folder / "helper.py").write_text("import sys\nif sys.argv[1] == 'run': sys.exit(3)")
    assert program.gated().code == 1
    (newest,) = (program.root / "evidence/hosts").glob("lab@*")
    newest.unlink()
    assert program.run("gate").rules == {"cell-stale"}
    (program.folder / "helper.py").write_text("")
    assert program.gated().errors == []


def test_a_failure_whose_end_is_cut_off_is_not_taken_for_a_crash(program):
    program.feel(says="Lyon.")
    program.gated()
    (program.root / "evidence/receipts/1.0.0/lab.failed").unlink()
    rewrite_receipts(program, lambda text: text[:-20])
    program.feel()
    program.measure()
    assert program.run("gate").code != 0
    assert '"verdict":"RED"' in program.file.read_text()


def test_a_passing_line_with_a_damaged_key_is_mended(program):
    program.gated()
    rewrite_receipts(program, lambda text: text.replace("measured_at", "measured_et"))
    assert program.gated().errors == []
