"""What a verdict reports and does not judge: the models that have no parity, and the server's pace."""

from collections.abc import Iterator
from statistics import median
from typing import NamedTuple

from crux_contracts.check.ledger import Ledger
from crux_contracts.model.observation import Observation


class Pace(NamedTuple):
    """Medians over the streamed cells of one model at one context rung. `rung` is None for plain prompts."""

    host: str
    model: str
    rung: str | None
    first_token_s: float | None
    decode_rate: float | None

    def __str__(self) -> str:
        first = (
            "no first token" if self.first_token_s is None else f"first token in {self.first_token_s:.2f} s"
        )
        rate = "no decode rate" if self.decode_rate is None else f"{self.decode_rate:.1f} tokens/s"
        return f"{f'rung {self.rung}' if self.rung else 'prompts'}: {first}, {rate}"


def figures(ledger: Ledger) -> tuple[dict[str, object], list[str]]:
    """As keys for JSON and as lines for people."""
    bindings = ledger.plan.profile.parity if ledger.plan.profile else []
    bound = {one.model.lower() for one in bindings if one.files}
    unbound = {one.model: one.reason for one in bindings if one.model.lower() not in bound}
    notes = [f"no parity for {model}: {reason}" for model, reason in unbound.items()]
    paces = list(_paces(ledger))
    by_model: dict[str, list[str]] = {}
    for pace in paces:
        by_model.setdefault(f"{pace.model} on {pace.host}", []).append(str(pace))
    notes += [f"pace of {model}, not judged; {'; '.join(rungs)}" for model, rungs in by_model.items()]
    return {"without_parity": unbound, "pace": [pace._asdict() for pace in paces]}, notes


def _paces(ledger: Ledger) -> Iterator[Pace]:
    """Derived cells are left out, since their arguments change the pace."""
    streamed: dict[tuple[str, str, str | None], list[Observation]] = {}
    for record in ledger.records:
        cell, job = record.obligation.cell, record.obligation.job
        if job.request.stream and cell.kind == "prompt" and cell.model and record.current:
            seen = record.current.value.observations.get(job.criteria.subject)
            if seen and seen.first_token_s is not None and not seen.fault:
                streamed.setdefault((cell.host, cell.model.file, cell.rung and cell.rung.id), []).append(seen)
    for place, runs in streamed.items():
        firsts, rates = [run.first_token_s for run in runs], [run.decode_rate for run in runs]
        yield Pace(*place, _median(firsts), _median(rates))


def _median(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return round(median(known), 4) if known else None
