"""`dataset`, on test doubles that give chosen answers."""

import errno
import json
import signal
import subprocess
import time

import pytest

from crux_contracts.checks.dataset import Dataset
from crux_contracts.model.check import Attempt
from crux_contracts.model.observation import Observation, Sample
from crux_contracts.model.request import Request
from tests.support.comparing import FAST
from tests.support.git import commit, git, plain_git  # noqa: F401

ROWS = {f"What comes after {number}?": str(number + 1) for number in range(10)}
QUESTIONS = list(ROWS)


def write(file, rows=ROWS):
    file.write_text("question,answer\n" + "".join(f"{asked},{right}\n" for asked, right in rows.items()))


def answering(pair, build, changes=None, **more):
    """`changes` are by row number. They leave the build as it is."""
    answers = {asked: f"It is {right}." for asked, right in ROWS.items()}
    answers |= {QUESTIONS[row]: answer for row, answer in (changes or {}).items()}
    pair.mood(build, **FAST | more, answers=answers)


@pytest.fixture
def pair(pair):
    write(pair.root / "sums.csv")
    answering(pair, "new")
    answering(pair, "old")
    return pair


def owe(pair, **options):
    pair.owe("dataset", file="sums.csv", **options)


@pytest.mark.parametrize(
    ("wrong", "code"), [({}, 0), ({0: "No.", 1: "9"}, 0), ({0: "No.", 1: "9", 2: "2"}, 1)]
)
def test_a_share_of_wrong_rows_is_allowed(pair, wrong, code):
    owe(pair, min_accuracy=0.8)
    answering(pair, "new", wrong)
    result = pair.gate()
    assert (result.code, result.json["figures"][0]["value"]) == (code, 100 - 10 * len(wrong))
    assert (len(pair.samples()), pair.asked("old")) == (10, [])
    assert code or pair.run("selftest").code == 0


@pytest.mark.parametrize(("limit", "code"), [(0.1, 1), (0.2, 0)])
def test_the_drop_is_row_by_row_and_the_changed_rows_are_listed(pair, limit, code):
    owe(pair, max_drop=limit)
    answering(pair, "new", {0: "No.", 1: "No.", 2: "No.", 9: "No."})
    answering(pair, "old", {3: "Maybe.", 9: "No."})
    result = pair.gate()
    [figure] = result.json["figures"]
    assert (result.code, figure["value"], figure["baseline"]) == (code, 60, 80)
    assert [note.partition(",")[0] for note in figure["notes"]] == [
        *(f"now wrong: line {line}" for line in (2, 3, 4)),
        "now right: line 5",
    ]
    assert figure["notes"][0].endswith("'What comes after 0?' ('1'): 'No.'; before, 'It is 1.'")


def test_a_row_that_the_baseline_failed_leaves_the_drop_unmeasured_and_is_asked_again(pair):
    owe(pair, max_drop=0.5, min_accuracy=0.5)
    answering(pair, "old", {4: 500})
    assert pair.gate().rules == {"cell-unmeasured"}
    answering(pair, "old")
    assert pair.gate().code == 0
    assert (pair.asked("new"), pair.asked("old")) == ([], QUESTIONS[4:])


def test_a_baseline_that_gets_nothing_right_is_no_yardstick(pair):
    owe(pair, max_drop=0.05)
    for build in ("new", "old"):
        answering(pair, build, dict.fromkeys(range(10), "No."))
    assert pair.gate().rules == {"cell-unmeasured"}


@pytest.mark.parametrize("flags", [(), ("--again",)])
def test_rows_that_were_not_asked_count_and_the_run_goes_on_from_them(pair, flags):
    owe(pair, min_accuracy=0.5)
    answering(pair, "new", {7: 401})
    [error] = pair.gate().errors
    assert (error["rule"], "3 of 10 rows were not asked" in error["message"]) == ("cell-unmeasured", True)
    answering(pair, "new")
    assert pair.gate(*flags).code == 0
    assert pair.asked("new") == QUESTIONS[7:]


def test_a_killed_run_goes_on_where_it_was(pair):
    owe(pair, min_accuracy=1)
    answering(pair, "new", factors=[1] * 5 + [10_000])
    pair.save()
    (pair.folder / "log").write_text("")
    with subprocess.Popen(pair.command_line("measure"), stderr=subprocess.DEVNULL) as run:
        while QUESTIONS[4] not in pair.asked("new") and run.poll() is None:
            time.sleep(0.02)
        run.send_signal(signal.SIGKILL)
    answering(pair, "new")
    assert pair.gate().code == 0
    assert pair.asked("new") == QUESTIONS[4:]


def test_a_crash_is_red_and_asking_again_does_not_undo_a_bad_score(pair):
    owe(pair, min_accuracy=0.1)
    answering(pair, "new", {5: "die"})
    assert pair.gate().rules == {"cell-failed"}
    pair.build("new", version=3)
    answering(pair, "new", dict.fromkeys(range(10), "No."))
    assert pair.gate().rules == {"cell-failed"}
    answering(pair, "new")
    assert pair.gate("--again").rules == {"cell-flaky"}
    assert pair.asked("new") == QUESTIONS


@pytest.mark.parametrize(
    ("failure", "is_command_line"), [("die", False), (500, False), (1, True)], ids=["crash", "5xx", "exit"]
)
def test_a_failure_in_the_middle_is_not_forgotten_when_the_run_goes_on(pair, failure, is_command_line):
    if is_command_line:
        pair.on_a_command_line()
    owe(pair, min_accuracy=0.1)
    answering(pair, "new", {5: failure})
    [error] = pair.gate().errors
    assert (error["rule"], QUESTIONS[5] in error["message"]) == ("cell-failed", True)
    answering(pair, "new")
    assert (pair.gate().rules, pair.asked("new")) == ({"cell-failed"}, [])
    assert (pair.gate("--again").rules, pair.asked("new")) == ({"cell-flaky"}, QUESTIONS[5:])


def test_a_hang_on_the_first_row_shows_once_the_others_are_quick(pair):
    pair.on_a_command_line()
    pair.profile["timeout_s"] = 5
    owe(pair, min_accuracy=0.1)
    answering(pair, "new", first_s=1000)
    assert pair.gate().rules == {"cell-unmeasured"}
    answering(pair, "new")
    [error] = pair.gate().errors
    assert (error["rule"], "it hung" in error["message"]) == ("cell-failed", True)


def test_neither_a_bad_day_of_the_baseline_nor_another_pace_undoes_a_drop(pair):
    owe(pair, max_drop=0.1)
    answering(pair, "new", dict.fromkeys(range(3), "No."))
    assert pair.gate().rules == {"cell-failed"}
    answering(pair, "old", dict.fromkeys(range(3), "No."))
    assert pair.gate("--again").rules == {"cell-flaky"}
    owe(pair, max_drop=0.1, parallel=2)
    assert (pair.gate().rules, pair.log()) == ({"cell-flaky"}, [])


def test_only_new_rows_are_asked_and_a_new_target_needs_no_asking(pair):
    owe(pair, min_accuracy=1)
    write(pair.root / "sums.csv", dict(list(ROWS.items())[:8]))
    assert pair.gate().code == 0
    write(pair.root / "sums.csv")
    assert pair.run("gate").rules == {"cell-unmeasured"}
    assert (pair.gate().code, pair.asked("new")) == (0, QUESTIONS[8:])
    write(pair.root / "sums.csv", ROWS | {QUESTIONS[0]: "7"})
    assert pair.run("gate").rules == {"cell-failed"}


@pytest.mark.parametrize("change", ["version", "build"])
def test_no_reply_is_carried_to_another_version_or_build(pair, change):
    owe(pair, min_accuracy=1)
    pair.gate()
    if change == "version":
        pair.config["subject"]["version"] = "1.0.1"
    else:
        pair.build("new", version=3)
    assert (pair.gate().code, pair.asked("new")) == (0, QUESTIONS)


def test_rows_are_sent_at_once_and_each_keeps_its_own_reply(pair):
    owe(pair, min_accuracy=1, parallel=10, system="Be brief.", max_tokens=9)
    answering(pair, "new", first_s=1)
    assert pair.gate().code == 0
    assert pair.receipts()[-1]["observations"]["ours"]["seconds"] < 6
    body = pair.log("request")[0]["body"]
    assert (body["messages"][0], body["max_tokens"]) == ({"role": "system", "content": "Be brief."}, 9)


def test_a_command_line_is_asked_each_row(pair):
    pair.on_a_command_line()
    owe(pair, max_drop=0.1)
    answering(pair, "new", {0: "No.", 1: "No."})
    [error] = pair.gate().errors
    assert "8 of 10 rows are right (80.0%), and 10 in the baseline" in error["message"]


def test_a_profile_can_have_several_and_each_loss_is_a_weakening(pair):
    write(pair.root / "more.csv")
    first, second = ({"dataset": {"file": name, "min_accuracy": 0.5}} for name in ("sums.csv", "more.csv"))
    pair.profile["checks"] = [first, second]
    assert (pair.gate().code, list(pair.verdicts())) == (0, ["sums", "more"])
    git(pair.root, "init", "-q")
    commit(pair.root)
    assert pair.run("gate", "--rev", "HEAD").code == 0

    def weakenings():
        pair.save()
        return [one["change"].partition(" (")[0] for one in pair.run("diff", "HEAD").json["weakenings"]]

    write(pair.root / "sums.csv", ROWS | {"What comes after 10?": "11"})
    assert weakenings() == []
    with (pair.root / "sums.csv").open("a") as file:
        file.write(f"{QUESTIONS[0]},1\n")
    assert weakenings() == ["profile full loosens check dataset sums"]
    write(pair.root / "sums.csv", dict(list(ROWS.items())[1:]))
    pair.profile["checks"] = [first]
    assert weakenings() == [
        "profile full drops check dataset more",
        "profile full loosens check dataset sums",
    ]


@pytest.mark.parametrize(
    ("options", "rule", "said"),
    [
        ({}, "value-invalid", "needs `min_accuracy` or `max_drop`"),
        ({"min_accuracy": 80}, "value-invalid", "min_accuracy"),
        ({"min_accuracy": 1, "oracle": "numbr"}, "value-invalid", "`number`"),
        (
            {"min_accuracy": 1, "oracle": {"type": "equals", "expect": "1"}},
            "dataset-invalid",
            "from each row",
        ),
        ({"min_accuracy": 1, "oracle": "code_tests"}, "dataset-invalid", "the oracle cannot take"),
        ({"min_accuracy": 1, "target": "label"}, "dataset-invalid", "`label`"),
        ({"min_accuracy": 1, "file": "../sums.csv"}, "file-unreadable", "outside the project"),
        ({"min_accuracy": 1, "file": "absent.csv"}, "file-unreadable", "absent.csv"),
    ],
)
def test_a_mistake_in_the_contract_is_refused(pair, options, rule, said):
    pair.owe("dataset", **{"file": "sums.csv"} | options)
    pair.save()
    assert any(one["rule"] == rule and said in one["message"] for one in pair.run("validate").errors)


@pytest.mark.parametrize(
    ("oracle", "target", "reply", "is_right"),
    [
        (None, "Paris", "It is paris.", True),
        (None, "no", "I do not know.", False),
        (None, "4", "It is 14.", False),
        (None, "5", "It is -5, or 5,000.", False),
        (None, "5", "It is .5, \u20135, 1/5 or 5 000.", False),
        (None, "4.0", "2 + 2 is 4, so there.", True),
        (None, "1.234E+03", "1,234", True),
        (None, "1,234", "1234", True),
        (None, "\u22123", "-3", True),
        (None, "\uff14", "4", True),
        (None, "007", "7", False),
        (None, "12345678901234567890", "12345678901234567891", False),
        (None, "New\u00a0York", "new york", True),
        (None, "2024-01-31", "On 2024-01-31.", True),
        ("contains", "2,5", "2,5", True),
        (None, "A", "It is a cat: B", False),
        (None, "A", "Answer: B", False),
        (None, "東京", "それは東京です", True),
        (None, "café", "cafe\u0301", True),
        (None, ["UK", "Britain"], "Britain", True),
        (None, "red", "Is it red or blue?", False),
        (None, "red", "<think>red</think>blue", False),
        (None, "red", "red " * 40, False),
        ("equals", "Paris", "It is Paris", False),
        ({"type": "number", "tolerance": 0.5}, "1,000", "About 1000.4", True),
        ("number", 4.0, "4", True),
        ("number", "2 + 2 = 4\n#### 4", "4", True),
        (None, "3 * 4 = 12\n#### 12", "So there are 12.", True),
        (None, "12", "3 boxes of 4 are 12. With spares, the answer is 24.", False),
        ("regex", "^a+b$", "aab", True),
        ("json_schema", {"type": "array"}, "{}", False),
        ("answer", "7", "<answer>7</answer>", True),
    ],
)
def test_each_oracle_is_given_the_rows_target(oracle, target, reply, is_right):
    content = json.dumps({"input": "Is it red or blue?", "target": target}).encode()
    check, findings = Dataset(file="d.jsonl", oracle=oracle, min_accuracy=1).with_files(lambda _: content)
    seen = Observation(samples=[Sample(id=check._questions[0].id, text=reply, finish="stop")])
    outcome = check.judge(Attempt(Request(action="serve", lane="cpu"), "new", seen, {}))
    assert (findings, outcome.measured, outcome.correct) == ([], True, is_right)


@pytest.mark.parametrize(
    "target", ["2,5", "1.234,5", "1\u00a0234", "(3)", "3-", "31/01/2024", "31.01.2024", "2024/01/31", "2-Jan"]
)
def test_a_target_that_a_spreadsheet_reformatted_is_refused_with_its_line(target):
    content = f"input;target\nWhat?;4\nWhen?;{target}\n".encode()
    _, [finding] = Dataset(file="d.csv", min_accuracy=1).with_files(lambda _: content)
    assert (finding.location.line, "a spreadsheet's own format" in finding.message) == (3, True)


def test_check_asks_a_dataset_with_no_project_and_saves_one_that_passes(pair, cli, tmp_path):
    answering(pair, "new", {0: "No."})
    words = ["check", pair.target("new"), "--only", "dataset", "--dataset", pair.root / "sums.csv"]
    failed = cli(*words, "--against", pair.target("old"), "--max-drop", "0")
    assert (failed.code, "now wrong: line 2" in failed.stdout) == (1, True)
    passed = cli(*words, "--min-accuracy", "0.8", "--save", tmp_path / "saved")
    assert (passed.code, "GREEN  dataset sums  accuracy on sums, 90%" in passed.stdout) == (0, True)
    assert [cli("-C", tmp_path / "saved", command).code for command in ("measure", "gate")] == [0, 0]


@pytest.mark.parametrize(
    ("content", "flags", "said"),
    [
        ("input,target\nHi,\n", ["--min-accuracy", "1"], "d.csv, line 2: the row has no target"),
        ("", ["--min-accuracy", "1"], "d.csv, line 1: the file is empty"),
        (
            "q;a\nHi;3,5\n",
            ["--min-accuracy", "1", "--input-column", "q", "--target-column", "a", "--oracle", "number"],
            "line 2: the oracle cannot take the target '3,5'",
        ),
        ("input,target\nHi,Ho\n", [], "needs --min-accuracy"),
        ("input,target\nHi,Ho\n", ["--max-drop", "0"], "--against"),
    ],
)
def test_check_refuses_a_bad_dataset_before_it_starts_anything(cli, tmp_path, content, flags, said):
    (tmp_path / "d.csv").write_text(content)
    result = cli("check", "absent --port {port}", "--dataset", tmp_path / "d.csv", *flags)
    assert (result.code, said in result.stderr) == (2, True), result.stderr


def test_no_answer_is_lost_to_a_full_disk(pair, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    owe(pair, min_accuracy=0.8)
    with monkeypatch.context() as patch:
        patch.setattr("crux_contracts.measure.store.Store._add", full)
        pair.gate()
    assert (pair.measured.code, set(QUESTIONS) <= set(pair.asked("new"))) == (2, True)
    assert (pair.gate().code, set(QUESTIONS) & set(pair.asked("new"))) == (0, set())


def test_against_allows_no_lost_row_unless_a_drop_is_named(pair, cli):
    answering(pair, "new", {0: "It is 99."})
    answering(pair, "old", {1: "It is 99."})
    words = ["check", pair.target("new"), "--against", pair.target("old"), "--only", "dataset"]
    words += ["--dataset", pair.root / "sums.csv"]
    assert (cli(*words).code, cli(*words, "--max-drop", "0.1").code) == (1, 0)


def test_only_the_rows_that_were_accepted_may_be_lost(pair):
    owe(pair, max_drop=0, min_accuracy=0.7)
    answering(pair, "new", {0: "No.", 1: "No."})
    assert pair.gate().code == 1
    pair.intended_changes = pair.run("accept", "--reason", "smaller weights").json["intended_changes"]
    assert pair.run("gate").code == 0
    owe(pair, max_drop=0, min_accuracy=0.9)
    pair.save()
    assert "too few right answers" in pair.run("gate").errors[0]["message"]
    owe(pair, max_drop=0, min_accuracy=0.7)
    answering(pair, "new", {0: "No.", 2: "No."})
    assert "now wrong: line 4" in pair.gate("--again").errors[0]["message"]
