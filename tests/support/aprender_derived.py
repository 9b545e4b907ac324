"""A passing release of the derived universe. Its rows and its CRUX answers are synthetic."""

from crux_contracts.aprender.gate import judge_release
from crux_contracts.digest import digest_data
from tests.support.aprender import ALPHA, BETA, SyntheticRelease
from tests.support.small_surface import surface

SURFACE = "surface.json"
RATCHET = "evidence/release/surface-ratchet.json"
CORRESPONDENCE = "evidence/crux/verb-correspondence.yaml"
CRUX = "evidence/crux/1.2.0/alpha-gpu.json"

_OUTPUT_OF_CONTROL = {"topk1": "t0", "seed-a-again": "seed-a"}


def derived_release(shared):
    release = SyntheticRelease(shared, models=1)
    release.flags["surface"] = SURFACE
    none = {"llama.cpp": {"none": "it has no such command"}}
    release.documents |= {
        SURFACE: surface(),
        RATCHET: {"schema": "apr-release-surface-ratchet/v1", "unknown_args": 0, "stdin_undeclared": 0},
        CORRESPONDENCE: {
            "schema": "crux-verb-correspondence/v1",
            "engines": ["llama.cpp"],
            "verbs": [
                {"verb": "inspect", "comparators": dict(none)},
                {"verb": "list", "comparators": dict(none)},
                {"verb": "run", "judged_by": "golden", "comparators": {"llama.cpp": {"binary": "llama-cli"}}},
            ],
        },
    }
    cells = [owed.cell for owed in release.run(judge_release).cells]
    for host, path in (("alpha", ALPHA), ("beta", BETA)):
        own = [cell for cell in cells if cell.host == host]
        release[path]["cells"] = [_row(cell) for cell in own]
        release.change(CRUX.replace("alpha", host), to=_crux_receipt(release, host, own))
    return release


def row_of(release, cell_id):
    return next(row for row in release[ALPHA]["cells"] if row["cell_id"] == cell_id)


def answer(text):
    return {"answered": True, "rc": 0, "answer": text}


def _row(cell):
    printed = _OUTPUT_OF_CONTROL.get(cell.control, cell.control) or str(cell.settings)
    return {
        "cell_id": cell.id,
        "verdict": "pass",
        "backend": "cuda",
        "fallback": False,
        "prompt_tokens": cell.rung.tokens if cell.rung else None,
        "max_tokens": 16,
        "answer_chars": 5,
        "think_closed": True,
        "f2_source": "fresh",
        "output_sha256": digest_data(printed),
    }


def _crux_receipt(release, host, cells):
    keys = {(cell.model.sha256, cell.thinking, cell.rung.id): None for cell in cells if cell.verb == "run"}
    return {
        "schema": "crux-inference-receipt/v1",
        "version": "1.2.0",
        "host": host,
        "backend": "gpu",
        "apr": {"version_line": f"apr 1.2.0 ({release.commit[:9]})"},
        "cells": [
            {
                "key": {
                    "model_sha256": model,
                    "host": host,
                    "verb": "run",
                    "thinking": thinking,
                    "rung": rung,
                    "prompt_id": "sum",
                },
                "verdict": "GREEN",
                "expect_any": ["4"],
                "positive_control": index == 0,
                "engines": {"apr": answer("4"), "llama.cpp": answer("4")},
            }
            for index, (model, thinking, rung) in enumerate(keys)
        ],
    }
