"""The one judge. It reads no file, runs nothing and trusts no stored verdict."""

from collections.abc import Mapping

from crux_contracts.judge.answers import answer_standing
from crux_contracts.judge.commands import judge_command
from crux_contracts.judge.corroboration import corroborate
from crux_contracts.judge.figures import judge_figures
from crux_contracts.judge.judgement import Judgement, unmeasured
from crux_contracts.judge.sequences import judge_sequences
from crux_contracts.model.config import Family
from crux_contracts.model.criteria import Criteria
from crux_contracts.model.observation import Observation


def judge_cell(
    criteria: Criteria, observations: Mapping[str, Observation], *, same_file: Family | None = "ggml"
) -> Judgement:
    """The verdict on one cell. Only the engines that `criteria` name are heard.

    `same_file` is the family of engines that can read the model file itself: `ggml` for a GGUF.
    """
    if criteria.owes in ("ids", "rendered", "greedy"):
        return judge_sequences(criteria, observations)
    if criteria.owes in ("parity", "drift"):
        return judge_figures(criteria, observations)
    if criteria.owes != "answer":
        return judge_command(criteria, observations.get(criteria.subject))
    oracle = criteria.oracle
    if oracle is None:
        why = "the cell has no oracle"
        return Judgement("UNJUDGED", unmeasured(why), {}, (why,))
    subject = answer_standing(criteria, oracle, observations.get(criteria.subject))
    comparators = {
        name: answer_standing(criteria, oracle, observations.get(name)) for name in criteria.comparators
    }
    return corroborate(criteria, subject, comparators, same_file)
