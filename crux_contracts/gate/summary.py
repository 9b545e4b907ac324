"""What a verdict reports besides its findings: the release, models without parity, and the server's speed."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from statistics import median
from typing import NamedTuple

from crux_contracts.findings import KnownFailure
from crux_contracts.gate.figures import current_figures
from crux_contracts.gate.intended import describe_intended
from crux_contracts.gate.results import CellResults
from crux_contracts.model.observation import Observation
from crux_contracts.model.readiness import LAST_TAG

_LAYOUT = "layout: native"


def describe(results: CellResults, known: Sequence[KnownFailure]) -> tuple[dict[str, object], list[str]]:
    """What is being judged, as keys for JSON and as lines for people."""
    project, plan = results.project, results.plan
    if plan.profile is None or project.config is None:
        return {"layout": "native"}, [_LAYOUT]
    subject, corroboration = project.config.value.subject.name, plan.profile.corroboration
    details: dict[str, object] = {
        "layout": "native",
        "subject": subject,
        "version": project.version,
        "profile": plan.profile_name,
        "corroboration": corroboration,
        "unselected_models": plan.unselected,
        "untested": plan.untested,
        "known_failures": [one._asdict() for one in known],
    }
    version = project.version or "(no version)"
    notes = [f"{subject} {version}, profile {plan.profile_name}, corroboration {corroboration}", _LAYOUT]
    notes += [
        f"on {host} but matched by no entry of `models`: {', '.join(files)}"
        for host, files in plan.unselected.items()
    ]
    if plan.profile.baseline == LAST_TAG and not (last := project.last_release).obstacle:
        details["last_tag"] = last.tag and last.tag.name
        notes.append(f"the baseline is {last.tag.name}" if last.tag else "a first release, with no baseline")
    if plan.untested:
        notes.append(f"verbs and flags that are untested: {len(plan.untested)}; `plan` gives the reasons")
    more, lines = _figures(results)
    entries = project.readiness.value.intended_changes if project.readiness else []
    judged = {one.planned.cell.id: one.judgement for one in results.records if entries and one.judgement}
    details["intended_changes"], intended = describe_intended(entries, judged)
    return details | more, [*notes, *lines, *intended, *(f"known failure: {one}" for one in known)]


class Speed(NamedTuple):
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
        return f"{f'context {self.rung}' if self.rung else 'prompts'}: {first}, {rate}"


def describe_gaps(
    unconfirmed: int, wider: Mapping[str, Counter[str]], details: dict[str, object], notes: list[str]
) -> None:
    """Adds what a pass leaves open: cells that no comparator confirmed, and those of wider profiles."""
    details["unconfirmed_cells"] = unconfirmed
    details["unmeasured_in_wider_profiles"] = {name: states["missing"] for name, states in wider.items()}
    details["failed_in_wider_profiles"] = {name: states["failed"] for name, states in wider.items()}
    notes += [f"passed cells that no comparator confirmed: {unconfirmed}"] if unconfirmed else []
    notes += [
        f"profile {name} owes {states.total()} more cells: "
        f"{states['missing']} not measured, {states['failed']} failed"
        for name, states in wider.items()
    ]


def _figures(results: CellResults) -> tuple[dict[str, object], list[str]]:
    """As keys for JSON and as lines for people."""
    bindings = results.plan.profile.parity if results.plan.profile else []
    bound = {one.model.lower() for one in bindings if one.files}
    unbound = {one.model: one.reason for one in bindings if one.model.lower() not in bound}
    notes = [f"no parity for {model}: {reason}" for model, reason in unbound.items()]
    speeds = list(_speeds(results))
    by_model: dict[str, list[str]] = {}
    for speed in speeds:
        by_model.setdefault(f"{speed.model} on {speed.host}", []).append(str(speed))
    notes += [f"speed of {model}, not judged; {'; '.join(rungs)}" for model, rungs in by_model.items()]
    details = {"without_parity": unbound, "pace": [speed._asdict() for speed in speeds]}
    return {**details, "figures": [one.data for one in current_figures(results)]}, notes


def _speeds(results: CellResults) -> Iterator[Speed]:
    """Derived cells are left out, since their arguments change the speed."""
    streamed: dict[tuple[str, str, str | None], list[Observation]] = {}
    for record in results.records:
        cell, job = record.planned.cell, record.planned.job
        if job.is_streamed and cell.kind == "prompt" and cell.model and record.current:
            seen = record.current.value.observations.get(job.criteria.subject)
            if seen and seen.first_token_s is not None and not seen.fault:
                streamed.setdefault((cell.host, cell.model.file, cell.rung and cell.rung.id), []).append(seen)
    for place, runs in streamed.items():
        firsts, rates = [run.first_token_s for run in runs], [run.decode_rate for run in runs]
        yield Speed(*place, _median(firsts), _median(rates))


def _median(values: list[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return round(median(known), 4) if known else None
