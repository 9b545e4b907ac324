"""`check --write-known` and `--known`, against a test double of a server."""

import re
import shlex
import sys

import pytest
from junitparser import JUnitXml, Skipped
from ruamel.yaml import YAML

from crux_contracts.setup.check_known import read_known
from tests.support.measuring import REPOSITORY
from tests.support.replay_faults import refusing, replying, verdicts

HEAD = "schema: crux-known-failures/v1\nknown_failures:\n"


@pytest.fixture
def file(tmp_path):
    return tmp_path / "known.yaml"


@pytest.fixture
def written(check, server, file):
    """The file of a server that answers a `seed` with status 500."""
    server.fault = refusing("seed", 500)
    assert check("usage seed", "--write-known", file).code == 0
    return file


def entries(file):
    return YAML(typ="safe").load(file)["known_failures"]


def rules(result):
    return [(one["rule"], one["severity"]) for one in result.json["findings"]]


def test_a_known_case_is_run_and_listed_in_each_format(check, written):
    result = check("usage seed", "--known", written, "--strict")
    assert (result.code, rules(result)) == (0, [])
    assert {one["verb"] for one in result.json["cells"] if "known_failure" in one} == {"seed"}
    text = check("usage seed", "--known", written, output_format="text").stdout
    assert ("KNOWN  seed" in text, "OK: 1 GREEN, 1 known;" in text) == (True, True)
    for name in ("markdown", "github", "sarif", "html"):
        assert "known failure: " in check("usage seed", "--known", written, output_format=name).stdout
    suites = JUnitXml.fromstring(
        check("usage seed", "--known", written, output_format="junit").stdout.encode()
    )
    assert {type(one) for suite in suites for case in suite for one in case.result} == {Skipped}


@pytest.mark.parametrize("fault", [("seed", 503), ("seed", 400), ("stop", 500)])
def test_another_failure_fails(check, server, written, fault):
    server.fault = refusing(*fault)
    result = check("usage seed stop", "--known", written)
    assert (result.code, ("check-new-failure", "error") in rules(result)) == (1, True)


def test_an_unsupported_entry_excuses_no_red_case(check, server, file):
    server.fault = refusing("seed", 400)
    assert check("usage seed", "--write-known", file, "--strict").code == 0
    file.write_text(f"{HEAD}- {{cells: 'seed/*', shows: valid request, verdict: UNSUPPORTED}}")
    server.fault = refusing("seed", 500)
    assert check("usage seed", "--known", file).code == 1


def test_a_case_that_passes_is_to_be_removed_unless_it_is_flaky_or_was_not_run(check, server, written):
    server.fault = refusing("nothing")
    result = check("seed", "--known", written)
    [finding] = result.json["findings"]
    assert (result.code, finding["message"].endswith("remove this entry"), finding["line"]) == (0, True, 5)
    assert "`flaky: true`" in finding["hint"]
    assert check("seed", "--known", written, "--strict").code == 1
    assert rules(check("usage", "--known", written, "--strict")) == []
    written.write_text(f"{written.read_text()}  flaky: true\n")
    assert rules(check("seed", "--write-known", written, "--strict")) == []
    assert len(entries(written)) == 1


def test_writing_again_keeps_what_the_user_wrote_and_what_was_not_asked(check, server, written):
    [ours] = entries(written)
    mine = f"{HEAD}# Since May.\n- shows: {ours['shows']!r}\n  issue: '#12'  # upstream\n  until: 1.10\n"
    written.write_text(f"{mine}  cells: [{ours['cells']!r}, seed/local/other/chat]\n")
    server.fault = refusing("stop", 500)
    assert check("usage seed stop", "--write-known", written).code == 0
    old, new = entries(written)
    assert (written.read_text().startswith(mine), old["cells"]) == (True, "seed/local/other/chat")
    assert "`stop`" in new["shows"]


def test_writing_again_removes_an_entry_that_is_fixed(check, server, written):
    server.fault = refusing("nothing")
    assert (check("seed", "--write-known", written).code, entries(written)) == (0, [])


def test_fail_fast_goes_past_a_known_failure(check, written):
    result = check("usage seed stop", "--known", written, "--fail-fast")
    assert (result.code, result.json["verdicts"]["SKIPPED"]) == (0, 0)


def test_a_run_with_nothing_green_never_passes_and_is_not_written(check, written, tmp_path):
    assert check("seed", "--known", written).code == 2
    assert check("seed", "--write-known", tmp_path / "new.yaml").code != 0
    assert not (tmp_path / "new.yaml").exists()


@pytest.mark.parametrize("flag", ["--known", "--write-known"])
def test_a_mistake_in_the_file_is_named_before_any_check_and_the_file_stays(check, file, flag):
    file.write_text(text := f"{HEAD}- cells: a\n  show: b\n")
    result = check("usage", flag, file)
    assert (result.code, result.json["cells"], file.read_text()) == (2, [], text)
    assert "known.yaml:4:3" in result.json["declined"]


def test_an_entry_that_would_cover_any_failure_covers_none(check, written):
    written.write_text(f"{HEAD}- {{cells: 'seed/*', shows: '...'}}")
    result = check("usage seed", "--known", written)
    assert (result.code, ("known-failure-vague", "error") in rules(result)) == (1, True)


def test_a_file_whose_last_entry_was_deleted_is_read_and_filled(check, server, file):
    file.write_text(HEAD)
    server.fault = refusing("seed", 400)
    assert check("usage seed", "--known", file).code == 1
    assert check("usage seed", "--write-known", file).code == 0
    file.write_text(file.read_text().replace("UNSUPPORTED", "unsupported"))
    assert check("usage seed", "--known", file).code == 0


def test_the_path_of_a_model_is_not_written(check, server, file):
    server.models, server.fault = ["/home/ann/models/m.gguf"], refusing("seed", 500)
    assert check("usage seed", "--write-known", file).code == 0
    assert ("m.gguf" in file.read_text(), "ann" in file.read_text()) == (True, False)


def test_a_dataset_that_gets_worse_is_a_new_failure(check, server, file, tmp_path):
    (rows := tmp_path / "rows.csv").write_text("input,target\nq1,one\nq2,one\nq3,two\nq4,three\n")

    def code(text, flag):
        server.fault = lambda answer: re.search(r"'q[1-4]", str(answer.asked)) and replying(answer, text)
        return check("usage", "--dataset", rows, "--min-accuracy", "0.9", flag, file).code

    assert [code("one", "--write-known"), code("one", "--known"), code("two", "--known")] == [0, 0, 1]
    assert (code("two", "--write-known"), [one["at_least"] for one in entries(file)]) == (0, [25])


def test_a_model_that_never_answers_is_not_written_and_never_passes(check, server, file):
    server.models = ["small", "large"]
    server.fault = lambda answer: answer.asked.get("model") == "large" and answer.refuse(500, "cannot load")
    models = ("--model", "small", "--model", "large")
    assert (check("usage", *models, "--write-known", file).code, file.exists()) == (1, False)
    file.write_text(f"{HEAD}- {{cells: '*/large/*', shows: cannot load}}")
    assert check("usage", *models, "--known", file).json["declined"] == "large never answered"


BREAKS_DOWN = f"""import sys, threading
sys.path.insert(0, {str(REPOSITORY)!r})
from tests.support.replay import replay_double
with replay_double(int(sys.argv[1])) as server:
    server.fault = lambda answer: any("seed" in one.asked for one in server.received) and answer.refuse(500)
    threading.Event().wait()
"""


def test_a_started_server_that_breaks_down_does_not_fail_every_later_case(cli):
    command = shlex.join([sys.executable, "-c", BREAKS_DOWN, "{port}"])
    only = [word for name in ("usage", "seed", "tool-result") for word in ("--only", name)]
    found = verdicts(cli("check", command, "--api", "chat", *only, "--format", "json"))
    assert list(found.items()) == [("usage", "GREEN"), ("seed", "RED"), ("tool-result", "GREEN")]


def test_each_model_has_a_limit_of_its_own(check, server, file, tmp_path):
    (rows := tmp_path / "rows.csv").write_text("input,target\nq1,one\nq2,one\nq3,two\nq4,three\n")
    server.models, flags = ["a", "b"], ("--model", "a", "--model", "b", "--write-known", file)

    def limits(**texts):
        server.fault = lambda it: "'q" in str(it.asked) and replying(it, texts[it.asked["model"]])
        assert check("usage", "--dataset", rows, "--min-accuracy", "0.9", *flags).code == 0
        return {one["cells"]: one["at_least"] for one in entries(file)}

    assert limits(a="one", b="two") == {"dataset/local/a/rows": 50, "dataset/local/b/rows": 25}
    assert limits(a="four", b="two") == {"dataset/local/a/rows": 0, "dataset/local/b/rows": 25}


def test_a_figure_is_read_with_or_without_quotes(file):
    file.write_text(
        "schema: crux-known-failures/v1\n"
        "known_failures: [{shows: too slow, cells: speed/*, at_most: '1.25', at_least: 1}]\n"
        "intended_changes: [{reason: r, baseline: 1.0, changes: [{what: w, cells: c, baseline_had: 31}]}]"
    )
    read = read_known(file).value
    [change] = read.intended_changes[0].changes
    assert (read.known_failures[0].bounds, change.is_for("31"), change.is_for("3")) == (
        (1, 1.25),
        True,
        False,
    )
