"""The echo model on real engines. docs/engine-faults.md describes each bug that is named here."""

import json
import os
import re
import subprocess

import pytest

from crux_contracts.echo.files import write_model
from crux_contracts.echo.model import echo_model
from crux_contracts.echo.vocabulary import END
from tests.support.cases import judged, judged_counterexamples, on_echo
from tests.support.echo import cases, llama_cpp, llama_cpp_templates, only, ours, unmet
from tests.support.engines import need_engine, real_model, real_thinker

pytestmark = pytest.mark.engines

UNENFORCED = (
    "minimum-of-a-number|multipleOf|uniqueItems|contains|patternProperties|propertyNames|m..Properties"
    "|dependent.*|not|if"
)
LLAMA_CPP_FAULTS = {
    r"parse/\w+/chat/exponent|grammar/json/chat/\w+/type-number-exponent": "forbids '5' inside a number",
    r"parse/\w+/\w+/named-against-another": "names one tool",
    r"parse/json/chat/one-call-against-two": "the reply has two calls",
    r"parse/\w+/messages/none-against-a-call": "is `none`",
    r"parse/json/responses/text-ends-like-a-tag": "loses its end",
    r"parse/\w+/responses/cut-\w+|max-tokens/json/responses/max_tokens": "not `length`",
    r"parse/xml/messages/cut-call": "look_uplook_up",
    r"parse/list/chat/text-quotes-a-call": "status 500",
    rf"grammar/json/chat/\w+/({UNENFORCED})": "is not enforced",
    r"grammar/json/messages/format/.*": "is ignored",
    r"generated/json/responses/\w+/schema-edc3691d": "against `exclusiveMaximum` of a number",
    r"stream/json/messages/framing-split-character": "`message_start`",
    r"stream/json/messages/framing-stop": "its `stop_reason` is `end_turn`",
    r"stream/json/responses/framing-text": "`sequence_number`",
    r"logprobs/json/responses/\w+": "refuses `top_logprobs`",
    r"images/json/\w+/refused": "got status 500",
    r"tokenizer/tokenizer-gpt-4o/chat/capitals": "the library as ' straße│Öl'",
}


@pytest.fixture
def check(cli):
    return lambda *arguments: cli("check", *arguments, "--format", "json")


def shows(result, faults):
    """The cases that do not fail with their words."""
    found = unmet(result)
    return [case for case, said in faults.items() if said not in found.get(case, "")]


def test_the_current_llama_cpp_fails_only_for_its_known_faults(cli):
    result = cli("check", llama_cpp(), "--format", "json")
    found = unmet(result)
    causes = {
        case: next((one for one in LLAMA_CPP_FAULTS if re.fullmatch(one, case)), None) for case in found
    }
    assert {
        case: found[case]
        for case, one in causes.items()
        if LLAMA_CPP_FAULTS.get(one, "\0") not in found[case]
    } == {}
    assert (set(causes.values()), len(cases(result)) > 500) == (set(LLAMA_CPP_FAULTS), True)


def test_each_case_that_passes_is_judged_alike_from_its_receipt_and_refuses_its_counterexamples():
    passed = [one for one in on_echo(llama_cpp(), "built-in/xml") if one.word == "GREEN"]
    stored = {one.cell: type(one.seen).model_validate_json(one.seen.model_dump_json()) for one in passed}
    assert [one.cell for one in passed if not judged(one, stored[one.cell]).correct] == []
    outcomes = {one.cell: judged_counterexamples(one) for one in passed}
    assert len(outcomes) > 250
    assert [
        cell
        for cell, its in outcomes.items()
        if not its or any(one.correct or not one.measured for one in its.values())
    ] == []


def test_it_finds_the_bugs_of_other_formats_in_the_current_llama_cpp(check):
    faults = {
        "parse/meta-llama-Llama-3.1-8B-Instruct/chat/text-with-braces": "status 500",
        "echo/meetkai-functionary-medium-v3.1/chat": "'Hello there.<|eot_id|>'",
        "parse/MiniMax-M2/chat/two-calls": "the server's grammar forbids",
        "parse/Apertus-8B-Instruct/chat/name-begins-the-next": "finding less tool calls",
        "parse/ByteDance-Seed-OSS/chat/integer-or-null": "status 400",
        "parse/tencent-Hy3/chat/string-or-null": "null becomes a string",
    }
    templates = llama_cpp_templates(*(case.split("/")[1] for case in faults))
    named = only(*(f"parse/chat/{case.split('/')[3]}" for case in faults if case.startswith("parse")))
    assert shows(check(llama_cpp(), "--api", "chat", *templates, *named), faults) == []


def test_templates_that_print_a_list_of_parts_or_tag_each_part_raise_no_false_alarm(check):
    templates = llama_cpp_templates("GigaChat3-10B-A1.8B", "thinkingmachines-Inkling")
    result = check(llama_cpp(), *templates, *only("render/*/parts", "render/*/text-and-two-calls"))
    assert (unmet(result), len(cases(result)) > 10) == ({}, True)


def test_it_finds_the_bugs_that_llama_cpp_has_since_mended(check):
    faults = {
        "parse/Qwen3-Coder/chat/outer-spaces": "the white space around a string changes",
        "parse/Qwen3-Coder/chat/text-ends-like-a-tag": "loses its end",
        "echo/NVIDIA-Nemotron-Nano-v2/chat": "<SPECIAL_12>",
    }
    asked = ["--api", "chat", *llama_cpp_templates("Qwen3-Coder", "NVIDIA-Nemotron-Nano-v2")]
    asked += only("parse/chat/outer-spaces", "parse/chat/text-ends-like-a-tag")
    assert shows(check(llama_cpp(pinned=True), *asked), faults) == []
    assert check(llama_cpp(), *asked, "--against", llama_cpp(pinned=True)).code == 0


@pytest.mark.parametrize(
    "after_the_error", ["", pytest.param("; after that, the server hangs", marks=pytest.mark.long)]
)
def test_it_finds_the_bugs_of_ollama_and_its_hang_costs_one_cell(check, after_the_error):
    """The hang is a race in ollama, which a busy machine can keep from happening."""
    need_engine("ollama")
    faults = {
        "parse/Qwen3-Coder/chat/big-integer": "9007199254740992",
        "parse/Qwen3-Coder/chat/text-ends-like-a-tag": "loses its end",
        "parse/Qwen3-Coder/chat/strings-like-values": "a string becomes null",
        "parse/google-gemma-4-31B-it/chat/odd-names": "the call is dropped",
    }
    named = only("parse/chat/required", "parse/chat/argument-quotes-a-call")
    named += only(*(f"parse/chat/{case.split('/')[3]}" for case in faults))
    templates = llama_cpp_templates("Qwen3-Coder", "google-gemma-4-31B-it")
    result = check(f"{os.environ['CRUX_OLLAMA_BIN']} serve", "--api", "chat", *templates, *named)
    assert shows(result, faults) == []
    quoting = cases(result)["parse/Qwen3-Coder/chat/argument-quotes-a-call"]
    assert (quoting["verdict"], quoting["why"].endswith(after_the_error)) == ("RED", True), quoting["why"]
    assert cases(result)["parse/Qwen3-Coder/chat/required"]["verdict"] == "GREEN"


def test_a_servers_own_defaults_do_not_load_the_die(check):
    command = f"{llama_cpp()} --repeat-penalty 1.1 --min-p 0.2 --top-k 2 --presence-penalty 1"
    assert unmet(check(command, "--api", "chat", "--template", "built-in/json", *only("sampling"))) == {}


def test_a_real_model_is_not_taken_for_a_broken_echo(cli):
    result = cli(
        "check",
        llama_cpp().replace("{model}", str(real_thinker())),
        "--api",
        "chat",
        "--template",
        "built-in/json",
    )
    assert (result.code, "does not seem to hold the echo model" in result.stderr) == (2, True)


def test_weights_add_the_checks_that_need_a_real_model_and_their_file_is_a_template_too(check):
    model = real_model()
    result = check(
        f"{llama_cpp()} --alias other",
        "--api",
        "chat",
        "--weights",
        model,
        "--template",
        model,
        *only("answer", "stop", "usage"),
    )
    assert result.code == 0
    assert {case.rpartition("/chat")[0] for case in cases(result)} == {
        *(f"{name}/{model.stem}" for name in ("echo", "stop", "usage")),
        *(f"{name}/{model.name}" for name in ("answer", "usage")),
    }


def test_transformers_loads_the_checkpoint_and_says_what_it_is_told(tmp_path):
    need_engine("hf")
    model, text = echo_model(ours("json")), "<tool_call>é🦊 x</tool_call>"
    write_model(model, tmp_path)
    script = model.script(text, "chunks").ljust(model.delay + 1 - model.count(model.tail(False)), END)
    program = (
        "import json, sys, transformers; generate = transformers.pipeline('text-generation', sys.argv[1]);"
        "print(json.dumps(generate([{'role': 'user', 'content': sys.argv[2]}], max_new_tokens=40)))"
    )
    printed = subprocess.check_output([os.environ["CRUX_HF_PYTHON"], "-c", program, tmp_path, script])
    assert json.loads(printed)[0]["generated_text"][-1]["content"] == text
