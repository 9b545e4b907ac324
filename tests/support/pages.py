"""A project with a cell of every state, for `explain` and the HTML page."""

from tests.support.project import CELL, ProjectDouble, model_file
from tests.support.reports import HOSTILE

RED = CELL
GREEN = CELL.replace("small", "large")
MISSING = "inspect/lab/small.gguf/-/-/-/defaults"
WRONG_REPLY = "It is 🪐 Saturn. " + HOSTILE.replace("\ud800", "")
PROOF = (
    "--release-version=0.69.0",
    "--release-commit=225b2a9abbd171b3249794722f8da5fc8027e565",
    "--receipts=evidence/release/proof-0.69.0/models",
    "--dogfood-receipt=evidence/release/proof-0.69.0/dogfood-receipt.json",
)
PROOF_CELL = "lambda/Qwen3-8B-Q4_K_M.gguf/run/think-off/4k"


def mixed_project(root):
    project = ProjectDouble(root)
    project.models.append(model_file("large.gguf"))
    project.build(
        {
            (RED, "tool"): {"text": WRONG_REPLY, "command": ["tool", "run", "{model}", "two words"]},
            (RED, "llama.cpp"): {"text": "It is 🪐 Jupiter."},
        }
    )
    project.edit_receipts(lambda receipts: [one for one in receipts if one["cell"] != MISSING])
    return project
