"""`check --variant` on a test double of a server, and the project that it saves."""

import json
import shlex
import sys
from pathlib import Path

import pytest

from crux_contracts import api
from crux_contracts.errors import CannotJudge

DOUBLE = shlex.join([sys.executable, "-S", str(Path(__file__).parents[1] / "support/variant_double.py")])
DOUBLE += " {port}"


def checked(*variants, command=DOUBLE, only="variants", **options):
    report = api.check(command, variants=variants, only=only, apis="chat", **options)
    return report, {one.name.removeprefix("variants/chat/"): one for one in report.cases}


def alone(flags, **more):
    return {"flags": flags, "excludes": ["*"], **more}


def test_each_way_in_which_flags_change_a_result_is_red():
    faults = {
        "--shift 0.5": "has probability 0.55 and had 0.90",
        "--no-top": "token 1 has the logprob -0.1 and no `top_logprobs`",
        "--mute": "logprobs for 0 tokens, and had them for 16",
        "--short": "6 of 6 replies differ",
        "--crash": "exit status 3",
        "--unknown": "the server does not start: exit status 1: 'error: invalid argument'",
    }
    loose = alone("--shift 0.6", tolerance=0.5, basis="measured")
    report, cases = checked(*map(alone, faults), alone("--fine"), loose)
    red = {one.why.split("'")[1]: one.why for one in cases.values() if one.verdict == "RED"}
    assert red.keys() == faults.keys()
    assert [flags for flags, why in faults.items() if why not in red[flags]] == []
    assert {name for name, one in cases.items() if one.verdict == "GREEN"} == {
        f"{name}/numbers" for name in ("plain", "fine", "shift-0.6")
    } | {"no-such-flag"}
    assert report.verdict == "fail"


def test_other_tokens_are_no_tie_on_a_server_that_lists_no_alternatives():
    _, cases = checked("--a --b", command=f"{DOUBLE} --no-top")
    assert [cases[f"{name}/numbers"].verdict for name in ("plain", "a-b")] == ["GREEN", "RED"]


def test_a_pair_is_found_among_more_flags_and_named():
    report, cases = checked("--a", "--c", "--d", "--b")
    red = [name for name, one in cases.items() if one.verdict == "RED"]
    assert red == ["a+c+d+b/numbers"] or all({"a", "b"} < set(one.split("/")[0].split("+")) for one in red)
    assert red
    assert (
        "the smallest set of flags that was seen to fail is `--a --b`, in variants/chat/numbers"
        in report.notes
    )


def test_flags_that_exclude_each_other_fail_until_that_is_declared():
    report, _ = checked("--left", "--right")
    assert report.verdict == "fail"
    assert any("give left the key `excludes: [right]`" in note for note in report.notes)
    assert checked("{flags: --left, excludes: [right]}", "--right")[0].verdict == "pass"


def test_a_case_that_fails_without_the_flags_is_reported_once_and_excuses_no_crash():
    only = "max-tokens/chat/whole"
    _, cases = checked(alone("--fine"), alone("--crash"), command=f"{DOUBLE} --overrun", only=only)
    assert {name: one.verdict for name, one in cases.items()} == {
        only: "RED",
        "no-such-flag": "GREEN",
        "fine/max-tokens/whole": "GREEN",
        "crash/max-tokens/whole": "RED",
    }


def test_a_failure_without_the_flags_excuses_no_other_failure():
    _, cases = checked(alone("--fine"), alone("--blank"), command=f"{DOUBLE} --status 500")
    verdicts = [cases[f"{name}/numbers"].verdict for name in ("plain", "fine", "blank")]
    assert verdicts == ["RED", "GREEN", "RED"]


def test_a_variant_is_no_pass_if_the_failure_without_it_is_reported_nowhere():
    only = ["max-tokens/chat/whole", "variants/chat/fine/*"]
    variant = alone("--fine", cases=["max-tokens/chat/*"])
    _, cases = checked(variant, command=f"{DOUBLE} --overrun", only=only)
    others = {one.verdict for name, one in cases.items() if not name.endswith("/whole")}
    assert (cases["fine/max-tokens/whole"].verdict, "INCONCLUSIVE" in others) == ("GREEN", True)


def test_a_variant_is_no_pass_if_neither_run_proved_anything():
    _, cases = checked("--fine", only="state/chat/same-end")
    assert cases["fine/state/same-end"].verdict == "INCONCLUSIVE"


def test_a_server_that_drops_the_flags_is_no_pass_until_that_is_known(tmp_path):
    command, file = f"{DOUBLE} --deaf", tmp_path / "known.yaml"
    report, cases = checked("--crash", command=command)
    assert (report.verdict != "pass", cases["no-such-flag"].verdict) == (True, "INCONCLUSIVE")
    assert checked("--crash", command=command, write_known=file)[0].verdict == "pass"


def test_a_known_failure_covers_its_variant_and_no_other(tmp_path):
    file = tmp_path / "known.yaml"
    assert checked("--no-top", write_known=file)[0].verdict == "pass"
    report, cases = checked(alone("--no-top"), alone("--mute"), known=file)
    assert (report.verdict, [name for name, one in cases.items() if one.blocks]) == ("fail", ["mute/numbers"])


def test_the_baseline_need_not_know_the_flags():
    assert checked("--left", against=f"{DOUBLE} --right")[0].verdict == "pass"


def test_the_gate_judges_a_saved_variant_again_from_both_runs(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("adapter.bin").touch()
    loose = alone("--shift 0.6", tolerance=0.5, basis="measured")
    report, _ = checked("--reads ./adapter.bin", loose, save="gate")
    assert (report.verdict, cli("-C", "gate", "gate").code) == ("pass", 0)
    assert cli("-C", "gate", "selftest").code == 0
    contract = Path("gate/contracts/release-readiness.yaml")
    assert '- "--reads ../adapter.bin"' in contract.read_text()

    [file] = Path("gate").glob("evidence/receipts/*/*.jsonl")
    stored = file.read_text()
    receipts = list(map(json.loads, stored.splitlines()))
    for receipt in receipts:
        receipt["observations"].pop("without the variant", None)
    file.write_text("".join(f"{json.dumps(one)}\n" for one in receipts))
    assert cli("-C", "gate", "gate").code == 1

    file.write_text(stored)
    contract.write_text(contract.read_text().replace("tolerance: 0.5", "tolerance: 0.01"))
    assert cli("-C", "gate", "gate").code == 1


@pytest.mark.parametrize(
    ("variant", "said"),
    [
        ("", "it is empty"),
        ("flash-attn on", "starts with a flag"),
        ("--name 'open", "no closing quotation"),
        ("--host 0.0.0.0", "where the server listens"),
        ("--api-key sk-12345678abcdefgh", "a secret belongs in the server's command"),
        ("-md {darft}", "{darft} stands for nothing"),
        ("{flags: --a, tolerance: 0.1}", "needs a `basis`"),
        ("{flags: --a, tolerence: 0.1}", "`tolerence`"),
        ("{flags: --a", "is not YAML"),
        ("--plain", "another `name`"),
        ("{flags: --a, excludes: [b]}", "there is no variant `b`"),
        ("{flags: --a, cases: [stpo/*]}", "names no case"),
        ("-md {draft}", "needs the model's file"),
    ],
)
def test_a_mistake_is_named(variant, said):
    with pytest.raises(CannotJudge) as raised:
        checked(variant)
    assert said in raised.value.message
    assert "12345678" not in raised.value.message


@pytest.mark.parametrize(
    ("target", "said"),
    [
        ("http://127.0.0.1:1", "already running"),
        ("sh -c 'server --port {port}'", "would drop them"),
        ("ollama serve", "gives its server no flags"),
    ],
)
def test_a_server_that_the_flags_would_not_reach_is_refused_before_it_is_asked(target, said):
    with pytest.raises(CannotJudge, match=said):
        checked("--a", command=target)
