import pytest

from crux_contracts.judge.code_blocks import last_code_block
from crux_contracts.model.observation import Observation
from crux_contracts.oracles.answer import Answer
from crux_contracts.oracles.contains import Contains
from crux_contracts.oracles.structure import Structure


def tagged(expect, normalize="casefold_strip"):
    return Answer(type="answer", expect=expect, normalize=normalize)


def contains(*any_of):
    return Contains(type="contains", any=list(any_of))


PRIMES = Structure(type="structure", lines=["2", "3", "5"])


@pytest.mark.parametrize(
    ("oracle", "reply", "failure"),
    [
        (contains("Hi", "Paris"), "It is Paris.", None),
        (contains("Paris"), "paris", "mismatch"),
        (contains("4"), "2+2=4.", None),
        (contains("4"), "It is 4.0, not 14", None),
        (contains("4"), "14, 42, 4.5 or 0.4", "mismatch"),
        (contains("0"), "0", None),
        (tagged("New York"), "<ANSWER> new\n york. </Answer>", None),
        (tagged("Tokyo"), "<answer>Tokyo</answer> or <answer>Kyoto</answer>", "mismatch"),
        (tagged("Tokyo"), "inside <answer> tags: <answer>Tokyo</answer>", None),
        (tagged("Tokyo"), "Tokyo", "no_answer_tag"),
        (tagged("Tokyo"), "<answer>Tokyo", "no_answer_tag"),
        (tagged("Tokyo", "exact"), "<answer>tokyo</answer>", "mismatch"),
        (tagged("1200", "int"), "<answer> +1,200. </answer>", None),
        (tagged("0", "int"), "<answer>-0</answer>", None),
        (tagged("0", "int"), "<answer></answer>", "answer_not_int"),
        (tagged("4", "int"), "<answer>-4</answer>", "mismatch"),
        (tagged("4", "int"), "<answer>4.5</answer>", "answer_not_int"),
        (tagged("four", "int"), "<answer>four</answer>", "answer_not_int"),
        (tagged("4", "int"), f"<answer>{'9' * 5000}</answer>", "mismatch"),
        (PRIMES, "<answer>\n 2\n\n3\n5 \n</answer>", None),
        (PRIMES, "<answer>2\n5\n3</answer>", "mismatch"),
        (PRIMES, "<answer>2\n3\n5\n7</answer>", "mismatch"),
    ],
)
def test_oracles(oracle, reply, failure):
    why = oracle.judge(reply, Observation()).why
    assert (why and why.partition(":")[0]) == failure


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        ("```python\na = 1\n```\ntext\n```\nb = 2\n```", "b = 2\n"),
        ("1. Here:\n   ```py\n   if a:\n       b\n   ```", "if a:\n    b\n"),
        ("````\ntext = '''\n```\n'''\n````", "text = '''\n```\n'''\n"),
        ("```python\na = 1```", "a = 1\n"),
        ("Here it is: ```python\na = 1\n```", "a = 1\n"),
        ("```python\na = 1\n", None),
        ("use ```a = 1``` there", None),
    ],
)
def test_the_last_closed_block_is_the_program(reply, code):
    assert last_code_block(reply) == code
