"""Missing, stale and falsified receipts in the native layout."""

import json
import random
import shutil

import pytest

from tests.support.project import CELL, PROBE, VERSION, model_file, sha

WRONG = {(CELL, "tool"): {"text": "It is Saturn."}}


def without(cell, attempt=None):
    return lambda receipts: [
        one for one in receipts if not (one["cell"] == cell and attempt in (None, one["attempt"]))
    ]


def receipt_of(receipts, cell=CELL):
    return next(one for one in receipts if one["cell"] == cell)


def test_a_measured_project_passes(project, judged):
    project.build()
    for command in ("validate", "gate"):
        result = judged(command)
        assert (result.code, result.json["findings"]) == (0, [])
        assert result.json["counts"]["cells_owed"] == result.json["counts"]["cells_passed"] == 3
        assert (result.json["profile"], result.json["corroboration"]) == ("smoke", "any")


@pytest.mark.parametrize("command", ["validate", "gate"])
def test_a_missing_cell_is_named_at_the_line_that_owes_it(project, judged, command):
    project.build().edit_receipts(without(PROBE))
    result = judged(command)
    [error] = result.errors
    assert (result.code, error["rule"], error["cell"]) == (1, "cell-missing", PROBE)
    assert "list" in (project.root / error["file"]).read_text().splitlines()[error["line"] - 1]
    assert error["hint"] == "crux-contracts measure --host lab"


def test_a_version_with_no_receipts_misses_every_cell(project, judged):
    project.build().config["subject"]["version"] = "1.0.1"
    project.write()
    result = judged("validate")
    assert (result.code, result.json["counts"]["cells_missing"]) == (1, 3)


def test_an_honest_failure_is_valid_but_no_release(project, judged):
    project.build(WRONG)
    assert judged("validate").code == 0
    result = judged("gate")
    assert (result.code, [(one["rule"], one["cell"]) for one in result.errors]) == (
        1,
        [("cell-failed", CELL)],
    )


@pytest.mark.parametrize(
    ("changes", "rule"),
    [
        ({(CELL, "tool"): {"refused": "the GPU lock was not obtained"}}, "cell-unmeasured"),
        ({(CELL, "llama.cpp"): {"refused": "not installed"}}, "cell-unjudged"),
        ({(CELL, "tool"): {"status": -11, "text": None}}, "cell-failed"),
        ({(PROBE, "tool"): {"status": 2}}, "cell-failed"),
    ],
)
def test_each_way_of_not_being_green_has_its_rule(project, judged, changes, rule):
    project.build(changes)
    result = judged("gate")
    assert (result.code, result.rules) == (1, {rule})


def test_a_prompt_that_all_get_wrong_refuses(project, judged):
    asked = [{"role": "user", "content": "Which planet has Europa?"}]
    project.prompts["prompts"].append({**project.prompt, "id": "hard", "control": False, "messages": asked})
    hard = CELL.replace("planet", "hard")
    project.build({(hard, engine): {"text": "It is Mars."} for engine in ("tool", "llama.cpp")})
    result = judged("gate")
    assert (result.code, result.rules) == (1, {"cell-all-wrong"})


def test_what_could_not_be_measured_may_be_retried(project, judged):
    project.build({(CELL, "tool"): {"refused": "the GPU lock was not obtained"}}).measure()
    assert judged("gate").code == 0


def test_a_flaky_subject_is_refused_until_its_binary_changes(project, judged):
    project.build(WRONG).measure(again=[CELL])
    assert judged("gate").rules == {"cell-flaky"}
    project.put("README.md", "A change that is no new build.\n")
    project.measure()
    assert judged("gate").rules == {"cell-flaky", "binary-not-rebuilt"}
    project.binary = "build 2"
    project.measure()
    assert judged("gate").code == 0


def test_a_failure_after_a_pass_refuses(project, judged):
    project.build().measure(WRONG, again=[CELL])
    assert judged("gate").rules == {"cell-failed"}


def test_deleting_the_failed_attempt_leaves_a_gap(project, judged):
    project.build(WRONG).measure(again=[CELL]).edit_receipts(without(CELL, attempt=1))
    assert judged("gate").rules == judged("validate").rules == {"attempt-gap"}


def test_a_repeated_attempt_number_is_refused(project, judged):
    project.build().edit_receipts(lambda receipts: [*receipts, receipt_of(receipts)])
    assert judged("validate").rules == {"attempt-gap"}


def test_a_stored_verdict_is_never_trusted(project, judged):
    project.build(WRONG).edit_receipts(lambda receipts: receipt_of(receipts).update(verdict="GREEN"))
    assert judged("validate").rules == {"verdict-unsupported"}
    assert judged("gate").rules == {"verdict-unsupported", "cell-failed"}


def test_a_tightened_oracle_judges_old_receipts_afresh(project, judged):
    project.build().prompt["oracle"]["any"] = ["Jupiter, of course"]
    project.prompts["prompts"].append(
        {**project.prompt, "id": "easy", "oracle": {"type": "contains", "any": ["Jupiter"]}}
    )
    project.prompt["control"] = False
    project.write().measure()
    assert judged("validate").code == 0
    assert judged("gate").rules == {"cell-all-wrong"}


def test_changed_source_is_stale_at_the_gate_and_the_file_is_named(project, judged):
    project.build().put("tool.py", "print('other')\n")
    assert judged("validate").code == 0
    result = judged("gate")
    assert (result.rules, result.json["counts"]["cells_missing"]) == ({"cell-stale"}, 3)
    assert "changed tool.py" in result.errors[0]["message"]


def change_model(project):
    project.models[0]["sha256"] = sha("other bytes")
    project.take_inventory("lab")


def change_binary(project):
    project.binary = "build 2"
    project.take_inventory("lab")


def change_gpu(project):
    project.hardware["gpu"] = "another card"
    project.take_inventory("lab")


def change_protocol(project):
    project.edit_receipts(lambda receipts: receipt_of(receipts).update(protocol="0.9"))


def change_host(project):
    project.edit_receipts(lambda receipts: receipt_of(receipts).update(host="elsewhere"))


def drop_comparator(project):
    def edit(receipts):
        del receipt_of(receipts)["observations"]["llama.cpp"]
        receipt_of(receipts)["verdict"] = "UNJUDGED"

    project.edit_receipts(edit)


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (change_model, "model"),
        (change_binary, "binary"),
        (change_protocol, "protocol"),
        (change_host, "host"),
        (drop_comparator, "list of engines"),
        (
            lambda project: project.config["subject"]["command"].append("--fast"),
            "loaded code, subject settings or hardware",
        ),
        (change_gpu, "loaded code, subject settings or hardware"),
        (lambda project: project.config["engines"]["llama.cpp"].update(threads=2), "settings of llama.cpp"),
        (lambda project: project.prompt.update(max_tokens=7), "request"),
        (lambda project: project.config["engines"]["llama.cpp"].update(pin="b2"), "pin of llama.cpp"),
    ],
)
def test_a_receipt_is_stale_once_an_input_changes(project, judged, change, named):
    change(project.build())
    project.write()
    result = judged("validate")
    assert result.rules == {"cell-stale"}
    assert next(one for one in result.errors if one["cell"] == CELL)["message"].endswith(named)


def test_a_changed_model_is_measured_again_and_then_passes(project, judged):
    change_model(project.build())
    project.measure()
    assert judged("gate").code == 0


def test_a_receipt_cannot_stand_for_another_cell(project, judged):
    project.models.append(model_file("large.gguf"))
    other = CELL.replace("small", "large")
    project.build().edit_receipts(
        lambda receipts: [*without(other)(receipts), {**receipt_of(receipts), "cell": other}]
    )
    assert [(one["rule"], one["cell"]) for one in judged("gate").errors] == [("cell-stale", other)]


def test_taking_a_failing_model_off_the_host_does_not_pass(project, judged):
    project.models.append(model_file("large.gguf"))
    project.build(WRONG).models.pop(0)
    project.measure()
    assert judged("gate").rules == {"model-not-held"}


def test_raw_output_must_be_kept_unchanged(project, judged):
    project.build({(PROBE, "tool"): {"raw": sha("long output")}})
    assert judged("validate").rules == {"output-lost"}
    blob = f"evidence/receipts/{VERSION}/blobs/{sha('long output')}"
    project.put(blob, "long output")
    assert judged("validate").code == 0
    project.put(blob, "edited output")
    assert judged("validate").rules == {"output-lost"}


def test_receipts_in_the_folder_of_another_version_are_refused(project, judged):
    folder = project.build().receipts_file().parent
    folder.rename(folder.with_name("0.9.0"))
    assert judged("validate").rules == {"receipt-misfiled"}


def test_older_versions_need_only_be_well_formed(project, judged):
    project.build()
    old = {
        **json.loads(project.receipts_file().read_text().splitlines()[0]),
        "version": "0.9.0",
        "attempt": 4,
    }
    project.put("evidence/receipts/0.9.0/lab.jsonl", json.dumps(old) + "\n")
    assert judged("gate").code == 0
    project.put("evidence/receipts/0.9.0/lab.jsonl", json.dumps({**old, "verdict": "FINE"}) + "\n")
    assert judged("gate").rules == {"value-invalid"}


def test_a_stray_file_is_named_and_the_rest_is_judged(project, judged):
    project.build().put(f"evidence/receipts/{VERSION}/notes.json", {"note": 1})
    project.put(f"evidence/receipts/{VERSION}/.DS_Store", "\0")
    result = judged("gate")
    assert (result.code, [one["rule"] for one in result.json["findings"]]) == (0, ["file-stray"])


def test_a_last_line_cut_by_a_crash_is_one_missing_cell(project, judged):
    file = project.build().receipts_file()
    file.write_bytes(file.read_bytes()[:-40])
    result = judged("validate")
    assert [(one["rule"], one["cell"]) for one in result.errors] == [("cell-missing", PROBE)]


def test_receipts_may_come_from_a_folder_of_artifacts(project, judged, tmp_path):
    project.build()
    artifacts = tmp_path / "artifacts" / "job 1"
    shutil.move(project.root / "evidence/receipts", artifacts)
    shutil.move(project.root / "evidence/hosts", artifacts / "hosts")
    assert judged("gate").code == 1
    assert judged("gate", "--receipts", artifacts.parent).code == 0


@pytest.mark.parametrize("seed", range(5))
def test_order_of_lines_and_files_changes_no_verdict_and_any_removal_refuses(project, judged, seed):
    chance = random.Random(seed)
    project.models.append(model_file("large.gguf"))
    project.build().measure(again=[CELL, PROBE])
    file = project.receipts_file()
    lines = file.read_text().splitlines(keepends=True)
    chance.shuffle(lines)
    cut = chance.randrange(2, len(lines) - 1)
    file.with_name("lab.2of2.jsonl").write_text("".join(lines[cut:]))
    file.write_text("".join(lines[:cut]))
    assert judged("gate").code == 0
    for index, line in enumerate(lines):
        if json.loads(line)["attempt"] == 1:
            file.with_name("lab.2of2.jsonl").unlink(missing_ok=True)
            file.write_text("".join(lines[:index] + lines[index + 1 :]))
            assert [one["cell"] for one in judged("gate").errors] == [json.loads(line)["cell"]]


def test_a_green_run_kept_outside_cannot_hide_a_committed_failure(project, judged, tmp_path):
    project.build()
    shutil.move(project.root / "evidence/receipts", tmp_path / "artifacts")
    project.measure(WRONG)
    assert judged("gate", "--receipts", tmp_path / "artifacts").code == 1


def test_receipts_that_are_both_inside_and_outside_count_once(project, judged, tmp_path):
    shutil.copytree(project.build().root / "evidence/receipts", tmp_path / "artifacts")
    assert judged("gate", "--receipts", tmp_path / "artifacts").code == 0


def test_artifacts_of_two_builds_are_refused(project, judged, tmp_path):
    shutil.copytree(project.build().root / "evidence/hosts", tmp_path / "artifacts/job-1/hosts")
    change_binary(project)
    shutil.copytree(project.root / "evidence/hosts", tmp_path / "artifacts/job-2/hosts")
    assert judged("gate", "--receipts", tmp_path / "artifacts").rules == {"inventory-ambiguous"}


def test_a_failing_model_cannot_leave_one_host_because_another_holds_it(project, judged):
    project.config["hosts"]["rack"] = {"backend": "cpu"}
    project.models.append(model_file("large.gguf"))
    project.build(WRONG).models.pop(0)
    project.take_inventory("lab")
    assert judged("gate").rules == {"model-not-held"}


def test_thresholds_without_a_schema_line_are_still_checked(project, judged):
    project.build().put("evidence/parity/thresholds.yaml", "default: {min_cosine: 1.5}\n")
    assert {one["file"] for one in judged("gate").errors} == {"evidence/parity/thresholds.yaml"}


def test_renaming_a_model_does_not_undo_its_failure(project, judged):
    project.build(WRONG).models[0]["file"] = "renamed.gguf"
    project.measure()
    [error] = judged("gate").errors
    assert (error["rule"], CELL in error["message"]) == ("cell-flaky", True)


def test_a_replaced_model_does_not_block_a_profile_that_owes_fewer_of_its_cells(project, judged):
    project.contract["profiles"]["full"] = {**project.profile, "checks": ["tok"]}
    change_model(project.build().measure(profile="full"))
    project.measure()
    assert judged("gate").code == 0


def test_text_shows_each_kind_of_failure_once(project, cli):
    project.models += [model_file(f"m{index}.gguf") for index in range(14)]
    cells = [CELL.replace("small", f"m{index}") for index in range(14)]
    changes = {(cell, "tool"): {"text": f"It is moon {cell}."} for cell in cells}
    changes[CELL, "tool"] = {"status": 8, "stderr": "error: no tokenizer"}
    text = cli("-C", project.build(changes).root, "gate").stdout
    assert "14 x mismatch" in text
    assert "error: no tokenizer" in " ".join(text.split())


@pytest.mark.parametrize("name", ["crux", "contracts/release-readiness"])
def test_a_yml_beside_its_yaml_is_refused(project, judged, name):
    root = project.build().root
    shutil.copy(root / f"{name}.yaml", root / f"{name}.yml")
    assert judged("gate").rules == {"file-twice"}


def test_a_report_written_into_the_project_is_not_met_with_hours_of_measuring(project, judged):
    project.build().put("report.html", "<p>")
    assert "delete or git-ignore them" in judged("gate").errors[0]["hint"]


def test_a_cut_off_reply_points_at_its_budget(project, judged):
    project.build({(CELL, "tool"): {"finish": "length"}})
    assert "max_tokens" in judged("gate").errors[0]["hint"]


def test_artifacts_of_an_older_build_cannot_hide_the_failure_of_a_newer(project, judged, tmp_path):
    shutil.copytree(project.build().root / "evidence/hosts", tmp_path / "artifacts/hosts")
    project.binary = "build 2"
    project.measure(WRONG)
    assert judged("gate", "--receipts", tmp_path / "artifacts").rules == {"cell-stale"}


def test_a_new_version_of_the_same_binary_does_not_undo_its_failure(project, judged):
    old = project.build(WRONG).receipts_file()
    project.put(
        "evidence/receipts/0.9.0/lab.jsonl", old.read_text().replace('"version":"1.0.0"', '"version":"0.9.0"')
    )
    old.unlink()
    project.measure()
    assert judged("gate").rules == {"cell-flaky"}


@pytest.mark.parametrize("is_retried", [False, True])
def test_a_refusal_shows_the_prompt_the_reply_and_what_was_expected(project, cli, is_retried):
    project.build(WRONG).measure(again=[CELL] * is_retried)
    text = " ".join(cli("-C", project.root, "gate").stdout.split())
    assert "prompt: What is the largest planet? reply: It is Saturn. expected: a reply" in text
    assert ("`Jupiter`" in text, ".jsonl" in text) == (True, False)
