import json

import pytest

from crux_contracts.judge.degenerate import degeneracy

TABLE = "| name | a | b | c | d | e | f |\n|" + "-" * 200 + "|\n" + "| none | 0 | 0 | 0 | 0 | 0 | 0 |\n" * 9


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("", "empty"),
        (" \n\t", "empty"),
        ("!!!!", "one character"),
        ("6666666666666666", "one character"),
        ("................", "one character"),
        ("-" * 40, "one character"),
        ("4 " + "! " * 30, "one character"),
        ("Paris" + "!" * 64, "one character"),
        ("The capital of France is Paris" + "!" * 31, "a loop"),
        ("The capital of France is " + "!" * 31 + " Paris.", "a loop"),
        ("Here is the name of the name of the name of the name of", "a loop"),
        ("It is Paris. " * 3, "a loop"),
        ("Paris Paris Paris Paris", "a loop"),
        ("Well. " + "The capital of France is Paris, which lies on the Seine.\n" * 3 + "Done.", "a loop"),
        ("<answer>4</answer>" * 8, "a loop"),
        ("Paris " + "<|im_end|>" * 12, "a loop"),
        ("Paris, " + "1, 2, " * 20, "a loop"),
        ("巴黎是法国的首都。" * 6, "a loop"),
        ("```python\n" + "x = 1\n" * 40, "a loop"),
        ("```python\n" + "x = 1\n" * 400 + "```", "a loop"),
    ],
)
def test_degenerate_output_is_named(text, kind):
    assert (degeneracy(text) or "").startswith(kind)


@pytest.mark.parametrize(
    "text",
    [
        "0",
        "1000000",
        "111",
        "It is very, very, very good.",
        TABLE,
        TABLE + "That is all.",
        "Title\n" + "=" * 60 + "\nParis.\n" + "-" * 60,
        "```python\n" + "print('hello')\n" * 8 + "```",
        "```\n" + "next line\n" * 8 + "```",
        "total += step\n" * 6,
        "row = [0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]",
        "a" + " " * 500 + "b",
        "\n".join(f"{number}. The item is ready." for number in range(30)),
    ],
)
def test_tables_rules_and_programs_may_repeat_themselves(text):
    assert degeneracy(text) is None


@pytest.mark.parametrize("lead", range(9))
def test_a_loop_is_found_wherever_it_starts(lead):
    assert degeneracy("0123456789"[:lead] + " and so it was " * 3 + "(the end)")


def test_no_real_reply_of_a_healthy_model_is_degenerate(samples):
    setups = json.loads((samples / "engines/control-replies.json").read_text())
    replies = [answer["reply"] for setup in setups.values() for answer in setup.values()]
    assert len(replies) >= 100
    assert [reply for reply in replies if degeneracy(reply)] == []
