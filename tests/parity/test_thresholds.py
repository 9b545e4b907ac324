import pytest

from crux_contracts.gate.documents import check_file
from crux_contracts.project.files import Files
from crux_contracts.project.tree import FolderTree
from tests.support.parity import put, raw_record, sentinel, thresholds

ENTRY = {"min_cosine": 0.99, "basis": "b"}


def found(folder, name="thresholds.yaml", gate=False):
    files = Files(FolderTree(folder))
    return [*check_file(files, name, gate=gate), *files.findings]


def rules(folder, data, **options):
    put(folder / "thresholds.yaml", data)
    return [(finding.rule, finding.severity) for finding in found(folder, **options)]


@pytest.mark.parametrize("name", ["thresholds.yaml", "thresholds.006ae7e2.yaml"])
@pytest.mark.parametrize(("gate", "severity"), [(False, "warning"), (True, "error")])
def test_aprenders_unverified_basis_stops_only_the_gate(samples, name, gate, severity):
    findings = found(samples / "aprender/evidence/parity", name, gate)
    assert [(finding.rule, finding.severity) for finding in findings] == [("basis-unverified", severity)]


@pytest.mark.parametrize(
    ("blocks", "rule"),
    [
        ({"default": {"min_cosine": 0.98}}, "basis-missing"),
        ({"default": {"min_cosine": 0.98, "basis": "  "}}, "basis-missing"),
        ({"models": {"m": {"min_cosine": 0.9, "n": 5, "command": "run.sh"}}}, "basis-missing"),
        ({"drift": {"m": {"conversations": {"max_kl": 0.01}}}}, "basis-missing"),
        ({"default": {"basis": "b"}}, "threshold-missing"),
        ({"default": {"min_cosine": None, "basis": "b"}}, "threshold-missing"),
        ({"default": None, "models": {}}, "threshold-missing"),
        ({"default": {"min_cosine": 0, "basis": "b"}}, "threshold-out-of-range"),
        ({"default": {"max_mean_kl": -1, "basis": "b"}}, "threshold-out-of-range"),
        ({"default": {"min_cosine": 0.9, "max_men_kl": 0.1, "basis": "b"}}, "key-unknown"),
        ({"sentinel": []}, "key-unknown"),
        ({"m": ENTRY}, "key-unknown"),
        ({"hf": {"m": ENTRY}}, "key-unknown"),
        ({"default": ENTRY | {"m": ENTRY}}, "key-unknown"),
        ({"min_cosine": 0.99}, "key-unknown"),
        ({"models": {"m": ENTRY | {"min_positions": 500}}}, "key-unknown"),
        ({"models": {"m": ENTRY | {"reference": "hf"}}}, "key-unknown"),
        ({"references": {"hf": {"m": ENTRY | {"min_top1": 0.9}}}}, "key-unknown"),
        ({"references": {"hf": {"m": ENTRY, "M.gguf": ENTRY}}}, "threshold-ambiguous"),
        ({"models": dict.fromkeys(("m", "M.gguf"), thresholds()["default"])}, "threshold-ambiguous"),
        ({"min_positions": 0}, "value-invalid"),
    ],
)
def test_each_fault_trips_its_rule_alone(tmp_path, blocks, rule):
    assert rules(tmp_path, thresholds(**blocks)) == [(rule, "error")]


def test_a_sound_file_has_no_finding_at_the_gate(tmp_path):
    models = {"m": {"max_mean_kl": 1e-5, "basis": "b", "n": 5}, "n": {"min_cosine": 1, "basis": "b"}}
    assert rules(tmp_path, thresholds(models=models), gate=True) == []


def test_few_positions_are_a_warning(tmp_path):
    assert rules(tmp_path, thresholds(min_positions=8)) == [("threshold-few-positions", "warning")]


@pytest.mark.parametrize("typed", [".nan", ".inf", "0,98", "1.5", "true", "'0.98'"])
def test_a_bad_number_is_an_error_at_that_value(tmp_path, typed):
    text = f"schema: apr-parity-thresholds/v1\ndefault:\n  basis: b\n  min_cosine: {typed}\n"
    put(tmp_path / "thresholds.yaml", text)
    assert [(one.severity, one.location[1:]) for one in found(tmp_path)] == [("error", (4, 15))]


@pytest.mark.parametrize(
    ("record", "expect", "holds"),
    [
        (raw_record(0.95), "RED", True),
        (raw_record(None), "RED", True),
        (raw_record(0.99), "GREEN", True),
        (raw_record(0.99), "RED", False),
        (raw_record(0.95), "GREEN", False),
        (raw_record(0.99, rows=20), "RED", False),
    ],
)
def test_sentinels_keep_their_verdicts(tmp_path, record, expect, holds):
    declared = thresholds(sentinels=[sentinel(put(tmp_path / "known.json", record), expect)])
    assert rules(tmp_path, declared) == ([] if holds else [("sentinel-broken", "error")])


def test_a_sentinel_is_known_by_its_digest_whatever_its_line_ends(tmp_path):
    known = put(tmp_path / "known.json", raw_record(0.95))
    declared = thresholds(sentinels=[sentinel(known, "RED")])
    known.write_bytes(known.read_bytes().replace(b"\n", b"\r\n"))
    assert rules(tmp_path, declared) == []
    put(known, raw_record(0.5))
    assert rules(tmp_path, declared) == [("sentinel-broken", "error")]
    known.unlink()
    assert rules(tmp_path, declared) == [("sentinel-broken", "error")]
