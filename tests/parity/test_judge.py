import json

import pytest

from tests.support.parity import own_record, put, raw_record, thresholds

LAMBDA = "evidence/parity/l0-1/lambda/qwen2.5-coder-"
GOOD, RECEIPT = f"{LAMBDA}7b-instruct-q4_k_m.json", f"{LAMBDA}7b-instruct-q4_k_m.receipt-v2.json"


@pytest.fixture
def judge(cli, tmp_path):
    def run(*records, limits=None, options=()):
        paths = [put(tmp_path / f"{index}.json", record) for index, record in enumerate(records)]
        file = put(tmp_path / "thresholds.yaml", limits or thresholds())
        return cli("parity", "judge", *paths, "--thresholds", file, "--format", "json", *options)

    return run


@pytest.fixture
def sample(samples):
    return lambda name: json.loads((samples / "aprender" / name).read_text())


@pytest.mark.parametrize(
    ("record", "code", "shown"),
    [
        (f"{LAMBDA}1.5b-instruct-q4_k_m.json", 1, "0.9508 at position 0, token 785"),
        (GOOD, 0, "0.9986 at position 0"),
        (RECEIPT, 0, "0.9986 at position 0"),
        ("tests/fixtures/parity/defective/one-position-at-0.5.json", 1, "0.5000 at position 40"),
    ],
)
def test_aprenders_records_get_their_known_verdicts(cli, samples, record, code, shown):
    result = cli("-C", samples / "aprender", "parity", "judge", record)
    assert result.code == code
    assert shown in result.stdout


def test_the_good_record_cut_short_fails(judge, sample):
    record = sample(GOOD)
    assert judge(record | {"metrics": record["metrics"][:20], "tokens": 20}).rules == {"parity-too-short"}


def changed(**fields):
    record = raw_record(rows=78)
    record["metrics"][40] |= fields
    return record


def without_first_row():
    return raw_record(rows=78) | {"metrics": raw_record(rows=78)["metrics"][1:], "tokens": 77}


@pytest.mark.parametrize(
    ("record", "rule"),
    [
        (raw_record(0.9799999), "parity-cosine-low"),
        (raw_record(0), "parity-cosine-low"),
        (own_record(-0.5), "parity-cosine-low"),
        (own_record(None), "parity-cosine-void"),
        (changed(kl_divergence=-5), "parity-figure-impossible"),
        (changed(position=39), "parity-positions-broken"),
        (without_first_row(), "parity-positions-broken"),
        (raw_record() | {"tokens": 78}, "parity-claim-false"),
        (raw_record() | {"tokens": None}, "parity-claim-false"),
        ({"raw": {"metrics": raw_record()["metrics"]}}, "parity-claim-false"),
        (raw_record(rows=63), "parity-too-short"),
        (raw_record(rows=0), "parity-too-short"),
        ({}, "key-missing"),
        ([], "value-invalid"),
        ({"raw": raw_record(), "shape": {"batch": 4, "concurrency": 1}}, "parity-batched"),
        ({"raw": raw_record(), "shape": {"batch": True, "concurrency": 1}}, "value-invalid"),
        ({"raw": raw_record(), "result": {"min_cosine": 0.9999}}, "parity-claim-false"),
        ({"raw": raw_record(), "result": {"min_cosine_position": 0}}, "parity-claim-false"),
        ({"raw": raw_record(), "result": {"positions": 78}}, "parity-claim-false"),
        ({"raw": raw_record(), "result": {"threshold": 1, "verdict": "PASS"}}, "parity-claim-false"),
        ({"raw": raw_record(), "cell": {"model": "tiny"}}, "parity-claim-false"),
    ],
)
def test_each_hole_is_closed(judge, record, rule):
    result = judge(record)
    assert (result.code, result.rules) == (1, {rule})


@pytest.mark.parametrize("typed", ["NaN", "null", "Infinity", "1.5", "-1.5", "true", '"0.99"'])
def test_a_cosine_that_is_none_is_an_error_at_that_value(judge, cli, tmp_path, typed):
    text = json.dumps(raw_record(0.777), indent=1)
    line = text[: text.index("0.777")].count("\n") + 1
    for result in (
        judge(text.replace("0.777", typed)),
        cli("-C", tmp_path, "validate", "0.json", "--format", "json"),
    ):
        assert (result.code, [error["line"] for error in result.errors]) == (1, [line])


@pytest.mark.parametrize("cosine", [0.98, 1, 1.0000001])
def test_a_cosine_on_the_threshold_or_at_one_passes(judge, cosine):
    assert judge(raw_record(cosine)).code == 0


@pytest.mark.parametrize(
    ("model", "code"),
    [("tiny-instruct", 0), ("Tiny-Instruct-Q8_0", 0), ("tiny", 1), ("tiny-instruct-q4_k_m", 1), ("", 1)],
)
def test_a_record_must_be_of_the_very_model(judge, model, code):
    result = judge(raw_record(), options=("--model", model))
    assert (result.code, result.rules) == (code, {"parity-other-model"} if code else set())


def test_the_narrowest_entry_applies(judge):
    def entry(floor):
        return {"min_cosine": floor, "basis": "a test"}

    models = {"tiny": entry(0.1), "tiny-instruct": entry(0.9), "tiny-instruct-Q4_K_M": entry(0.5)}
    records = [
        raw_record(0.6, model=f"{name}.gguf") for name in ("tiny-instruct-q4_k_m", "tiny-instruct-f16", "x")
    ]
    figures = judge(*records, limits=thresholds(models=models)).json["records"]
    assert [(one["threshold"]["min_cosine"], one["verdict"]) for one in figures] == [
        (0.5, "GREEN"),
        (0.9, "RED"),
        (0.98, "RED"),
    ]
    assert judge(records[2], limits=thresholds(default=None, models=models)).rules == {"threshold-missing"}


@pytest.mark.parametrize(
    ("record", "rules"),
    [
        (raw_record(0.2, kl=0.05), set()),
        (raw_record(kl=0.051), {"parity-kl-high"}),
        (raw_record(kl=None), {"parity-kl-absent"}),
        (raw_record(None), {"parity-cosine-void"}),
    ],
)
def test_a_threshold_on_kl(judge, record, rules):
    assert judge(record, limits=thresholds(default={"max_mean_kl": 0.05, "basis": "a test"})).rules == rules


@pytest.mark.parametrize(
    ("other", "blocks", "rules"),
    [
        (own_record(0.998, host="far"), {}, set()),
        (own_record(0.997, host="far"), {}, {"parity-hosts-disagree"}),
        (own_record(0.997, host="far"), {"host_tolerance": 0.01}, set()),
        (own_record(0.997, host="far", reference="vllm"), {}, set()),
        (own_record(0.997, host="far", sha256="b" * 64), {}, set()),
    ],
)
def test_hosts_that_compare_the_same_pair_must_agree(judge, other, blocks, rules):
    assert judge(own_record(0.999), other, limits=thresholds(**blocks)).rules == rules


def test_a_missing_file_cannot_be_judged(cli, tmp_path):
    record = put(tmp_path / "record.json", raw_record())
    assert cli("parity", "judge", record, "--thresholds", tmp_path / "absent.yaml").code == 2
