"""Calibration on real SmolLM2 files: llama.cpp against the source weights in float32."""

import os
import tempfile
from pathlib import Path
from statistics import fmean

import pytest

from crux_contracts.digest import digest_file
from crux_contracts.engines.logits import hf_logits, llama_logits
from crux_contracts.engines.protocol import Bench, Setup
from crux_contracts.engines.registry import make_engine
from crux_contracts.judge.calibration import MIN_MARGIN
from crux_contracts.judge.logit_figures import PARITY_TEXT, compare_logits
from crux_contracts.model.config import EngineSettings
from crux_contracts.model.parity import MeasuredModel, ParityRecord, Side
from tests.support.damage import KINDS, SUBTLE_KINDS, damaged_copy
from tests.support.engines import need_engine, real_model, real_source

pytestmark = pytest.mark.engines

HELD_OUT = ("zero-attention-output", "rope-base")  # the first still answers "Paris"
REPEATS = {"healthy": 5, "zero-feed-forward": 5}  # the other kinds give no cosine, or are held out


class Rig:
    def __init__(self, folder):
        self.folder = folder
        self.llama, self.hf = (
            Setup(name, EngineSettings(threads=1), folder, folder, os.environ) for name in ("llama.cpp", "hf")
        )
        self.sides = [
            Side(engine=one.name, version=make_engine(one).version()) for one in (self.llama, self.hf)
        ]
        self.reference = None

    def record(self, model, name):
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            bench = Bench("box", Path(scratch), 600, model, real_source())
            subject = llama_logits(self.llama, bench, PARITY_TEXT, "cpu")
            self.reference = self.reference or hf_logits(self.hf, bench, subject.tokens)
        assert (subject.tokens, subject.device.lane) == (self.reference.tokens, "cpu")
        return ParityRecord(
            schema="crux-parity-record/v1",
            model=MeasuredModel(file=name, sha256=digest_file(model)),
            host="box",
            subject=self.sides[0],
            reference=self.sides[1],
            tokens=len(subject.tokens),
            positions=compare_logits(subject.tokens, subject.values, self.reference.values),
        )


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    need_engine("llama.cpp")
    need_engine("hf")
    return Rig(tmp_path_factory.mktemp("parity"))


@pytest.mark.parametrize("quant", ["f16", "q8_0", "q4_k_m"])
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
