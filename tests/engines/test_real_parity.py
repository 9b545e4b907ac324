"""Calibration on real SmolLM2 files: llama.cpp against the source weights in float32."""

import os
import tempfile
from pathlib import Path
from statistics import fmean

import pytest

from crux_contracts.digest import digest_file
from crux_contracts.engines.protocol import Bench, Setup
from crux_contracts.engines.registry import make_engine
from crux_contracts.model.config import EngineSettings
from crux_contracts.parity.calibration import MIN_MARGIN
from crux_contracts.parity.logits import compare_logits
from crux_contracts.parity.records import MeasuredModel, ParityRecord, Side
from crux_contracts.plan.built_in import PARITY_TEXT
from tests.support.damage import KINDS, SUBTLE_KINDS, damaged_copy
from tests.support.engines import need_engine, real_model, real_source, request
from tests.support.parity import put, thresholds
from tests.support.real_project import NAME, RealProject

pytestmark = pytest.mark.engines

HELD_OUT = ("zero-attention-output", "rope-base")  # the first still answers "Paris"
REPEATS = {"healthy": 5, "zero-feed-forward": 5}  # the other kinds give no cosine, or are held out


class Rig:
    def __init__(self, folder):
        self.folder = folder
        self.llama, self.hf = (
            make_engine(Setup(name, EngineSettings(threads=1), folder, folder, os.environ))
            for name in ("llama.cpp", "hf")
        )
        self.sides = [
            Side(engine="llama.cpp", version=self.llama.version()),
            Side(engine="hf", version=self.hf.version()),
        ]
        self.reference = None

    def record(self, model, name):
        """As `parity record` does it, but with the reference's logits worked out once."""
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            job = request("parity", PARITY_TEXT), Bench("box", Path(scratch), 600, model, real_source())
            subject = self.llama.all_logits(*job, None)
            self.reference = self.reference or self.hf.all_logits(*job, subject.seen.ids)
            self.hf.release()
        tokens = subject.seen.ids
        assert (tokens, subject.seen.device.lane) == (self.reference.seen.ids, "cpu")
        return ParityRecord(
            schema="crux-parity-record/v1",
            model=MeasuredModel(file=name, sha256=digest_file(model)),
            host="box",
            subject=self.sides[0],
            reference=self.sides[1],
            tokens=len(tokens),
            positions=compare_logits(tokens, subject.values, self.reference.values),
        )


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    need_engine("llama.cpp")
    need_engine("hf")
    return Rig(tmp_path_factory.mktemp("parity"))


@pytest.mark.parametrize(
    "quant",
    [pytest.param("f16", marks=pytest.mark.long), "q8_0", pytest.param("q4_k_m", marks=pytest.mark.long)],
)
def test_calibrated_thresholds_pass_the_healthy_file_and_fail_all_damage(cli, rig, tmp_path, quant):
    healthy = real_model(quant=quant)
    for kind in ("healthy", *KINDS):
        model = healthy if kind == "healthy" else damaged_copy(healthy, kind, tmp_path / "damaged.gguf")
        side = tmp_path / ("good" if kind == "healthy" else "held-out" if kind in HELD_OUT else "bad")
        side.mkdir(exist_ok=True)
        for repeat in range(REPEATS.get(kind, 1)):
            (side / f"{kind}-{repeat}.json").write_text(rig.record(model, healthy.name).model_dump_json())
    (tmp_path / "damaged.gguf").unlink()

    def run(*arguments):
        return cli("-C", tmp_path, *arguments, "--format", "json")

    for metric in ("cosine", "kl"):
        file = ("--thresholds", f"{metric}.yaml")
        made = run(
            "parity", "calibrate", "--good", "good", "--bad", "bad", "--metric", metric, *file, "--write"
        )
        assert (made.code, run("validate", file[1]).code) == (0, 0)
        records = sorted(tmp_path.glob("*/*-0.json"))
        figures = run("parity", "judge", *records, *file).json["records"]
        verdicts = {Path(one["file"]).stem.removesuffix("-0"): one["verdict"] for one in figures}
        assert verdicts == {"healthy": "GREEN", **dict.fromkeys(KINDS, "RED")}
        for one in figures:
            print(quant, Path(one["file"]).stem, one["min_cosine"], one["mean_kl"], one["threshold"])


@pytest.mark.long
@pytest.mark.parametrize("quant", ["q8_0", "q4_k_m"])
def test_subtle_damage_stays_within_the_margin_on_kl(rig, tmp_path, quant):
    """The limits that docs/parity.md states."""

    def figures(model):
        positions = rig.record(model, model.name).positions
        return min(one.cosine for one in positions), fmean(one.kl for one in positions)

    healthy = real_model(quant=quant)
    good_cosine, good_kl = figures(healthy)
    for kind in SUBTLE_KINDS:
        cosine, kl = figures(damaged_copy(healthy, kind, tmp_path / "damaged.gguf"))
        print(quant, kind, cosine, kl)
        assert kl < good_kl + MIN_MARGIN
        assert kind == "rope-base-low" or cosine < good_cosine - MIN_MARGIN
    (tmp_path / "damaged.gguf").unlink()


def test_a_parity_cell_from_the_contract_to_the_gate(cli, tmp_path):
    project = RealProject(tmp_path / "project", cli, "llama.cpp").with_reference()
    project.profile["parity"] = [{"model": NAME, "files": [project.digests["q8_0"]], "reference": "hf"}]
    cell, file = f"parity/box/{NAME}-q8_0.gguf/hf", project.root / "evidence/parity/thresholds.yaml"
    project.run("derive")
    assert "threshold-missing" in project.run("measure").rules

    put(file, thresholds(default={"min_cosine": 0.9834, "max_mean_kl": 0.012, "basis": "docs/parity.md"}))
    assert project.run("gate").errors == []
    assert len(project.receipts()[cell]["observations"]["llama.cpp"]["positions"]) == 106

    damaged = damaged_copy(project.files["q8_0"], "zero-attention-output", tmp_path / "damaged.gguf")
    made = cli("-C", project.root, "parity", "record", cell, "--file", damaged, "--output", "bad.json")
    damaged.unlink()
    assert made.code == 0
    assert project.run("parity", "judge", "bad.json").rules == {"parity-cosine-low", "parity-kl-high"}
