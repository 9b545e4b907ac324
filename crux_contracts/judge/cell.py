"""The one judge. It reads no file, runs nothing and trusts no stored verdict."""

from collections.abc import Mapping
from typing import assert_never

from crux_contracts.judge.answers import answer_outcome, ends_in_mid_sentence, final_text, may_be_cut_off
from crux_contracts.judge.checks import judge_check
from crux_contracts.judge.commands import judge_command
from crux_contracts.judge.corroboration import corroborate
from crux_contracts.judge.judgement import Judgement
from crux_contracts.judge.run_errors import announces, unconfirmed_gpu
from crux_contracts.judge.variants import judge_variant
from crux_contracts.model.config import Family
from crux_contracts.model.criteria import Criteria
from crux_contracts.model.observation import Device, Observation
from crux_contracts.outcome import unmeasured
from crux_contracts.parity.verdict import judge_figures

_TAKEN_ON_TRUST = Device(lane="gpu", known_by="report")


def judge_cell(
    criteria: Criteria, observations: Mapping[str, Observation], *, same_file: Family | None = "ggml"
) -> Judgement:
    """The verdict on one cell. Only the engines that `criteria` name count.

    `same_file` is the family of engines that can read the model file itself: `ggml` for a GGUF.
    """
    for name, override in criteria.overrides.items():
        if name in observations and announces(override, observations[name].stdout, observations[name].stderr):
            observations = {**observations, name: observations[name].but(refused=override.why)}
    if criteria.lane == "gpu" and "gpu-use" in criteria.unproven:
        observations = {
            name: one.but(device=one.device or _TAKEN_ON_TRUST) for name, one in observations.items()
        }
    judgement = _judge(criteria, observations, same_file)
    if judgement.verdict != "GREEN" or (criteria.owes != "answer" and criteria.lane != "gpu"):
        return judgement
    seen = observations[criteria.subject]
    if doubt := _doubt(criteria, seen):
        reasons = (f"{criteria.subject}: {doubt}",)
        return Judgement(
            "UNJUDGED", unmeasured(doubt), judgement.comparators, reasons, before=judgement.before
        )
    return judgement


def _doubt(criteria: Criteria, seen: Observation) -> str | None:
    """What keeps a right result from passing, unless the contract says that it cannot be proved."""
    is_on_gpu = criteria.lane == "gpu" and "gpu-use" not in criteria.unproven
    if is_on_gpu and (device := seen.device) and (why := unconfirmed_gpu(device)):
        return f"{why} (`unproven: gpu-use` in the contract is for a host that cannot show it)"
    if seen.finish or "finish" in criteria.unproven:
        return None
    if criteria.budget and may_be_cut_off(seen, criteria.budget):
        return f"the reply may have been cut off: nothing says that it ended within {criteria.budget} tokens"
    if criteria.owes == "answer" and ends_in_mid_sentence(seen):
        return "the reply may have been cut off: it ends in mid-sentence, and nothing says why"
    return None


def _judge(
    criteria: Criteria, observations: Mapping[str, Observation], same_file: Family | None
) -> Judgement:
    match criteria.owes:
        case "answer":
            return _judge_answer(criteria, observations, same_file)
        case "check":
            assert criteria.check is not None
            if criteria.variant:
                return judge_variant(criteria.variant, criteria.check, criteria, observations)
            return judge_check(criteria.check, criteria, observations)
        case "parity" | "drift" as owes:
            return judge_figures(owes, criteria, observations)
        case "exit" | "memory-refusal" | "http-refusal" | "output" as owes:
            return judge_command(owes, criteria, observations.get(criteria.subject))
    assert_never(criteria.owes)


def _judge_answer(
    criteria: Criteria, observations: Mapping[str, Observation], same_file: Family | None
) -> Judgement:
    oracle = criteria.oracle
    if oracle is None:
        why = "the cell has no oracle"
        return Judgement("UNJUDGED", unmeasured(why), {}, (why,))
    subject = answer_outcome(criteria, oracle, seen := observations.get(criteria.subject))
    comparators = {
        name: answer_outcome(criteria, oracle, observations.get(name)) for name in criteria.comparators
    }
    text = None if seen is None else final_text(seen)
    reply = None if text is None else hash(text.strip())
    return corroborate(criteria, subject, comparators, same_file, reply)
