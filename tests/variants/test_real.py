"""Variants on llama.cpp, which loads the wide echo model, its draft and the LoRA."""

import shlex

import pytest

from tests.support.echo import cases, llama_cpp, only, unmet

pytestmark = pytest.mark.engines
DRAFT = "-md {draft} --spec-type draft-simple"


@pytest.fixture
def check(cli):
    words = ("check", llama_cpp(), "--template", "built-in/json", "--api", "chat", "--format", "json")
    return lambda *more: cli(*words, *more)


def variants(*entries):
    return [word for one in entries for word in ("--variant", one)]


def test_a_draft_is_sometimes_wrong_and_nothing_changes_with_it_or_a_lora_at_scale_zero(check):
    both = f"{{flags: '{DRAFT} --lora-scaled {{lora}}:0', name: both}}"
    result = check(*variants(both), *only("variants/chat/both/repeats", "variants/chat/both/numbers"))
    assert (result.code, unmet(result)) == (0, {})
    accepted, _, drafted, *_ = cases(result)["variants/json/chat/both/repeats"]["notes"][0].split()
    assert 0.3 < int(accepted) / int(drafted) < 0.9


def test_a_weak_lora_shows_only_on_the_random_model_and_the_report_can_repeat_it(check, cli):
    result = check(
        *variants("--lora-scaled {lora}:0.01"), *only("variants/chat/l*/echo", "variants/chat/l*/numbers")
    )
    [(name, why)] = unmet(result).items()
    assert (name.split("/")[1], "has the logprob" in why) == ("random-json", True)
    assert cli(*shlex.split(cases(result)[name]["command"])[1:]).code == 1


def test_flags_that_exclude_each_other_are_named_with_the_servers_reason(check):
    result = check(*variants("-fa off", "-ctv q8_0"), *only("variants/chat/*+*/echo"))
    [why] = unmet(result).values()
    assert "does not start" in why and "flash_attn" in why
