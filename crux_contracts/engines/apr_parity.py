"""What `apr parity --json` prints: apr on a GPU against apr on the CPU."""

from pydantic import ValidationError

from crux_contracts.engines.apr_output import last_object
from crux_contracts.engines.apr_record import RawRecord
from crux_contracts.engines.job import Job
from crux_contracts.engines.launcher import last_lines, with_device
from crux_contracts.engines.protocol import Unavailable
from crux_contracts.model.observation import Device, Observation, Position
from crux_contracts.parity.thresholds import model_names

_NOT_IN_THIS_BUILD, _NOT_IMPLEMENTED = 9, 12


def read(seen: Observation, job: Job) -> Observation:
    """Its own verdicts are not read. A record is proof of the GPU, as apr makes none without CUDA."""
    log = seen.stderr or ""
    if seen.status == _NOT_IN_THIS_BUILD or (seen.status == _NOT_IMPLEMENTED and "parity: REFUSED" in log):
        raise Unavailable(f"`apr parity` cannot compare this model here: {last_lines(log)}")
    try:
        record = RawRecord.model_validate(last_object(seen.stdout or "", "metrics"))
        positions = [
            Position.model_validate(
                {
                    "position": row.position,
                    "token_id": row.token_id,
                    "cosine": row.cosine_similarity,
                    "kl": row.kl_divergence,
                    "same_top1": row.cpu_argmax is not None and row.cpu_argmax == row.gpu_argmax,
                }
            )
            for row in record.metrics
        ]
    except ValidationError:
        return seen.but(fault="unparseable" if seen.status == 0 else None)
    if record.tokens != len(positions):
        return seen.but(fault=f"error: it says {record.tokens} tokens and has {len(positions)} rows")
    if model_names(record.model or "") != model_names(job.model.name):
        return seen.but(fault="error: its record is of another model")
    device = Device(lane="gpu", known_by="report", detail="a record of `apr parity`")
    return with_device(seen.but(positions=positions), job, device)
