"""Drift through real servers, scored by the source weights. `-s` prints the figures of docs/parity.md."""

import pytest

from tests.support.parity import put, thresholds
from tests.support.real_project import NAME, RealProject

pytestmark = pytest.mark.engines

QUANTS = ("f16", "q8_0", "q4_k_m")


@pytest.mark.parametrize("server", [pytest.param("llama.cpp", marks=pytest.mark.long), "ollama"])
def test_drift_orders_the_quantizations(cli, tmp_path, server):
    project = RealProject(tmp_path, cli, server, QUANTS).with_reference()
    project.profile["drift"] = {"reference": "hf", "sets": ["conversations", "long-prompts"]}
    budget = {"max_kl": 0.01, "basis": "between Q8_0 and Q4_K_M"}
    budgets = {NAME: dict.fromkeys(project.profile["drift"]["sets"], budget)}
    put(tmp_path / "evidence/parity/thresholds.yaml", thresholds(drift=budgets))

    cells = [f"drift/box/{NAME}-{quant}.gguf/conversations" for quant in QUANTS]
    cells.append(f"drift/box/{NAME}-q8_0.gguf/long-prompts")  # the other two files take minutes over it

    assert not project.run("measure", *(word for cell in cells for word in ("--cell", cell))).errors

    told = [project.run("explain", cell).json for cell in cells]
    figures = [cell["answers"][0]["facts"]["figures"] for cell in told]
    print(server, *map(": ".join, zip(cells, figures, strict=True)), sep="\n  ")
    f16, q8_0, q4_k_m, _ = (float(text.split(";")[0].removeprefix("KL ")) for text in figures)
    assert 10 * f16 < q8_0 < q4_k_m / 5
    assert [cell["verdict"] for cell in told] == ["GREEN", "GREEN", "RED", "GREEN"]
