"""Upstream's cells, put to our judge: its rows as observations, and our verdicts in its words.

Its early rules are our policy `any`. Its later ones are `families`, with every failure called RED.
"""

from collections.abc import Mapping, Sequence

from crux_contracts.judge.cell import judge_cell
from crux_contracts.judge.conduct import missing_turns, off_lane
from crux_contracts.judge.judgement import Judgement
from crux_contracts.model.adapters import APR_OVERRIDE
from crux_contracts.model.check import check_class
from crux_contracts.model.config import Comparator, Family
from crux_contracts.model.criteria import CheckCase, Criteria
from crux_contracts.model.observation import Device, Observation
from crux_contracts.model.oracle import Oracle
from crux_contracts.model.receipt import CellVerdict
from crux_contracts.model.request import Lane, Request

SUBJECT = "apr"
_DEVICE_UNASKED = (SUBJECT, "llama.cpp", "ollama")


def held_to_its_lane(
    engine: str, seen: Observation, lane: Lane, device: object, fell_back: bool = False
) -> Observation:
    """`device` is the name that the engine reported. Upstream demands one of its plugins alone."""
    if not isinstance(device, str) and not fell_back:
        return seen if engine in _DEVICE_UNASKED else faulted(seen, "it reported no device")
    ran: Lane = "gpu" if isinstance(device, str) and not device.lower().startswith("cpu") else "cpu"
    known = Device(lane=ran, known_by="report", fell_back=fell_back)
    return faulted(seen.model_copy(update={"device": known}), off_lane(known, lane))


def as_one_turn(seen: Observation, asked: Sequence[str]) -> Observation:
    """Upstream counts the replies only where they are reported, and judges the last alone."""
    why = missing_turns(seen.turns, len(asked)) if seen.turns is not None and asked else None
    return faulted(seen.model_copy(update={"turns": None}), why)


def faulted(seen: Observation, why: str | None) -> Observation:
    return seen.model_copy(update={"fault": why}) if why and not seen.fault else seen


def criteria_for(
    owes: str,
    engines: Sequence[str],
    later_rules: bool,
    oracle: Oracle | None = None,
    asked: Sequence[str] = (),
) -> Criteria:
    """`owes` is `answer`, or the name of a check."""
    families = {name: Comparator(pin="any").family_as(name) for name in engines if name != SUBJECT}
    policy = "families" if later_rules else "any"
    fields: dict[str, object] = {
        "comparators": families,
        "corroboration": policy,
        "oracle": oracle,
        "asked": list(asked),
    }
    if owes != "answer":
        request = Request.model_validate({"action": owes, "lane": "cpu"})
        fields |= {"check": CheckCase(name=owes, check=check_class(owes)(), request=request)}
    fields |= {"owes": "check" if "check" in fields else owes, "overrides": {SUBJECT: APR_OVERRIDE}}
    return Criteria.model_validate({"subject": SUBJECT, **fields})


def judge_as_upstream(
    criteria: Criteria, observations: Mapping[str, Observation], model_format: str | None = None
) -> Judgement:
    readers: dict[str, Family] = {"gguf": "ggml", "safetensors": "bf16"}
    judgement = judge_cell(criteria, observations, same_file=readers.get((model_format or "gguf").lower()))
    if criteria.corroboration == "families" and criteria.oracle and criteria.oracle.type == "contains":
        return judgement._replace(verdict="RED", reasons=("a substring is no oracle", *judgement.reasons))
    return judgement._replace(verdict=_in_its_words(criteria, judgement))


def _in_its_words(criteria: Criteria, judgement: Judgement) -> CellVerdict:
    comparators = judgement.comparators.values()
    if judgement.verdict == "GREEN":
        return "GREEN"
    if criteria.corroboration == "families" or any(standing.correct for standing in comparators):
        return "RED"
    return "ALL_WRONG" if any(standing.answered for standing in comparators) else "UNJUDGED"
