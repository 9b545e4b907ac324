"""A checkpoint's configuration, tokenizer and template are part of what a receipt vouches for."""

import json
import shutil

import pytest

from crux_contracts.gate.results import read_results
from crux_contracts.measure.model_files import find_models
from crux_contracts.project.project import open_project
from crux_contracts.project.tree import FolderTree
from tests.support.engine_models import write_checkpoint
from tests.support.measuring import Lab

CAPITAL = "run/lab/m/model.safetensors/think-off/capital"


@pytest.fixture
def lab(tmp_path, monkeypatch, cli):
    lab = Lab(tmp_path, monkeypatch, cli)
    write_checkpoint(lab.models / "m")
    lab.config["models"] = {"all": {"file": "*/*.safetensors"}}
    lab.save()
    return lab


def verdicts(lab):
    results = read_results(open_project(FolderTree(lab.root)), None, None)
    return {record.planned.cell.id.rpartition("/")[2]: record.verdict for record in results.records}


def forget_side_files(lab):
    """Makes the evidence what it was before it named side files."""
    receipts, inventory = lab.receipts(), lab.root / "evidence/hosts/lab.json"
    host = json.loads(inventory.read_text())
    for one in (*(receipt["inputs"] for receipt in receipts), *host["models"]):
        one.pop("side_files", None)
    lab.file.write_text("".join(json.dumps(receipt) + "\n" for receipt in receipts))
    inventory.write_text(json.dumps(host))


def entry(folder):
    return find_models([folder], folder)[0].entry


@pytest.mark.parametrize(
    "name",
    [
        "config.json",
        "generation_config.json",
        "tokenizer.json",
        "tokenizer_config.json",
        "tokenizer.model",
        "special_tokens_map.json",
        "vocab.json",
        "merges.txt",
        "chat_template.jinja",
        "additional_chat_templates/tools.jinja",
        "model.safetensors.index.json",
        "model-00001-of-00002.config.json",
    ],
)
def test_each_side_file_counts_and_the_digest_of_the_weights_stays(tmp_path, name):
    write_checkpoint(tmp_path, shards=2)
    before, file = entry(tmp_path), tmp_path / name
    file.parent.mkdir(exist_ok=True)
    with file.open("a") as stream:
        stream.write(" ")
    after = entry(tmp_path)
    assert (after.sha256, after.bytes) == (before.sha256, before.bytes)
    assert after.side_files != before.side_files


def test_other_files_in_the_folder_do_not(tmp_path):
    write_checkpoint(tmp_path)
    before = entry(tmp_path)
    for name in ("README.md", "results.json", "other.config.json", "engine.py"):
        (tmp_path / name).write_text("{}")
    assert entry(tmp_path) == before


def test_a_shard_that_only_the_index_names_counts(tmp_path):
    _, second = write_checkpoint(tmp_path, shards=2, name="part{}.safetensors")
    before = entry(tmp_path)
    second.write_bytes(second.read_bytes()[:-1] + b"x")
    assert entry(tmp_path).side_files != before.side_files


@pytest.mark.parametrize("change", ["overwritten", "removed", "added"])
def test_a_changed_tokenizer_makes_cells_stale_and_every_engine_is_asked_again(lab, change):
    tokenizer = lab.models / "m/tokenizer.json"
    if change == "added":
        tokenizer.unlink()
        tokenizer.with_name("config.json").unlink()
    assert lab.measure().code == 0 == lab.run("gate").code
    tokenizer.unlink() if change == "removed" else tokenizer.write_text("[]")
    lab.measure("--cell", CAPITAL)
    assert "theirs run model.safetensors France" in lab.calls()
    assert verdicts(lab) == {"capital": "GREEN", "planet": "STALE"}
    assert "side files" in lab.run("gate").errors[0]["message"]
    assert lab.measure().code == 0 == lab.run("gate").code


def test_a_change_during_a_run_stops_it(lab):
    lab.mood("ours", overwrite=str(lab.models / "m/tokenizer_config.json"))
    assert lab.measure().code == 2 and lab.receipts() == []


@pytest.mark.parametrize("is_older", [False, True])
def test_a_failure_with_other_side_files_is_no_flake(lab, is_older):
    lab.mood("ours", answers={"France": "Lyon."})
    lab.measure()
    if is_older:
        forget_side_files(lab)
    lab.mood("ours")
    lab.measure("--again")
    assert verdicts(lab)["capital"] == "FLAKY"
    (lab.models / "m/tokenizer.json").write_text("[]")
    lab.measure()
    assert verdicts(lab)["capital"] == "GREEN"


@pytest.mark.parametrize("protocol", ["1.0", "1.1"])
def test_a_receipt_that_names_no_side_files_is_stale(lab, protocol):
    lab.measure()
    forget_side_files(lab)
    lab.file.write_text(lab.file.read_text().replace('"protocol": "1.2"', f'"protocol": "{protocol}"'))
    assert protocol == "1.1" or lab.run("gate").rules == {"cell-stale"}
    lab.measure("--cell", CAPITAL)
    assert verdicts(lab) == {"capital": "GREEN", "planet": "STALE"}
    assert lab.measure().code == 0 == lab.run("gate").code


def test_the_same_weights_with_another_tokenizer_are_another_model(lab):
    shutil.copytree(lab.models / "m", lab.models / "n")
    (lab.models / "n/tokenizer.json").write_text("[]")
    lab.mood("ours", overwrite=str(lab.models / "n/tokenizer.json"))
    # The double spoils the second copy, which stops the run only once that copy is the one in use.
    assert lab.measure().code == 2
    assert [receipt["cell"] for receipt in lab.receipts()] == [CAPITAL]
    lab.mood("ours")
    assert lab.measure().code == 0 and len({one["inputs"]["side_files"] for one in lab.receipts()}) == 2
