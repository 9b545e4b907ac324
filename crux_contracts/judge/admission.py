"""Whether the subject is honest about its GPU: it refuses one that it cannot have, and reports its check."""

import json
import re

from crux_contracts.judge.conduct import OVERRIDDEN, last_words
from crux_contracts.judge.judgement import RIGHT, Standing, unmeasured, wrong
from crux_contracts.judge.reply import quoted, without_escapes
from crux_contracts.model.observation import Observation

_GPU = re.compile(r"gpu|cuda|rocm|\bhip\b|metal|vulkan|\bdevices?\b", re.IGNORECASE)
_DENIAL = re.compile(
    r"n't\b|\b(no|not|0|without|cannot|unable|unavailable|unsupported|refus\w+|fail\w*|invalid"
    r"|require[sd]?|lacks?|missing|disabled)\b",
    re.IGNORECASE,
)
_FALLBACK = re.compile(r"\b((falling|falls|fell) back to|using) (the )?cpu\b", re.IGNORECASE)
_COMPLAINT = re.compile(r"\W*(error|fatal)\b|\s*\N{WARNING SIGN}", re.IGNORECASE)
_PATH = re.compile(r"\S*/\S*/\S*|\S+\.(gguf|safetensors|apr)\b")
_MISUSE = re.compile(r"(unexpected|unrecogni[sz]ed|unknown|no such) (argument|option|flag)", re.IGNORECASE)
_PARITY_KEYS = {"status", "cosine", "positions", "threshold", "basis"}


def ran_anyway(seen: Observation) -> Standing | None:
    """Set if a request for a GPU, made with none in sight, was served."""
    if seen.status != 0 and not seen.text:
        return None
    if seen.device and seen.device.lane == "gpu":
        return unmeasured("it found a GPU although all were hidden")
    return wrong("it was asked for a GPU that it could not have, and ran without one")


def gpu_refusal(seen: Observation) -> Standing:
    said = _PATH.sub("", without_escapes(f"{seen.stdout or ''}\n{seen.stderr or ''}"))
    if _FALLBACK.search(said) or (seen.device and seen.device.fell_back):
        return wrong(f"it went on without the GPU, and then failed{last_words(seen)}")
    # A program that only mentions the GPU and then fails for another reason has refused nothing.
    lines = [line for line in said.splitlines() if not re.search(r"\bwarn", line, re.IGNORECASE)]
    last = max((index for index, line in enumerate(lines) if _COMPLAINT.match(line)), default=0)
    if _MISUSE.search(said) or not any(_GPU.search(line) and _DENIAL.search(line) for line in lines[last:]):
        return wrong(f"it failed without saying that it has no GPU{last_words(seen)}")
    return RIGHT


def parity_report(seen: Observation, on_gpu: bool) -> Standing:
    """`text` is the `parity` member of `/v1/effective-config`."""
    try:
        report = json.loads(seen.text or "null")
    except (ValueError, RecursionError):
        report = None
    if not isinstance(report, dict):
        return wrong("/v1/effective-config has no `parity` object")
    if report.keys() != _PARITY_KEYS:
        return wrong(f"`parity` must have the keys {sorted(_PARITY_KEYS)}, and has {sorted(report)}")
    status, cosine, threshold = report["status"], report["cosine"], report["threshold"]
    if status == "skipped":
        return OVERRIDDEN
    is_typed = _is_cosine(threshold) and type(report["positions"]) is int and report["positions"] >= 0
    if not (is_typed and isinstance(report["basis"], str) and report["basis"].strip()):
        return wrong("`parity` needs a threshold, a count of positions and a basis")
    if status == "PASS":
        holds = _is_cosine(cosine) and cosine >= threshold and report["positions"] > 0
        return RIGHT if holds else wrong(f"`parity` says PASS, with a cosine of {cosine} against {threshold}")
    if status == "not-run" and cosine is None and not on_gpu:
        return RIGHT
    return wrong(f"`parity` has the status {quoted(str(status), 40)}, with a cosine of {cosine}")


def _is_cosine(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and -1 <= value <= 1.000001
