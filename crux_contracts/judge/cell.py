"""The one judge. It reads no file, runs nothing and trusts no stored verdict."""

from collections.abc import Mapping
from typing import assert_never

from crux_contracts.judge.answers import answer_standing
from crux_contracts.judge.commands import judge_command
from crux_contracts.judge.corroboration import corroborate
from crux_contracts.judge.judgement import Judgement, unmeasured
from crux_contracts.judge.sequences import judge_sequences
from crux_contracts.model.config import Family
from crux_contracts.model.criteria import Criteria
from crux_contracts.model.observation import Observation
from crux_contracts.parity.verdict import judge_figures


def judge_cell(
    criteria: Criteria, observations: Mapping[str, Observation], *, same_file: Family | None = "ggml"
) -> Judgement:
    """The verdict on one cell. Only the engines that `criteria` name are heard.

    `same_file` is the family of engines that can read the model file itself: `ggml` for a GGUF.
    """
    match criteria.owes:
        case "answer":
            return _judge_answer(criteria, observations, same_file)
        case "ids" | "rendered" | "greedy" as owes:
            return judge_sequences(owes, criteria, observations)
        case "parity" | "drift" as owes:
            return judge_figures(owes, criteria, observations)
        case (
            "exit"
            | "memory-refusal"
            | "gpu-refusal"
            | "output"
            | "parity-report"
            | "tool-call"
            | "own-replies"
        ) as owes:
            return judge_command(owes, criteria, observations.get(criteria.subject))
    assert_never(criteria.owes)


def _judge_answer(
    criteria: Criteria, observations: Mapping[str, Observation], same_file: Family | None
) -> Judgement:
    oracle = criteria.oracle
    if oracle is None:
        why = "the cell has no oracle"
        return Judgement("UNJUDGED", unmeasured(why), {}, (why,))
    subject = answer_standing(criteria, oracle, observations.get(criteria.subject))
    comparators = {
        name: answer_standing(criteria, oracle, observations.get(name)) for name in criteria.comparators
    }
    return corroborate(criteria, subject, comparators, same_file)
