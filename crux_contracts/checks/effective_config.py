import json
from collections.abc import Iterable, Mapping

from crux_contracts.checks.shared import PET_NAMES, dog_question
from crux_contracts.plugin import (
    APR_OVERRIDE,
    RIGHT,
    Attempt,
    Case,
    Check,
    Observation,
    Outcome,
    Request,
    Server,
    Target,
    conversation,
    dig,
    loaded,
    quoted,
    unmeasured,
    wrong,
)

_ROUTE = "/v1/effective-config"
_KEYS = {"status", "cosine", "positions", "threshold", "basis"}


class EffectiveConfig(Check):
    """apr's server reports, at `/v1/effective-config`, a sound check of its GPU against its CPU.

    The `parity` object must have exactly `status`, `cosine`, `positions`, `threshold` and `basis`. The status
    is `PASS` with a cosine at or above the threshold or, on a CPU, `not-run`. With `skipped`, the cell is
    unmeasured. This check is for apr alone.
    """

    def cases(self, target: Target) -> Iterable[Case]:
        yield Case(target.request(messages=conversation(dog_question(PET_NAMES[0])), max_tokens=256))

    def drive(self, request: Request, server: Server) -> Observation:
        seen = server.call(_ROUTE)
        if seen.fault or seen.exceeded:
            return seen
        return seen.but(text=json.dumps(dig(loaded(seen.stdout or ""), "parity")))

    def judge(self, attempt: Attempt) -> Outcome:
        report = loaded(attempt.seen.text or "null")
        if not isinstance(report, dict):
            return wrong(f"{_ROUTE} has no `parity` object")
        if report.keys() != _KEYS:
            return wrong(f"`parity` must have the keys {sorted(_KEYS)}, and has {sorted(report)}")
        status, cosine, threshold = report["status"], report["cosine"], report["threshold"]
        if status == "skipped":
            return unmeasured(APR_OVERRIDE.why)
        is_typed = _is_cosine(threshold) and type(report["positions"]) is int and report["positions"] >= 0
        if not (is_typed and isinstance(report["basis"], str) and report["basis"].strip()):
            return wrong("`parity` needs a threshold, a count of positions and a basis")
        if status == "PASS":
            holds = _is_cosine(cosine) and cosine >= threshold and report["positions"] > 0
            return (
                RIGHT
                if holds
                else wrong(f"`parity` says PASS, with a cosine of {cosine} against {threshold}")
            )
        if status == "not-run" and cosine is None and attempt.request.lane == "cpu":
            return RIGHT
        return wrong(f"`parity` has the status {quoted(str(status), 40)}, with a cosine of {cosine}")

    def counterexamples(self, good: Observation) -> Mapping[str, Observation]:
        return {"parity-report-absent": good.but(text="null")}


def _is_cosine(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and -1 <= value <= 1.000001
