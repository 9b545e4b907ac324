import json

import pytest

from crux_contracts.errors import CannotJudge
from crux_contracts.measure.store import Store
from crux_contracts.model.receipt import Receipt

SHA = "0" * 64
FIELDS = {
    "schema": "crux-receipt/v1",
    "cell": "c",
    "attempt": 1,
    "version": "1.0",
    "host": "h",
    "protocol": "1.0",
}
FIELDS |= {"measured_at": "", "inputs": {"binary": SHA, "request": SHA}, "observations": {}}
RECEIPT = Receipt.model_validate(FIELDS | {"verdict": "GREEN", "criteria": SHA})
LINE = RECEIPT.model_dump_json().encode()


@pytest.mark.parametrize(
    ("before", "attempts"),
    [
        (LINE + b"\n" + LINE[:50], [1, 2]),
        (LINE + b"\n" + LINE[:50] + b"\n", [1, 2]),
        (LINE + b"\n" + bytes(30), [1, 2]),
        (LINE[:50], [1]),
        (b"", [1]),
        (LINE, [1, 2]),
        (b"\xef\xbb\xbf" + LINE + b"\r\n\r\n", [1, 2]),
        ((LINE.decode() + "\r\n").encode("utf-16"), [1, 2]),
    ],
    ids=["cut", "cut-and-saved", "zeros", "cut-first", "empty", "no-newline", "bom-crlf", "utf-16"],
)
def test_whatever_the_end_of_the_file_a_whole_receipt_follows_the_whole_ones(tmp_path, before, attempts):
    store = Store(tmp_path, None, "1.0")
    store.folder.mkdir(parents=True)
    (store.folder / "h.jsonl").write_bytes(before)
    store.append(RECEIPT)
    lines = (store.folder / "h.jsonl").read_bytes().splitlines()
    assert [json.loads(line)["attempt"] for line in lines if line] == attempts


def test_text_that_no_crash_wrote_is_kept(tmp_path):
    store = Store(tmp_path, None, "1.0")
    store.folder.mkdir(parents=True)
    (store.folder / "h.jsonl").write_bytes(LINE + b"\n>>>>>>> theirs")
    store.repair()
    assert (store.folder / "h.jsonl").read_bytes() == LINE + b"\n>>>>>>> theirs\n"


def test_runs_that_take_turns_share_one_numbering_across_files(tmp_path):
    first, second = Store(tmp_path, None, "1.0"), Store(tmp_path, None, "1.0", "1of2")
    for store in (first, second, second, first):
        store.append(RECEIPT)
    numbers = {
        file.name: [json.loads(line)["attempt"] for line in file.read_text().splitlines()]
        for file in first.folder.iterdir()
    }
    assert numbers == {"h.jsonl": [1, 4], "h.1of2.jsonl": [2, 3]}


@pytest.mark.parametrize("version", ["..", "a/b", ".hidden"])
def test_a_version_is_one_folder(tmp_path, version):
    with pytest.raises(CannotJudge, match="cannot name a folder"):
        Store(tmp_path, None, version)


def test_nothing_is_written_through_a_link_that_leads_out(tmp_path):
    for folder in ("project", "elsewhere"):
        (tmp_path / folder).mkdir()
    (tmp_path / "project/evidence").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(CannotJudge, match="leads outside"):
        Store(tmp_path / "project", None, "1.0").append(RECEIPT)
    assert list((tmp_path / "elsewhere").iterdir()) == []


@pytest.mark.parametrize("stamped", [False, True])
def test_a_full_file_is_followed_by_another_and_the_numbering_goes_on(tmp_path, monkeypatch, stamped):
    monkeypatch.setattr("crux_contracts.measure.store._FULL_BYTES", 1)
    store = Store(tmp_path, None, "1.0", stamped=stamped)
    for _ in range(3):
        store.append(RECEIPT)
    files = [file.read_text().splitlines() for file in store.folder.glob("h*.jsonl")]
    assert sorted([json.loads(line)["attempt"] for line in lines] for lines in files) == [[1], [2], [3]]


def test_a_failure_that_this_run_wrote_is_not_restored_twice(tmp_path):
    store, failed = Store(tmp_path, None, "1.0"), RECEIPT.but(verdict="RED")
    store.append(failed)
    store.restore(failed)
    assert len((store.folder / "h.jsonl").read_text().splitlines()) == 1
