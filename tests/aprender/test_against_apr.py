"""The real `apr pv`, run on the same inputs."""

import copy
import json
import shutil
import subprocess

import pytest

from tests.support.aprender import ABSENT, ALPHA, DOGFOOD, KERNELS, OTHER_COMMIT, TOKENIZERS, SyntheticRelease
from tests.support.aprender_derived import CORRESPONDENCE, CRUX, RATCHET, SURFACE, derived_release
from tests.support.needs import need

pytestmark = pytest.mark.apr


@pytest.fixture(scope="module")
def apr():
    program = shutil.which("apr")
    need(program, "apr", "apr is not on the PATH")
    return lambda folder, *words: subprocess.run(
        [program, *words], cwd=folder, capture_output=True, check=False
    )


def test_our_cell_ids_are_aprs_on_its_own_surface(apr, cli, shared, tmp_path):
    release = SyntheticRelease(shared, models=5)
    kinds = [
        {"arch": "llama", "thinking_modes": ["off"], "context_length": 8192},
        {"arch": "qwen2", "thinking_modes": ["on"], "context_length": 2048},
        {"arch": None, "thinking_modes": None, "context_length": None},
    ]
    for entry, kind in zip(release[ALPHA]["inventory"][1:], kinds, strict=False):
        entry.update(kind)
    release.change(SURFACE, to=apr(tmp_path, "surface", "--json").stdout)
    flags = [*release.write(tmp_path), "--surface", SURFACE]

    listed = apr(tmp_path, "pv", "extract", "contracts", *flags, "--out=graph.nt", "--cells-out=cells.json")
    assert listed.returncode == 0, listed.stderr
    theirs = [cell["id"] for cell in json.loads((tmp_path / "cells.json").read_text())["cells"]]
    ours = [cell["id"] for cell in cli("-C", tmp_path, "plan", *flags, "--format", "json").json["cells"]]
    assert len(ours) > 5000
    assert ours == theirs


@pytest.fixture(scope="module")
def passing(shared):
    return derived_release(shared)


@pytest.mark.parametrize(
    ("place", "value", "errors"),
    [
        ((DOGFOOD, "verdict"), "GO", 0),
        ((DOGFOOD, "commit"), OTHER_COMMIT, 1),
        ((ALPHA, "cells", 5), ABSENT, 1),
        ((ALPHA, "cells", 5, "fallback"), True, 1),
        ((ALPHA, "cells", 5, "f2_source"), "receipt", 1),
        ((ALPHA, "cells", 4, "verdict"), "refused", 0),
        ((ALPHA, "cells", -1, "output_sha256"), "c" * 64, 0),
        ((ALPHA, "cells", -2, "output_sha256"), "c" * 64, 1),
        ((ALPHA, "inventory", 0, "owes_long_rungs"), False, 1),
        ((KERNELS, "rows", 0, "max_err"), 1, 1),
        ((TOKENIZERS, "rows", 0, "mismatches"), 1, 1),
        ((CRUX, "cells", 1), ABSENT, 1),
        ((CORRESPONDENCE, "verbs", 1), ABSENT, 1),
        ((RATCHET, "unknown_args"), 3, 0),
    ],
)
def test_the_gate_counts_what_aprs_counts(apr, passing, samples, tmp_path, place, value, errors):
    release = copy.deepcopy(passing)
    release.change(*place, to=value)
    flags = release.write(tmp_path)
    shutil.copy(samples / "aprender/contracts/release-readiness-v1.yaml", tmp_path / "contracts")
    linted = apr(tmp_path, "pv", "lint", "contracts", "--gate=shapes", "--shape=release-readiness-v1", *flags)
    assert json.loads(linted.stdout)["extra"]["violations"] == release.run().counts["errors"] == errors
