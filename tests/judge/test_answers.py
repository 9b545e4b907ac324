import pytest

from crux_contracts.judge.cell import judge_cell
from crux_contracts.model.observation import Device
from crux_contracts.oracles.answer import Answer
from crux_contracts.oracles.contains import Contains
from crux_contracts.oracles.structure import Structure
from tests.support.judging import ADD, CPU, GPU, judged, owing, program, seen

LOOP = "Paris is the name of the name of the name of the name of"
SUM = "```python\ndef add(a, b):\n    return a + b\n```"


@pytest.mark.parametrize(
    ("replies", "under_any", "under_families", "under_oracle"),
    [
        (("Paris", "Paris", "Paris", "Paris"), "GREEN", "GREEN", "GREEN"),
        (("Paris", "Paris", None, "Paris"), "GREEN", "GREEN", "GREEN"),
        (("Paris",), "UNJUDGED", "UNJUDGED", "GREEN"),
        (("Paris", "Paris", "Paris"), "GREEN", "UNJUDGED", "GREEN"),
        (("Paris", None, None, "Paris"), "GREEN", "UNJUDGED", "GREEN"),
        (("Paris", "Paris", "Rome", "Paris"), "GREEN", "RED", "GREEN"),
        (("Paris", "Paris", LOOP, "Paris"), "GREEN", "RED", "GREEN"),
        (("Paris", "Paris", "Paris", "Rome"), "GREEN", "RED", "GREEN"),
        (("Paris", LOOP), "UNJUDGED", "RED", "GREEN"),
        (("Rome", "Rome", "Rome", "Paris"), "RED", "RED", "RED"),
        (("Rome", "Rome", "Rome", "Rome"), "ALL_WRONG", "ALL_WRONG", "RED"),
        (("Rome",), "UNJUDGED", "UNJUDGED", "RED"),
        ((LOOP, LOOP, LOOP), "RED", "RED", "RED"),
        ((None, "Paris", "Paris", "Paris"), "UNJUDGED", "UNJUDGED", "UNJUDGED"),
        ((), "UNJUDGED", "UNJUDGED", "UNJUDGED"),
    ],
)
def test_corroboration_is_a_policy(replies, under_any, under_families, under_oracle):
    judgements = [judged(*replies, corroboration=policy) for policy in ("any", "families", "oracle")]
    assert [judgement.verdict for judgement in judgements] == [under_any, under_families, under_oracle]
    assert all(bool(judgement.reasons) == (judgement.verdict != "GREEN") for judgement in judgements)


def test_an_engine_that_the_criteria_do_not_name_is_not_heard():
    assert judged("Paris", "Paris", comparators={"hf": "bf16"}).verdict == "UNJUDGED"


@pytest.mark.parametrize(
    ("same_file", "verdict"), [("ggml", "UNJUDGED"), ("bf16", "GREEN"), (None, "UNJUDGED")]
)
def test_the_family_that_reads_the_file_must_answer(same_file, verdict):
    observations = {"apr": seen("Paris"), "hf": seen("Paris")}
    assert judge_cell(owing(corroboration="families"), observations, same_file=same_file).verdict == verdict


@pytest.mark.parametrize(
    ("observation", "measured", "why"),
    [
        (seen("Paris", refused="not installed"), False, "refused: not installed"),
        (seen("Paris", exceeded="time"), False, "out of time"),
        (seen("Paris", status=None), False, "no exit status"),
        (seen("Paris", exceeded="output"), True, "output limit"),
        (seen("Paris", status=14, stderr="loading\nno device\n"), True, "exit status 14: 'no device'"),
        (seen("Paris", status=-11), True, "signal 11"),
        (seen("Paris", fault="stream_truncated"), True, "stream_truncated"),
        (seen(None), True, "no reply"),
        (seen(""), True, "empty"),
        (seen("\x1b[0m"), True, "empty"),
        (seen("Paris is", finish="length"), True, "cut off"),
        (seen("<think>Paris, I think"), True, "never closed"),
        (seen("<think>a</think>Paris<THINK>"), True, "never closed"),
        (seen("", reasoning="Paris, I think"), True, "never closed"),
        (seen("Paris", device=GPU), True, "ran on the gpu where the cpu is required (known by log"),
        (seen("Paris", turns=["Hello", "Paris"]), True, "2 replies to 1 turns"),
    ],
)
def test_what_is_no_answer_is_none_from_any_engine(observation, measured, why):
    as_subject, as_comparator = judged(observation, "Paris"), judged("Paris", observation)
    assert as_subject.verdict == ("RED" if measured else "UNJUDGED")
    assert as_comparator.verdict == "UNJUDGED"
    assert as_subject.subject == as_comparator.comparators["llama.cpp"]
    assert as_subject.subject[:3] == (measured, False, False)
    assert why in as_subject.reasons[0]


def test_a_budget_too_small_for_every_engine_is_not_blamed_on_the_subject():
    cut = seen("Paris is", finish="length")
    assert judged(cut, cut).verdict == "ALL_WRONG"


@pytest.mark.parametrize(
    ("device", "verdict", "why"),
    [
        (GPU, "GREEN", None),
        (CPU, "RED", "ran on the cpu where the gpu is required (known by report)"),
        (Device(lane="gpu", known_by="report", fell_back=True), "RED", "fell back"),
        (Device(lane="gpu", known_by="hidden"), "UNJUDGED", "unverified"),
        (None, "UNJUDGED", "unverified"),
    ],
)
def test_the_gpu_lane_needs_evidence_from_every_engine(device, verdict, why):
    judgement = judged(seen("Paris", device=device), seen("Paris", device=GPU), lane="gpu")
    assert judgement.verdict == verdict
    assert why is None or why in judgement.reasons[0]
    witnessed = judged(seen("Paris", device=GPU), seen("Paris", device=device), lane="gpu")
    assert (witnessed.verdict == "GREEN") == (verdict == "GREEN")


def test_a_wrong_reply_on_an_unverified_device_cannot_be_retried_away():
    assert judged("Rome", seen("Paris", device=GPU), lane="gpu").subject.measured


@pytest.mark.parametrize(
    ("read", "verdict"), [(8000, "GREEN"), (2050, "RED"), (0, "RED"), (None, "UNJUDGED")]
)
def test_the_whole_prompt_must_have_been_read(read, verdict):
    judgement = judged(seen("Paris", prompt_tokens=read), min_prompt_tokens=8000, corroboration="oracle")
    assert judgement.verdict == verdict
    assert verdict != "RED" or f"{read} prompt tokens of at least 8000" in judgement.reasons[0]


@pytest.mark.parametrize(
    ("observation", "verdict"),
    [
        (seen("Paris", turns=["Rome", "Paris"]), "GREEN"),
        (seen(None, turns=["Rome", "Paris"]), "GREEN"),
        (seen("Rome", turns=["Paris", "Rome"]), "RED"),
        (seen("Paris", turns=["Paris", "Rome"]), "RED"),
        (seen("Paris", turns=["!!!!!!!!", "Paris"]), "RED"),
        (seen("Paris", turns=["Paris"]), "RED"),
        (seen("Paris"), "RED"),
    ],
)
def test_a_conversation_is_judged_on_its_last_reply(observation, verdict):
    assert judged(observation, turns=2, corroboration="oracle").verdict == verdict


@pytest.mark.parametrize(
    ("observation", "verdict"),
    [
        (seen("<think>Rome?</think>Paris"), "GREEN"),
        (seen("Rome?</think>Paris"), "GREEN"),
        (seen("Paris", reasoning="Rome?"), "GREEN"),
        (seen("<Think>Paris?</THINK>Rome"), "RED"),
        (seen("Paris?</think>Rome"), "RED"),
        (seen("Paris, maybe; let me see"), "RED"),
    ],
)
def test_thinking_must_close_and_is_not_the_answer(observation, verdict):
    assert judged(observation, thinking=True, corroboration="oracle").verdict == verdict


def test_escapes_are_removed_before_matching():
    assert judged("|\b-\bPa\x1b[?25l\x1b[?25hris", corroboration="oracle").verdict == "GREEN"
    four = Contains(type="contains", any=["4"])
    assert judged("\x1b[4mfive", oracle=four, corroboration="oracle").verdict == "RED"


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        ("> I live in Paris. Where do I live?", "RED"),
        ("> I live in Paris. Where do I live?\nIn Rome.", "RED"),
        ("> I live in Paris. Where do I live?\nIn Paris.", "GREEN"),
    ],
)
def test_an_echo_of_the_prompt_is_not_the_answer(reply, verdict):
    assert judged(reply, "Paris", asked=["I live in Paris. Where do I live?"]).verdict == verdict


@pytest.mark.parametrize(
    ("oracle", "reply", "verdict"),
    [
        (Contains(type="contains", any=["1000000000"]), "1000000000", "GREEN"),
        (Contains(type="contains", any=["!"]), "!!!!", "RED"),
        (Structure(type="structure", lines=["yes"] * 12), "<answer>" + "yes\n" * 12 + "</answer>", "GREEN"),
        (Answer(type="answer", expect="4"), "<answer>4</answer>" + "!" * 40, "RED"),
        (Answer(type="answer", expect="0", normalize="int"), "<answer>0</answer>", "GREEN"),
    ],
)
def test_the_expected_answer_is_never_degenerate(oracle, reply, verdict):
    assert judged(reply, oracle=oracle, corroboration="oracle").verdict == verdict


def test_two_correct_programs_that_differ_both_pass():
    other = program("```python\ndef add(x, y):\n    return sum((x, y))\n```")
    assert judged(program(SUM), other, other, other, oracle=ADD, corroboration="families").verdict == "GREEN"


@pytest.mark.parametrize(
    ("observation", "verdict", "why"),
    [
        (program(SUM, "tests_failed"), "RED", "tests_failed"),
        (program(SUM, "tests_timeout"), "RED", "tests_timeout"),
        (seen("return a + b"), "RED", "no_code_block"),
        (program(SUM, "sandbox_unavailable"), "UNJUDGED", "sandbox_unavailable"),
        (seen(SUM), "UNJUDGED", "not tested"),
        (seen(SUM.replace("+", "-"), tests=program(SUM).tests), "UNJUDGED", "other code"),
    ],
)
def test_a_program_is_right_only_by_its_own_test_run(observation, verdict, why):
    judgement = judged(observation, program(SUM), oracle=ADD)
    assert judgement.verdict == verdict
    assert why in judgement.reasons[0]


def test_a_test_run_does_not_outlive_its_tests():
    harder = ADD.model_copy(update={"tests": "assert add(0, 0) == 0"})
    assert judged(program(SUM), oracle=harder, corroboration="oracle").verdict == "UNJUDGED"


def test_a_cell_without_an_oracle_is_not_judged():
    assert judged("Paris", "Paris", oracle=None).verdict == "UNJUDGED"
