"""The full logits at every position of a text, from llama.cpp and from the source weights.

llama.cpp tokenizes the text and transformers is fed those very ids, so a tokenizer plays no part.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from gguf import GGUFReader
from numpy.typing import NDArray

from crux_contracts.engines.hf import Transformers
from crux_contracts.engines.hub_cache import cache_folder, verified_snapshot
from crux_contracts.engines.job import Job
from crux_contracts.engines.launcher import Launcher, last_lines, with_device
from crux_contracts.engines.llama_server import logged_device
from crux_contracts.engines.protocol import Bench, Setup, Unavailable
from crux_contracts.model.observation import Device, Observation
from crux_contracts.model.request import Lane, Request

_HF_CHILD = Path(__file__).with_name("logits_hf_child.py")


class Logits(NamedTuple):
    """Row `i` of `values` scores the token that follows `tokens[i]`."""

    tokens: list[int]
    values: NDArray[np.float32]
    device: Device | None


def llama_logits(setup: Setup, bench: Bench, text: str, lane: Lane) -> Logits:
    """Runs `llama-results`, which lies beside the engine's other programs. Raises `Unavailable`."""
    launcher, job = Launcher(setup, "llama-cli"), Job(Request(action="command", lane=lane), bench)
    program, results = Path(launcher.words()[0]).with_name("llama-results"), bench.scratch / "results.gguf"
    prompt = job.file("parity.txt", text + "\n")  # it drops one final newline
    context = str(len(text.encode()) + 8)  # no text has more tokens than bytes
    command = [str(program), "-m", str(job.model), "-f", str(prompt), "-o", str(results), "--no-escape"]
    command += ["-lv", "4"]  # the level at which it logs where the weights were put
    command += ["-c", context, "-b", context, *(["--device", "none"] if lane == "cpu" else ["-ngl", "999"])]
    if setup.settings.threads:
        command += ["-t", str(setup.settings.threads)]
    seen = launcher.observe(command, job)
    seen = with_device(seen, job, logged_device(seen.stderr or "", lane))
    _require(results, seen, program.name)
    try:
        tensors = {tensor.name: np.array(tensor.data) for tensor in GGUFReader(results).tensors}
        tokens = tensors["tokens"].ravel().tolist()
        return Logits(tokens, tensors["logits"].reshape(len(tokens), -1), seen.device)
    except (ValueError, KeyError, IndexError) as error:
        raise Unavailable(f"what {program.name} wrote cannot be read: {error}") from error


def hf_logits(setup: Setup, bench: Bench, tokens: Sequence[int]) -> Logits:
    """The reference: `bench.source` in float32 on the CPU. Raises `Unavailable`."""
    if bench.source is None:
        raise Unavailable("the model has no pinned source weights in hf-sources.yaml")
    weights, results = (
        verified_snapshot(cache_folder(setup.environ), bench.source),
        bench.scratch / "logits.npy",
    )
    python = Transformers(setup).programs()[0]
    command = [str(python), "-c", _HF_CHILD.read_text(encoding="utf-8"), str(weights), str(results)]
    job = Job(Request(action="command", lane="cpu"), bench)
    seen = Launcher(setup, "{python}").observe(command, job, stdin=json.dumps(list(tokens)))
    _require(results, seen, "transformers")
    return Logits(list(tokens), np.load(results), seen.device)


def _require(results: Path, seen: Observation, program: str) -> None:
    if seen.status != 0 or not results.is_file():
        ending = f"passed its {seen.exceeded} limit" if seen.exceeded else f"ended with status {seen.status}"
        raise Unavailable(f"{program} gave no logits and {ending}: {last_lines(seen.stderr or '')}")
