"""Whether an engine ran as it was asked to: to its end, on its device, through all its turns."""

import re
from collections.abc import Sequence

from crux_contracts.judge.reply import quoted, without_escapes
from crux_contracts.model.adapters import Override
from crux_contracts.model.observation import Device, Observation
from crux_contracts.model.request import Lane
from crux_contracts.outcome import Outcome, no_answer, unmeasured

NOT_RUN = unmeasured("not run")
ABOUT_THE_CLIENT = (401, 403, 407, 429)
"""HTTP statuses that say nothing of the build."""

# What runtimes, shells and argument parsers print after any error at all.
_TRAILER = re.compile(
    r"\s*(note: .*RUST_BACKTRACE|usage:|tip:|hint:|help:|(for more information|try|run|see)\b.*(--help|-h\b)"
    r"|exit status \d+$|.*\(core dumped\)$)",
    re.IGNORECASE,
)
_MOST_TRAILERS = 8
_CRASHES_BEHIND_A_SHELL = (132, 134, 135, 136, 139)
"""How a shell reports SIGILL, SIGABRT, SIGBUS, SIGFPE and SIGSEGV."""
_CUDA_CONTEXT_BYTES = 256 << 20
"""About what a process holds on the GPU before it has put anything there."""


def announces(override: Override, *outputs: str | None) -> bool:
    """Whether an engine said that its own checks were switched off."""
    for text in outputs:
        if (
            text
            and override.variable in text
            and f"\n{override.announcement}" in f"\n{without_escapes(text)}"
        ):
            return True
    return False


def is_crash(status: int | None) -> bool:
    return status is not None and (status < 0 or status in _CRASHES_BEHIND_A_SHELL)


def unfinished(observation: Observation) -> Outcome | None:
    """Set unless the engine ran and ended by itself, with whatever status."""
    if observation.refused is not None:
        return unmeasured(f"refused: {observation.refused}")
    if (exceeded := observation.exceeded) == "time":
        return unmeasured("out of time")
    if exceeded == "output":
        return no_answer("wrote more than the output limit")
    if observation.fault is not None:
        if observation.failure.http_status in ABOUT_THE_CLIENT:
            return unmeasured(f"the server turned us away ({observation.fault})")
        return no_answer(observation.fault)
    if observation.status == 0:
        return None
    if observation.status is None:
        return unmeasured("no exit status was recorded")
    if observation.status < 0:
        return no_answer(f"killed by signal {-observation.status}{last_words(observation)}")
    if is_crash(observation.status):
        return no_answer(f"exit status {observation.status}{last_words(observation)}")
    return None


def failed_run(observation: Observation, lane: Lane | None) -> Outcome | None:
    """Set unless the engine ended with status 0 and is not known to have used another device."""
    if outcome := unfinished(observation):
        return outcome
    if why := off_lane(observation.device, lane):
        return no_answer(why)
    if observation.status != 0:
        return no_answer(f"exit status {observation.status}{last_words(observation)}")
    return None


def off_lane(device: Device | None, lane: Lane | None) -> str | None:
    if device is None or lane is None or (device.lane == lane and not device.fell_back):
        return None
    moved = "fell back to" if device.fell_back else "ran on"
    detail = f": {device.detail}" if device.detail else ""
    return f"{moved} the {device.lane} where the {lane} is required (known by {device.known_by}{detail})"


def unverified_device(device: Device | None, lane: Lane | None) -> Outcome | None:
    """A GPU must be shown to have been used. The CPU need not be, since a CPU cell hides the GPUs."""
    if lane == "gpu" and (device is None or device.known_by == "hidden"):
        return unmeasured("its device is unverified: no report, log or driver shows a GPU")
    return None


def unconfirmed_gpu(device: Device) -> str | None:
    """An engine's own word is not enough, and nor is a process that left its weights on the CPU."""
    if device.known_by != "driver" and not device.confirmed:
        return "only the engine says that it used the GPU, and the driver does not list its process"
    held, model = device.held_bytes, device.model_bytes
    if held is not None and model and held < min(model, model // 2 + _CUDA_CONTEXT_BYTES):
        return f"it held {held >> 20} MiB of the GPU, which is too little for a model of {model >> 20} MiB"
    return None


def missing_turns(turns: Sequence[str] | None, owed: int) -> str | None:
    given = 1 if turns is None else len(turns)
    return None if given == owed else f"turns_missing: {given} replies to {owed} turns"


def last_words(observation: Observation) -> str:
    """The last line of stderr that says what went wrong, ready to follow a message."""
    lines = [line for line in without_escapes(observation.stderr or "").strip().splitlines() if line.strip()]
    telling = [line for line in lines[-_MOST_TRAILERS:] if not _TRAILER.match(line)] or lines
    return f": {quoted(telling[-1], 160)}" if telling else ""
