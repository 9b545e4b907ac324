"""Parity cells from the contract to the gate, with test doubles for the engines."""

import json

import pytest

from crux_contracts.digest import digest_file
from crux_contracts.model.supported import SupportedModel
from tests.support.figure_doubles import NumericLab, apr_double

CELL = "parity/lab/a.gguf/theirs"
RECORDS = "aprender/evidence/parity/l0-1/lambda"
GOOD, BAD = "qwen2.5-coder-7b-instruct-q4_k_m", "qwen2.5-coder-1.5b-instruct-q4_k_m"
ENTRY = {"min_cosine": 0.99, "basis": "a test"}
BUDGET = {"max_kl": 0.01, "basis": "a test"}


@pytest.fixture
def lab(tmp_path, monkeypatch, cli):
    lab = NumericLab(tmp_path, monkeypatch, cli)
    lab.binding = {"model": "a", "files": [digest_file(lab.models / "a.gguf")], "reference": "theirs"}
    lab.profile["parity"] = [lab.binding]
    lab.limit()
    return lab


def supports(lab, name):
    (lab.root / "README.md").write_text(f"It runs {name}.\n")
    assert lab.run("derive").code == 0


def test_a_bound_file_owes_a_cell_whose_figures_are_kept(lab):
    lab.measure("--verb", "run")
    assert [(one["rule"], one["cell"]) for one in lab.run("gate").errors] == [("cell-missing", CELL)]
    assert (lab.measure().code, lab.run("gate").code) == (0, 0)
    seen = lab.receipts()[-1]["observations"]
    assert (len(seen["ours"]["positions"]), seen["theirs"]["version"]) == (70, "theirs 7.1")
    assert (lab.measure().code, lab.calls()) == (0, [])


def test_old_figures_are_judged_by_todays_threshold(lab):
    lab.mood("ours", bend=2)
    lab.measure()
    assert lab.run("gate").code == 0
    lab.limit(models={"a": {"min_cosine": 0.99, "basis": "a test"}})
    [error] = lab.run("gate").errors
    assert error["rule"] == "cell-failed" and "0.9860 at position 40, token 40" in error["message"]
    assert lab.run("validate").code == 0
    lab.limit(models={"a": {"max_mean_kl": 1e-6, "basis": "a test"}})
    assert "mean KL" in lab.explain(CELL)[1]


@pytest.mark.parametrize(
    ("engine", "mood", "verdict", "why"),
    [
        ("ours", {"bend": "nan"}, "RED", "no valid cosine at position 40"),
        ("ours", {"crash": True}, "RED", "killed by signal 11"),
        ("ours", {"ids": list(range(63))}, "UNMEASURED", "63 positions of at least 64"),
        ("theirs", {"crash": True}, "UNMEASURED", "it has no reference"),
        ("theirs", {"ids": [1] * 70}, "UNMEASURED", "other tokens"),
        ("theirs", {"version": "theirs 8"}, "UNMEASURED", "its pin is"),
    ],
)
def test_only_whole_figures_pass(lab, engine, mood, verdict, why):
    lab.mood(engine, **mood)
    lab.measure()
    found, reasons = lab.explain(CELL)
    assert found == verdict and why in reasons


def test_a_failure_cannot_be_retried_away_but_a_broken_reference_can_be_replaced(lab):
    lab.mood("theirs", bend=9)
    lab.measure()
    lab.mood("theirs")
    lab.measure("--again")
    assert lab.run("gate").rules == {"cell-flaky"}
    lab.build("theirs", version="theirs 7.2")
    lab.config["engines"]["theirs"]["pin"] = "7.2"
    lab.measure()
    assert lab.run("gate").code == 0


def test_figures_with_no_threshold_are_kept_and_do_not_pass(lab):
    lab.limit(default=None, references={"self": {"a": ENTRY}})
    lab.measure()
    assert lab.run("gate").rules == {"threshold-missing", "cell-unjudged"}
    lab.limit()
    assert lab.run("gate").code == 0


def test_a_file_that_the_host_lacks_is_missing(lab):
    lab.binding["files"].append("f" * 64)
    assert lab.measure().code == 1
    assert lab.run("gate").rules == {"selector-empty", "cell-missing"}


@pytest.mark.parametrize(
    ("change", "rule"),
    [
        ({"reference": "ours"}, "name-unknown"),
        ({"hosts": ["elsewhere"]}, "name-unknown"),
        ({"reference": "self"}, "parity-reference-unfit"),
    ],
)
def test_a_binding_that_cannot_be_followed_is_refused(lab, change, rule):
    lab.binding |= change
    assert lab.run("plan").rules == {rule}


@pytest.mark.parametrize("change", [{"files": []}, {"reason": "both"}, {"reference": None}])
def test_a_binding_has_files_or_a_reason(lab, change):
    lab.binding |= change
    assert "`reason`" in lab.run("validate").errors[0]["message"]


def test_a_supported_model_is_bound_or_listed_with_its_reason(lab):
    supports(lab, "qwen3-8b")
    lab.measure()
    assert lab.run("gate").rules == {"parity-unbound"}
    lab.profile["parity"].append({"model": "qwen3-8b", "reason": "no host has room"})
    gate = lab.run("gate")
    assert (gate.code, gate.json["without_parity"]) == (0, {"qwen3-8b": "no host has room"})
    supports(lab, "nothing")
    assert lab.run("gate").rules == {"name-unknown"}


def test_a_supported_model_is_bound_only_to_its_own_files(lab):
    supports(lab, "qwen2.5-coder-7b")
    lab.binding["model"] = "qwen2.5-coder-7b"
    lab.measure()
    assert lab.run("gate").rules == {"parity-file-unfit"}
    (lab.models / "a.gguf").rename(lab.models / f"{GOOD}.gguf")
    lab.measure()
    assert lab.run("gate").errors == []


@pytest.mark.parametrize(
    ("family", "size", "file", "fits"),
    [
        ("qwen2.5", "7b", "Qwen2.5-Coder-7B-Instruct-Q4_K_M", True),
        ("qwen2", "1.5b", "qwen2-instruct-1_5b-q8_0", True),
        ("llama3", "8b", "Meta-Llama-3-8B.Q4_0", True),
        ("qwen2", "7b", "qwen2.5-7b", False),
        ("qwen3", "7b", "qwen3-1.7b", False),
        ("qwen3", "4b", "qwen3-14b", False),
        ("qwen3", "3b", "qwen3-30b-a3b", False),
        (None, None, "x-tiny-q8_0", True),
        (None, None, "tinyllama", False),
    ],
)
def test_a_family_and_a_size_match_as_whole_words(family, size, file, fits):
    assert SupportedModel(name="tiny", family=family, size=size).is_named_in(file) == fits


def test_a_cell_takes_only_its_own_references_threshold(lab):
    lab.mood("ours", bend=2)
    lab.measure()
    for reference, verdict in (("theirs", "RED"), ("self", "GREEN")):
        lab.limit(references={reference: {"a": ENTRY}})
        assert lab.explain(CELL)[0] == verdict


def test_a_threshold_that_names_nothing_is_refused(lab):
    lab.measure()
    for blocks in (
        {"models": {"a-q8": ENTRY}},
        {"references": {"theirs": {"b": ENTRY}}},
        {"references": {"thiers": {"a": ENTRY}}},
        {"drift": {"b": {"conversations": BUDGET}}},
        {"drift": {"a": {"conversation": BUDGET}}},
    ):
        lab.limit(**blocks)
        assert lab.run("validate").rules == {"name-unknown"}
    lab.limit(models={"A.gguf": ENTRY})
    assert lab.run("gate").code == 0


def test_hosts_must_agree(lab):
    lab.config["hosts"]["shed"] = {"backend": "cpu"}
    lab.measure("--host", "lab")
    lab.mood("ours", bend=1)
    lab.measure("--host", "shed")
    assert lab.run("gate").rules == {"parity-hosts-disagree"}
    lab.limit(host_tolerance=0.01)
    assert lab.run("gate").code == 0


def test_the_report_plots_the_cell(lab, cli):
    lab.mood("ours", bend=9)
    lab.measure()
    assert cli("-C", lab.root, "report", "--output", "page.html").code == 1
    page = (lab.root / "page.html").read_text()
    assert f"<b>{CELL}</b>" in page and page.count('<circle class="fault"') == 1


def test_selftest_finds_no_damage_that_passes(lab):
    lab.measure()
    result = lab.run("selftest")
    assert result.code == 0 and "parity-cosine-null" in result.stdout


def test_records_of_a_cell_calibrate_its_threshold(lab, cli):
    lab.measure()
    damaged = lab.folder / "damaged.gguf"
    damaged.write_bytes((lab.models / "a.gguf").read_bytes() + b"\0")
    for side, bend, stand_in in (("good", 0, ()), ("bad", 9, ("--file", damaged))):
        lab.mood("ours", bend=bend)
        for repeat in range(5):
            output = ("--output", f"evidence/parity/{side}/{repeat}.json")
            assert cli("-C", lab.root, "parity", "record", CELL, *stand_in, *output).code == 0
    sides = ("--good", "evidence/parity/good", "--bad", "evidence/parity/bad")
    assert lab.run("parity", "calibrate", *sides, "--write").json["threshold"]["min_cosine"] == 0.99
    assert (lab.run("gate").code, len(lab.receipts())) == (0, 2)
    assert lab.run("selftest").code == 0
    unknown = cli("-C", lab.root, "parity", "record", "parity/x", "--output", "x.json")
    assert unknown.code == 2 and CELL in unknown.stderr


@pytest.fixture
def replay(lab, samples, monkeypatch):
    """Measures a GPU host whose `apr` is a double, which prints one of aprender's records."""

    def measure(name, edit=lambda record: None, **ending):
        record = json.loads((samples / RECORDS / f"{name}.json").read_text())
        edit(record)
        (lab.models / "a.gguf").rename(lab.models / f"{name}.gguf")
        monkeypatch.setenv("CRUX_APR_BIN", str(apr_double(lab.folder, record, **ending)))
        lab.config["subject"] = {"name": "apr", "version": "1.0.0", "source": "elsewhere"}
        lab.config["hosts"]["lab"]["backend"] = "cuda"
        lab.binding["reference"] = "self"
        lab.unproven = [{"proof": "gpu-use", "reason": "the double uses no GPU"}]
        lab.measure()
        return lab.explain(f"parity/lab/{name}.gguf/self")

    return measure


@pytest.mark.parametrize(
    ("name", "verdict", "why"), [(GOOD, "GREEN", "min cosine 0.9986"), (BAD, "RED", "0.9508 at position 0")]
)
def test_aprenders_records_through_apr_parity(replay, name, verdict, why):
    found, reasons = replay(name)
    assert found == verdict and why in reasons


@pytest.mark.parametrize(
    ("edit", "why"),
    [
        (lambda record: record["metrics"][40].update(cosine_similarity=0.5), "0.5000 at position 40"),
        (lambda record: record["metrics"][40].update(cosine_similarity=None), "no valid cosine"),
        (lambda record: record["metrics"][40].update(cosine_similarity=float("nan")), "unparseable"),
        (lambda record: record["metrics"][40].update(position=0), "repeated"),
        (lambda record: record["metrics"].pop(), "78 tokens and has 77 rows"),
        (lambda record: record.update(model=f"{BAD}.gguf"), "another model"),
    ],
)
def test_a_damaged_record_is_red(replay, edit, why):
    verdict, reasons = replay(GOOD, edit)
    assert verdict == "RED" and why in reasons


@pytest.mark.parametrize(
    ("status", "stderr", "verdict"),
    [
        (5, "", "RED"),
        (9, "error: Feature not enabled", "UNMEASURED"),
        (12, "parity: REFUSED architecture=mamba", "UNMEASURED"),
        (12, "", "RED"),
        (0, f"{'.' * 900}\noverride: SKIP_PARITY_GATE=0\n{'.' * 1900}", "UNMEASURED"),
    ],
    ids=range(5),
)
def test_how_apr_parity_ends(replay, status, stderr, verdict):
    assert replay(GOOD, status=status, stderr=stderr)[0] == verdict
