import json

import pytest

from tests.support.needs import need
from tests.support.parity import put

EARLY = "evidence/crux/0.69.0/lambda-cpu.json"
LATER = "evidence/release/0.70.1/crux-smoke-cc4463f/lambda-gpu.json"
PRODUCER = "evidence/crux/0.69.1/producer-3962/lambda-gpu-qwen2.5-1.5b-q4km"
SYNTHETIC = "evidence/crux/judge-golden/inputs/syn"
SUM = "```python\ndef add(a, b):\n    return a + b\n```"


@pytest.fixture
def aprender(samples):
    return samples / "aprender"


@pytest.fixture
def judge(cli):
    return lambda *arguments: cli("judge", *arguments, "--format", "json")


@pytest.fixture
def edited(aprender, tmp_path):
    """A copy of a receipt, with values set by their paths."""

    def write(name, changes):
        receipt = json.loads((aprender / name).read_text())
        for path, value in changes.items():
            *parents, key = (int(step) if step.isdigit() else step for step in path.split("/"))
            holder = receipt
            for step in parents:
                holder = holder[step]
            holder[key] = value
        return put(tmp_path / "receipt.json", receipt)

    return write


def verdicts(result):
    return [cell["verdict"] for cell in result.json["cells"]]


def outcomes(result):
    return list(result.json["engines"].values())


def warnings(result):
    return {one["rule"] for one in result.json["findings"] if one["severity"] == "warning"}


def test_aprenders_receipts_are_green_by_their_answers(judge, aprender):
    early, later = judge(aprender / EARLY), judge(aprender / LATER)
    assert (early.code, verdicts(early), early.json["findings"]) == (0, ["GREEN"] * 3, [])
    assert (later.code, verdicts(later), warnings(later)) == (0, ["GREEN"], {"crux-receipt-partial"})


def test_the_real_manifest_row_by_row(judge, aprender):
    result = judge(aprender / PRODUCER / "manifest.jsonl")
    *others, code = outcomes(result)
    need("sandbox" not in str(code), "sandbox", "there is no sandbox here")
    assert (result.code, verdicts(result)) == (1, ["UNJUDGED", "RED", "RED", "RED", "RED"])
    whys = [cell["apr"]["why"].partition(":")[0] for cell in others]
    assert whys == ["refused", "no_answer_tag", "http_503", "no_answer_tag"]
    assert [name for name, outcome in code.items() if outcome["correct"]] == ["apr", "llama.cpp", "ollama"]
    assert "no engine of the bf16 family" in result.errors[-1]["message"]


def test_aprenders_golden_branches(judge, aprender):
    folder = aprender / SYNTHETIC
    result = judge(folder / "branches.manifest.jsonl", "--prompts", folder / "prompts-branches.json")
    assert (result.code, result.rules) == (1, {"crux-cell-red"})
    assert verdicts(result) == ["RED", "RED", "GREEN", "RED", "RED", "GREEN"]
    assert [one["correct"] for one in outcomes(result)[0].values()] == [False, True, True, True]
    assert outcomes(result)[1]["apr"]["correct"]
    assert "index 2" in result.errors[2]["message"]


def test_the_references_rightly_answered_their_certification(judge, aprender):
    manifest = aprender / "evidence/crux/0.69.1/prompt-certification/manifest-lambda.jsonl"
    first, second = outcomes(judge(manifest, "--prompts", aprender / PRODUCER / "prompts.json"))
    assert first["hf"]["correct"] and second["vllm"]["correct"]
    assert judge(manifest).code == 2


def test_greedy_rows_are_reported_and_pass_nothing(cli, aprender):
    result = cli("judge", aprender / "evidence/crux/0.69.1/f9-greedy-apr-70d20d44c/greedy-manifest.jsonl")
    assert result.code == 2
    assert "the same 9 tokens" in result.stdout


@pytest.mark.parametrize(
    ("name", "changes", "verdict"),
    [
        (EARLY, {"cells/0/engines/apr/answer": "5"}, "RED"),
        (EARLY, {"cells/0/engines/apr/answer": "4!!!!!!!!!!!!!!!"}, "RED"),
        (EARLY, {"cells/0/engines/apr/rc": 14}, "RED"),
        (EARLY, {"cells/0/engines/apr/backend/ran": "gpu"}, "RED"),
        (EARLY, {"cells/0/engines/llama.cpp/answer": ""}, "UNJUDGED"),
        (EARLY, {"cells/0/expect_any": ["5"]}, "ALL_WRONG"),
        (EARLY, {"cells/0/verdict": "RED"}, "GREEN"),
        (LATER, {"cells/0/engines/apr/backend/fell_back": True}, "RED"),
        (LATER, {"cells/0/engines/vllm/answer": "<answer>5</answer>"}, "RED"),
        (LATER, {"cells/0/engines/llama.cpp/version": None}, "RED"),
        (LATER, {"cells/0/engines/hf/reported": {}, "cells/0/engines/vllm/reported/device": "cpu"}, "RED"),
        (LATER, {"cells/0/oracle": None, "cells/0/expect_any": ["4"]}, "RED"),
        (LATER, {"summary/verdict": "RED"}, "GREEN"),
    ],
)
def test_a_stored_verdict_must_follow_from_the_answers(cli, judge, edited, name, changes, verdict):
    file = edited(name, changes)
    result = judge(file)
    assert (result.code, verdicts(result)[0]) == (1, verdict)
    assert result.rules - {"crux-cell-red"} == {"crux-verdict-unsupported"}
    assert cli("validate", file, "--format", "json").rules == {"crux-verdict-unsupported"}


def test_an_honest_red_is_valid_and_refused(cli, judge, edited):
    file = edited(
        EARLY, {"cells/2/engines/apr/answer": "Rome", "cells/2/verdict": "RED", "summary/verdict": "RED"}
    )
    assert judge(file).rules == {"crux-cell-red"}
    assert cli("validate", file).code == 0


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        (EARLY, {"summary/controls": []}),
        (EARLY, {"cells": []}),
        (EARLY, {"cells/0/expect_any": ["5"], "cells/0/verdict": "ALL_WRONG"}),
        (EARLY, {"cells/1/expect_any": None}),
        (EARLY, {"summary/verdict": "DECLINE"}),
        (LATER, {"summary/negative_controls/run/planted": "<answer>04</answer>"}),
        (LATER, {"summary/certified": "the prompts changed"}),
    ],
)
def test_a_run_that_proves_nothing_is_declined(judge, edited, name, changes):
    assert judge(edited(name, changes)).code == 2


def test_what_aprender_lets_pass_is_a_warning(judge, edited):
    all_wrong = judge(edited(EARLY, {"cells/2/expect_any": ["Rome"], "cells/2/verdict": "ALL_WRONG"}))
    assert (all_wrong.code, warnings(all_wrong)) == (0, {"crux-cell-all-wrong"})
    unverified = judge(edited(LATER, {"cells/0/engines/apr/backend": None, "summary/cells": 1}))
    assert (unverified.code, warnings(unverified)) == (0, {"crux-device-unverified"})


def test_a_cell_belongs_once_to_its_own_host(judge, edited):
    assert judge(edited(EARLY, {"cells/2/key/host": "gx10"})).rules == {"crux-cell-foreign"}
    assert judge(edited(EARLY, {"cells/2/key/prompt_id": "golden-greeting"})).rules == {"crux-row-repeated"}


def test_judge_runs_programs_and_without_a_sandbox_gives_no_verdict(judge, edited, monkeypatch, tmp_path):
    changes = {f"cells/0/engines/{name}/answer": SUM for name in ("apr", "llama.cpp", "hf", "vllm")}
    changes["cells/0/oracle"] = {"type": "code_tests", "entry": "add", "tests": "assert add(7, 1) == 6"}
    file = edited(LATER, changes)
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(tmp_path))
        assert (judge(file).code, verdicts(judge(file))) == (2, ["UNJUDGED"])
    result = judge(file)
    need(result.code != 2, "sandbox", "there is no sandbox here")
    assert "crux-verdict-unsupported" in result.rules


@pytest.fixture
def manifest(judge, tmp_path):
    """Judges rows given as (engine, output, further fields)."""

    def run(*rows, **shared):
        oracle = {"type": "answer", "expect": 0, "normalize": "int"}
        prompt = {
            "id": "p",
            "messages": [{"role": "user", "content": "1-1?"}],
            "oracle": oracle,
            "control": True,
        }
        put(tmp_path / "prompts.json", {"prompts": [prompt]})
        base = {
            "kind": "gen",
            "model_sha256": "a" * 64,
            "host": "h",
            "prompt_id": "p",
            "backend": "cpu",
            "rc": 0,
        }
        base |= {"verb": "serve run", "thinking": "off", **shared}
        lines = [{"kind": "serve_routes"}]
        for index, (engine, output, fields) in enumerate(rows):
            lines.append(
                base | {"engine": engine, "stdout": put(tmp_path / f"{index}.out", output).name, **fields}
            )
        return judge(put(tmp_path / "manifest.jsonl", "".join(json.dumps(line) + "\n" for line in lines)))

    return run


ZERO = {"text": "<answer>0</answer>", "reported": {"device": "cpu"}}


def on(route):
    return {"mode": "nonstream", "route": f"POST {route}"}


@pytest.mark.parametrize(
    ("route", "expected"), [("/api/chat", ["GREEN"]), ("/generate", ["RED", "RED"]), ("/new", ["RED"] * 3)]
)
def test_a_comparator_lends_its_row_on_an_equivalent_route(manifest, route, expected):
    result = manifest(
        ("apr", ZERO, on(route)), ("llama.cpp", ZERO, on("/v1/chat/completions")), ("hf", ZERO, {})
    )
    assert (verdicts(result), result.code) == (expected, 0 if expected == ["GREEN"] else 1)


def test_a_retry_cannot_replace_a_row(manifest):
    rows = [(engine, ZERO, {}) for engine in ("apr", "llama.cpp", "hf")]
    assert manifest(*rows, rows[0]).rules == {"crux-row-repeated"}


def test_a_lost_output_is_not_an_empty_one(manifest):
    result = manifest(
        ("apr", ZERO, {}), ("llama.cpp", ZERO, {}), ("hf", ZERO, {}), ("vllm", "", {"stdout": "gone"})
    )
    assert (result.code, verdicts(result), warnings(result)) == (2, ["UNJUDGED"], {"crux-cell-undecidable"})


@pytest.mark.parametrize(
    ("ending", "correct"), [(r"<think>\n", False), (r"assistant\n", True), (None, False)]
)
def test_a_template_that_opens_the_think_block(manifest, tmp_path, ending, correct):
    put(tmp_path / "err", f'[DEBUG] formatted_prompt="1-1? {ending}"\n' if ending else "")
    result = manifest(("apr", ZERO, {"stderr": "err"}), verb="run", thinking="on")
    assert outcomes(result)[0]["apr"]["correct"] == correct


@pytest.mark.parametrize("content", ["", "[]", "{}", "7", '{"schema": "crux-inference-receipt/v2"}', "{"])
def test_a_malformed_file_is_refused(judge, tmp_path, content):
    assert judge(put(tmp_path / "file.json", content)).code == 1
