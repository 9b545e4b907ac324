"""How one engine stands in a cell that owes an answer. The subject and the comparators are held alike."""

import re
from functools import lru_cache

from crux_contracts.entry_points import judged_by
from crux_contracts.judge.degenerate import degeneracy
from crux_contracts.judge.reply import is_own_end, quoted, without_echo, without_escapes, without_thinking
from crux_contracts.judge.run_errors import NOT_RUN, failed_run, missing_turns, unverified_device
from crux_contracts.model.criteria import Criteria
from crux_contracts.model.observation import Observation
from crux_contracts.model.oracle import Oracle
from crux_contracts.outcome import Outcome, no_answer, unmeasured, wrong

CUT_OFF = "cut-off"
DEGENERATE = "degenerate"
_BROKEN = "\N{REPLACEMENT CHARACTER}"
_DANGLING = re.compile(r"\w(,| (and|but|or|the|an?|of|to|is|are|was|not|because|with))\s*\Z")
_EMPTY_BLOCK_TOKENS = 4
_TOKENS_PER_ODD_SPLIT = 50
_UNCLOSED = no_answer("its think block never closed", CUT_OFF)


def final_text(observation: Observation) -> str | None:
    text = observation.text
    return observation.turns[-1] if text is None and observation.turns else text


def may_be_cut_off(observation: Observation, budget: int) -> bool:
    """Whether nothing shows that it ended by itself. A token spells at least one byte."""
    if observation.finish:
        return False
    return len(f"{observation.reasoning or ''}{final_text(observation) or ''}".encode()) >= budget


def ends_in_mid_sentence(observation: Observation) -> bool:
    """A program may have a limit of its own, which nobody has told us."""
    return not observation.finish and _DANGLING.search(final_text(observation) or "") is not None


@lru_cache(maxsize=1 << 14)
def spoken(text: str) -> tuple[str | None, bool, str | None]:
    """A reply as said (None if its thinking never ends), whether it thought, and what makes it degenerate."""
    said, thought = without_thinking(without_escapes(text))
    return said, thought, None if said is None else degeneracy(said)


def answer_outcome(criteria: Criteria, oracle: Oracle, observation: Observation | None) -> Outcome:
    if observation is None:
        return NOT_RUN
    lane, owed, turns = criteria.lane, criteria.min_prompt_tokens, observation.turns
    if failure := failed_run(observation, lane):
        return failure
    if owed is not None and (read := observation.prompt_tokens) is not None and read < owed:
        return no_answer(f"it read {read} prompt tokens of at least {owed}")
    if why := missing_turns(turns, criteria.turns):
        return no_answer(why)
    if turns and (failure := _broken_conversation(turns, observation.text)):
        return failure
    outcome = judged_by(oracle.type, _last_reply, criteria, oracle, observation)
    if outcome.correct:
        for text in (observation.text, *(turns or ())):
            if text and _BROKEN in text and _is_broken(text, criteria, observation):
                return no_answer(f"the reply holds broken UTF-8: {quoted(text)}")
    if not outcome.answered:
        return outcome
    doubt = unverified_device(observation.device, lane)
    if doubt is None and owed is not None and observation.prompt_tokens is None:
        doubt = unmeasured(f"it gave no count to show that it read {owed} prompt tokens")
    if doubt is None:
        return outcome
    # A wrong reply stays measured, so that a retry cannot make it go away.
    return doubt if outcome.correct else no_answer(f"{outcome.why}; {doubt.why}")


def _is_broken(text: str, criteria: Criteria, observation: Observation) -> bool:
    """A limit that the prompt asks for may fall inside a character."""
    whole = text.removesuffix(_BROKEN) if observation.finish == "length" else text
    return _BROKEN in whole and not any(_BROKEN in turn for turn in criteria.asked)


def _broken_conversation(turns: list[str], text: str | None) -> Outcome | None:
    """Only the last reply has to be right, but every one has to be a reply."""
    *earlier, last = turns
    for number, turn in enumerate(earlier, 1):
        if flaw := spoken(turn)[2]:
            return no_answer(f"degenerate reply to turn {number}: {flaw}", DEGENERATE)
    if (
        text is not None
        and text != last
        and (spoken(text)[0] or "").strip() != (spoken(last)[0] or "").strip()
    ):
        return no_answer("its `text` is not the last of its `turns`")
    return None


def reply_outcome(oracle: Oracle, observation: Observation, asked: list[str]) -> Outcome:
    """For a reply that stands alone, such as one to a row of a dataset."""
    return _last_reply(Criteria(owes="answer", subject="", asked=asked), oracle, observation)


def _last_reply(criteria: Criteria, oracle: Oracle, observation: Observation) -> Outcome:
    text = final_text(observation)
    if text is None:
        return no_answer("no reply")
    said, thought, flaw = spoken(text)
    if said is None or (flaw == "empty" and observation.reasoning):
        return _UNCLOSED
    if flaw and (rest := oracle.beside_answer(said)) is not None and (flaw := degeneracy(rest)):
        return no_answer(f"degenerate: {flaw}", DEGENERATE)
    if owed := criteria.finish:
        if (said_finish := observation.finish_reason or observation.finish) != owed:
            return wrong(f"its finish reason is `{said_finish}`, and not `{owed}`")
    elif observation.finish == "length":
        word = observation.finish_reason
        is_odd = word and word != "length" and not is_own_end(word)
        return no_answer(
            f"cut off, with the finish reason `{word}`" if is_odd else "cut off at its token budget", CUT_OFF
        )
    is_silent = criteria.thinking and not (thought or observation.reasoning)
    if is_silent and (outcome := _no_hidden_thinking(observation)):
        return outcome
    if not (oracle.keeps_echo or (said := without_echo(said, criteria.asked)).strip("> \n")):
        return no_answer("degenerate: only an echo of the prompt", DEGENERATE)
    return oracle.judge(said, observation)


def _no_hidden_thinking(observation: Observation) -> Outcome | None:
    """Set unless more was generated than the reply can account for."""
    generated, shown = observation.completion_tokens, observation.shown_tokens
    if shown is None:
        return no_answer("thinking was on, and it closed no think block")
    # An end token, trimmed space and a word split in an unusual way all add a few without any thinking.
    if generated is None or generated - shown < _EMPTY_BLOCK_TOKENS + shown // _TOKENS_PER_ODD_SPLIT:
        return no_answer(f"thinking was on, and it generated {generated} tokens for a reply of {shown}")
    return None
