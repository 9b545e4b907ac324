import json
import shutil

import pytest

from tests.support.parity import own_record, put, raw_record, thresholds

FILE = "evidence/parity/thresholds.yaml"


@pytest.fixture
def calibrate(cli, tmp_path):
    def run(good, bad, *options):
        for side, records in (("good", good), ("bad", bad)):
            for index, record in enumerate(records):
                put(tmp_path / f"evidence/parity/{side}/{index}.json", record)
        sides = ("--good", "evidence/parity/good", "--bad", "evidence/parity/bad")
        return cli("-C", tmp_path, "parity", "calibrate", *sides, "--format", "json", *options)

    return run


@pytest.fixture
def validate(cli, tmp_path):
    return lambda: cli("-C", tmp_path, "validate", FILE, "--format", "json")


def five(*arguments, **fields):
    return [raw_record(*arguments, **fields)] * 5


def test_aprenders_pair_calibrates_and_its_comments_survive(calibrate, validate, samples, tmp_path):
    folder = samples / "aprender/evidence/parity"
    good, bad = (
        (folder / f"l0-1/lambda/qwen2.5-coder-{size}-instruct-q4_k_m.json").read_text()
        for size in ("7b", "1.5b")
    )
    before = put(tmp_path / FILE, (folder / "thresholds.yaml").read_text()).read_text()
    result = calibrate([good] * 5, [bad] * 5, "--write")
    assert result.json["threshold"]["min_cosine"] == 0.988607
    assert result.json["threshold"]["basis"]["cosine"] == {
        "good": {"n": 5, "nearest": 0.998607, "spread": 0.0, "margin": 0.01},
        "bad": {"n": 5, "nearest": 0.950827, "spread": 0.0, "margin": 0.03778},
    }
    after = (tmp_path / FILE).read_text()
    assert after.startswith(before[: before.index("models:")])
    assert validate().code == 0
    calibrate([good] * 5, [bad] * 5, "--write")
    assert (tmp_path / FILE).read_text() == after


def test_nothing_is_written_unasked(calibrate, tmp_path):
    assert calibrate(five(0.999), five(0.9)).code == 0
    assert not (tmp_path / FILE).exists()


def test_the_margin_grows_with_the_spread_up_to_half_the_gap(calibrate):
    good = [raw_record(cosine) for cosine in (0.99, 0.98, 0.97, 0.96, 0.95)]
    assert calibrate(good, five(0.5)).json["threshold"]["min_cosine"] == 0.91
    assert calibrate(good, five(0.92)).json["threshold"]["min_cosine"] == 0.935


@pytest.mark.parametrize(
    ("good", "bad", "rule", "why"),
    [
        (five(0.999)[:4], five(0.9), "calibration-refused", "needs 5"),
        (five(0.999), five(0.9)[:4], "calibration-refused", "needs 5"),
        (five(0.7), five(0.85), "calibration-refused", "overlap"),
        (five(0.999), five(0.98), "calibration-refused", "margin of 0.01"),
        (five(None), five(0.9), "calibration-refused", "given as good"),
        (five(0.999), five(None), "calibration-refused", "no bad record has figures"),
        (five(-0.1), five(-0.9), "calibration-refused", "far from their reference"),
        (five(0.999), [own_record(0.5)] * 5, "parity-other-reference", "hf, not self"),
        ([*five(), own_record()], five(0.9), "parity-other-reference", "hf, not self"),
        (five(0.999), five(0.9, rows=8), "parity-too-short", "8 of 64"),
        ([*five(), raw_record(model="other.gguf")], five(0.9), "parity-other-model", "other"),
    ],
)
def test_refusals(calibrate, tmp_path, good, bad, rule, why):
    result = calibrate(good, bad, "--write")
    assert (result.code, result.rules) == (1, {rule})
    assert why in result.errors[0]["message"]
    assert not (tmp_path / FILE).exists()


def test_one_file_named_five_times_is_one_repeat(cli, tmp_path):
    good, bad = put(tmp_path / "good.json", raw_record()), put(tmp_path / "bad.json", raw_record(0.5))
    assert cli("-C", tmp_path, "parity", "calibrate", *("--good", good, "--bad", bad) * 5).code == 1


def test_where_cosine_cannot_tell_kl_is_offered(calibrate, validate):
    good, bad = five(0.69, kl=0.06), five(0.85, kl=0.15)
    assert "--metric kl" in calibrate(good, bad).errors[0]["hint"]
    assert calibrate(good, bad, "--metric", "kl", "--write").json["threshold"]["max_mean_kl"] == 0.07
    assert validate().code == 0


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("min_cosine: 0.989", "min_cosine: 0.95"),
        ("max_mean_kl: 0.011", "max_mean_kl: 0.2"),
        ("max_mean_kl: 0.011", "note: gone"),
        ("margin: 0.089", "margin: 0.5"),
        ("good/1.json", "good/0.json"),
        ("tiny-instruct-q8_0:", "other:"),
        ("self", "hf"),
        ("self:", "hf:"),
        ("references:\n  self:", "models:"),
    ],
)
def test_an_edit_by_hand_fails(calibrate, validate, tmp_path, old, new):
    calibrate(five(0.999), five(0.9, kl=1.0), "--metric", "cosine", "--metric", "kl", "--write")
    assert validate().code == 0
    text = (tmp_path / FILE).read_text()
    assert old in text
    put(tmp_path / FILE, text.replace(old, new))
    assert validate().rules == {"basis-unsupported"}


def test_the_records_of_a_basis_must_stay(calibrate, validate, tmp_path):
    calibrate(five(0.999), five(0.9), "--write")
    put(tmp_path / "evidence/parity/bad/0.json", raw_record(0.8))
    assert "has changed" in validate().errors[0]["message"]
    shutil.rmtree(tmp_path / "evidence/parity/good")
    assert "is missing" in validate().errors[0]["message"]


def test_a_calibrated_threshold_judges_only_its_own_reference(calibrate, validate, cli, tmp_path):
    def floors():
        records = [raw_record(0.95), own_record(0.95), own_record(0.95, reference="vllm")]
        paths = [put(tmp_path / f"{index}.json", record) for index, record in enumerate(records)]
        judged = cli("-C", tmp_path, "parity", "judge", *paths, "--format", "json").json["records"]
        return [(one["threshold"]["min_cosine"], one["verdict"]) for one in judged]

    put(tmp_path / FILE, thresholds())
    assert calibrate([own_record(0.8845)] * 5, [own_record(0.5)] * 5, "--write").code == 0
    assert floors() == [(0.98, "RED"), (0.8745, "GREEN"), (0.98, "RED")]
    for side, cosine in (("good", 0.999), ("bad", 0.9)):
        for index in range(5):
            put(tmp_path / f"{side}/{index}.json", raw_record(cosine))
    assert cli("-C", tmp_path, "parity", "calibrate", "--good", "good", "--bad", "bad", "--write").code == 0
    assert floors() == [(0.989, "RED"), (0.8745, "GREEN"), (0.98, "RED")]
    assert validate().code == 0


@pytest.mark.parametrize("options", [(), ("--metric", "cosine")])
def test_calibrating_again_drops_no_limit(calibrate, tmp_path, options):
    calibrate(five(0.999), five(0.9, kl=1.0), "--metric", "cosine", "--metric", "kl", "--write")
    again = calibrate(five(0.999, kl=0.002), five(0.9, kl=1.0), *options, "--write")
    assert again.json["threshold"]["max_mean_kl"] == 0.012
    before = (tmp_path / FILE).read_text()
    refused = calibrate(five(0.999), five(0.9), *options, "--write")
    assert refused.rules == {"calibration-refused"} and "max_mean_kl" in refused.errors[0]["hint"]
    assert (tmp_path / FILE).read_text() == before


def test_a_json_file_is_written_as_json(calibrate, cli, tmp_path):
    for good, floor in ((0.999, 0.989), (0.99, 0.98)):
        calibrate(five(good), five(0.9), "--thresholds", "new.json", "--write")
        written = json.loads((tmp_path / "new.json").read_text())
        assert written["references"]["self"]["tiny-instruct-q8_0"]["min_cosine"] == floor
        assert cli("-C", tmp_path, "validate", "new.json").code == 0
    assert calibrate(five(0.999), five(0.9), "--thresholds", "new.jsonl", "--write").code == 2
