"""`check` and `models echo` with the echo model, on a test double of an engine."""

import shlex
import sys
from pathlib import Path

import pytest

from tests.support import echo_double
from tests.support.echo import DOUBLE, cases, only, ours, unmet
from tests.support.servers import serving

JSON = ("--template", "built-in/json")
FAULTS = {
    "call-index-zero": ("parse/chat/two-calls", "calls are lost or merged"),
    "numbers-as-floats": ("parse/chat/big-integer", "'9007199254740993' comes back as '9007199254740992.0'"),
    "last-part-only": (
        "render/chat/user-parts",
        "a part of a message does not reach the model: 'Alfa asks.'",
    ),
    "arguments-quoted": (
        "render/chat/call-and-result",
        "an earlier call's argument reaches the model changed",
    ),
    "system-as-user": ("render/chat/system", "reaches the model in the role `user`"),
    "tool-as-user": ("render/chat/reasoning", "a tool's result reaches the model in the role `user`"),
    "call-renamed": ("render/chat/text-and-two-calls", "an earlier call's name does not reach the model"),
    "required-dropped": ("render/chat/tools", "without a keyword: 'required'"),
    "temperature-capped": ("sampling/chat/temperature-2", "`temperature` is ignored"),
}
OWN_CASES = """\
schema: crux-echo-cases/v1
replies:
  - {name: mine, says: {calls: [{name: f, arguments: {id: 12345678901234567}}]}}
  - name: raw
    says: '<tool_call>{"name": "f", "arguments": {}}</tool_call>'
    expects: {calls: [{name: f}]}
  - {name: long, says: {content: LONG}, bytewise: false}
  - {name: any-case, says: {content: x}, templates: "JS*"}
prompts:
  - {name: mine, sends: {messages: [{role: user, content: My own words.}]}}
""".replace("LONG", "é" * 200)


@pytest.fixture
def check(cli):
    return lambda *arguments, target=DOUBLE: cli(
        "check", target, "--api", "chat", *arguments, "--format", "json"
    )


def test_a_healthy_server_passes_with_no_model_and_no_options(cli):
    result = cli("check", DOUBLE, *JSON, *only(*(case for case, _ in FAULTS.values())), "--format", "json")
    assert (result.code, unmet(result), len(cases(result))) == (0, {}, len(FAULTS) + 1)
    assert (result.json["apis"], result.json["templates"]) == (["chat"], ["json"])


@pytest.mark.parametrize(("chosen", "threads"), [({}, "1 1"), ({"LLAMA_ARG_THREADS": "3"}, "3 1")])
def test_each_start_of_the_server_gets_one_thread_unless_the_user_chose(
    check, monkeypatch, tmp_path, chosen, threads
):
    for name in ("LLAMA_ARG_THREADS", "OMP_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)
    for name, value in chosen.items():
        monkeypatch.setenv(name, value)
    (script := tmp_path / "start.sh").write_text(
        f'echo $LLAMA_ARG_THREADS $OMP_NUM_THREADS >> {tmp_path}/seen\nexec "$@"\n'
    )
    assert check(*JSON, *only("echo"), target=f"sh {script} {DOUBLE}").code == 0
    assert set((tmp_path / "seen").read_text().splitlines()) == {threads}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_bug_is_red_and_its_command_repeats_it(check, cli, monkeypatch, fault):
    monkeypatch.setenv("ECHO_FAULT", fault)
    case, said = FAULTS[fault]
    result = check(*JSON, *only(case))
    [red] = [one for one in cases(result).values() if one["failed"]]
    assert (result.code, said in red["why"]) == (1, True), red["why"]
    again = cli(*shlex.split(red["command"])[1:], "--format", "json")
    assert unmet(again).keys() == unmet(result).keys()


@pytest.mark.parametrize(
    ("grammar", "fault", "said"),
    [
        ("end", "", None),
        ("words", "", None),
        ("end", "stream-renames-a-call", "a call's name changes"),
        ("words", "stream-renames-a-call", "a call's name changes"),
        ("end", "bytes-lose-a-call", "the call is dropped"),
    ],
)
def test_a_grammar_excuses_only_the_failures_that_it_causes(check, monkeypatch, grammar, fault, said):
    monkeypatch.setenv("ECHO_GRAMMAR", grammar)
    monkeypatch.setenv("ECHO_FAULT", fault)
    result = check(*JSON, *only("parse/chat/name-begins-the-next"))
    assert (result.code, len(cases(result))) == (1 if said else 0, 2), unmet(result)
    assert all(said in why for why in unmet(result).values()), unmet(result)


def test_roles_are_told_apart_where_each_opens_with_one_long_tag(cli, check, monkeypatch, tmp_path):
    (template := tmp_path / "long.jinja").write_text(
        "{% for m in messages %}{{ m.role }}<|end_of_the_role|>{{ m.content }}<|im_end|>{% endfor %}"
        "{% if add_generation_prompt %}assistant<|end_of_the_role|>{% endif %}"
    )
    asked = ("--template", template, *only("render/chat/parts", "render/chat/system"))
    healthy = check(*asked)
    assert (len(cases(healthy)), unmet(healthy)) == (3, {})
    monkeypatch.setenv("ECHO_FAULT", "system-as-user")
    text = cli("check", DOUBLE, *asked).stdout
    assert "reaches the model in the role `user`: 'Bravo rules.' (chat/parts" in text
    assert 'text "[aliases]",' in text and "the prompt is 'user<|end_of_the_role|>Bravo rules." in text


def test_a_garbled_character_is_named_and_hides_no_other_fault(check, monkeypatch):
    monkeypatch.setenv("ECHO_FAULT", "accents-and-call-renamed")
    found = unmet(check(*JSON, *only("render/chat/tools", "render/chat/text-and-two-calls")))
    alone, both = (found[f"render/json/chat/{one}"] for one in ("tools", "text-and-two-calls"))
    assert "not ASCII reach the model changed: 'Of Québec.' as 'Of Quñbec.'" in alone
    assert "does not reach" not in alone
    assert "not ASCII" in both and "an earlier call's name does not reach the model" in both


def test_a_grammar_that_forbids_spaces_is_judged_on_json_without_them(check, monkeypatch):
    """The double enforces nothing else, so the valid value passes and the invalid one must be seen."""
    monkeypatch.setenv("ECHO_FAULT", "compact")
    result = check(*JSON, *only("grammar/chat/format/type-number-exponent", "grammar/chat/format/minimum"))
    [(name, why)] = unmet(result).items()
    assert (len(cases(result)), name) == (3, "grammar/json/chat/format/minimum")
    assert "'14' gets through" in why


def test_a_server_on_which_the_echo_does_not_work_has_that_one_finding(check, monkeypatch):
    monkeypatch.setenv("ECHO_FAULT", "rope")
    result = check(*JSON, *only("parse", "render", "grammar", "sampling", "stop", "images"))
    assert (result.code, list(cases(result)), len(result.errors)) == (1, ["echo/json/chat"], 1)
    assert "the model attends to the wrong position" in result.errors[0]["message"]


def test_a_template_on_which_nothing_can_be_dictated_does_not_pass(check, monkeypatch):
    monkeypatch.setenv("ECHO_FAULT", "prompt-ends-otherwise")
    result = check(*JSON, *only("parse", "render"))
    [(name, case)] = cases(result).items()
    assert (result.code, name, case["verdict"]) == (2, "echo/json/chat", "INCONCLUSIVE")
    assert "other cases were not sent" in case["why"]


def test_a_crash_costs_one_cell(check, monkeypatch):
    monkeypatch.setenv("ECHO_FAULT", "dies-of-two-calls")
    result = check(*JSON, *only("parse/chat/two-calls", "parse/chat/numbers", "render/chat/user"))
    assert (list(unmet(result)), len(cases(result))) == (["parse/json/chat/two-calls"], 4)


def test_a_known_crash_does_not_hide_the_wrong_reply_before_it(check, monkeypatch, tmp_path):
    monkeypatch.setenv("ECHO_FAULT", "floats-then-dies-of-logprobs")
    (known := tmp_path / "known.yaml").write_text(
        "schema: crux-known-failures/v1\nknown_failures: [{shows: killed by signal 6, cells: parse/*}]"
    )
    options = (*JSON, *only("parse/chat/big-integer"))
    result = check(*options, "--known", known)
    assert (result.code, "; before that, " in unmet(result)["parse/json/chat/big-integer"]) == (1, True)
    assert check(*options, "--write-known", known).code == 0


@pytest.fixture
def two_templates(tmp_path):
    for name in ("one", "two"):
        (tmp_path / f"{name}.jinja").write_text(ours("json").source.replace("these", name))
    (tmp_path / "speech.jinja").write_text("{{ voice.name }}")
    return tmp_path


def test_one_bug_is_one_entry_with_its_templates_and_its_smallest_case(cli, monkeypatch, two_templates):
    monkeypatch.setenv("ECHO_FAULT", "call-index-zero")
    asked = ("check", DOUBLE, "--template", two_templates, *only("parse/chat/*-calls"))
    text = cli(*asked).stdout
    [line] = [one for one in text.splitlines() if one.startswith("RED")]
    assert line.endswith("(all 4 cases)") and text.count("repeat:") == 1
    assert f"--template {two_templates}/one.jinja --api chat --only parse/chat/two-calls" in text
    assert "passed over: the template speech does not render" in text
    page = cli(*asked, "--format", "html").stdout
    assert page.count('title="parse/chat/two-calls: RED"') == page.count('title="echo/chat: GREEN"') == 2
    assert "4 findings in 1 group" in page and "parse: calls are lost or merged: the model called " in page


def test_a_parser_that_is_refused_for_one_template_is_red(check, monkeypatch, two_templates):
    monkeypatch.setenv("ECHO_FAULT", "refuses-tools")
    both, alone = (
        check("--template", one, *only("parse/chat/call"))
        for one in (two_templates, two_templates / "two.jinja")
    )
    assert [cases(one)["parse/two/chat/call"]["verdict"] for one in (both, alone)] == ["RED", "REFUSED"]


def test_an_error_is_no_proof_that_a_choice_of_tool_holds(check, monkeypatch):
    monkeypatch.setenv("ECHO_FAULT", "fails-on-a-choice")
    found = unmet(check(*JSON, *only("parse/chat/named-against-*", "parse/chat/required-against-*")))
    assert ["status 500" in why for why in found.values()] == [True, True]


def test_a_template_that_could_not_be_tested_is_no_pass(check, two_templates):
    result = check("--template", two_templates, *only("echo"))
    assert (result.code, unmet(result)) == (2, {})


def test_an_own_case_that_runs_nowhere_is_an_error(cli, tmp_path):
    (file := tmp_path / "mine.yaml").write_text(OWN_CASES.replace("JS*", "qwen*"))
    result = cli("check", DOUBLE, *JSON, "--cases", file, *only("parse/chat/text"))
    assert (result.code, "the case `any-case` of `parse` runs on none" in result.stderr) == (2, True)


def test_own_cases_run_beside_ours(check, tmp_path, monkeypatch):
    (file := tmp_path / "mine.yaml").write_text(OWN_CASES)
    monkeypatch.setenv("ECHO_FAULT", "numbers-as-floats")
    result = check(
        *JSON,
        "--cases",
        file,
        *only("parse/chat/mine", "parse/chat/raw", "parse/chat/lon[g]", "render/chat/mine"),
    )
    assert (list(unmet(result)), len(cases(result))) == (["parse/json/chat/mine"], 5)


@pytest.mark.parametrize(
    ("case", "said"),
    [
        ("replies: [{name: a, say: x}]", "line 2"),
        ("replies: [{name: a, says: raw text}]", "needs `expects`"),
        ("replies: [{name: call, says: {content: x}}]", "there is already a case `call`"),
        ("replies: [{name: a, says: {content: x}, sends: {stream: true}}]", "cannot set `stream`"),
        ("replies: [{name: a, says: {content: x}, apis: [chats]}]", "chats"),
        ("prompts: [{name: a, sends: {messages: []}}]", "needs `messages`"),
        ("prompts: [{name: a, sends: {messages: [{role: user, content: 42}]}}]", "must be text in quotes"),
        ("prompts: [{name: a, sends: {messages: [{role: user, content: Hi}]}}]", "4 characters or more"),
        ("schemas: [{name: a, schema: {type: integer}, valid: [x]}]", '"x" is not valid'),
        ("schemas: [{name: a, schema: {type: 7}, valid: [1]}]", "cannot be used"),
        ("replies: []", "it has no `replies`"),
    ],
)
def test_a_mistake_in_a_case_is_named_before_any_server_starts(cli, tmp_path, case, said):
    (file := tmp_path / "mine.yaml").write_text(f"schema: crux-echo-cases/v1\n{case}\n")
    result = cli("check", "no-such-program {model} {port}", "--cases", file)
    assert (result.code, said in result.stderr) == (2, True), result.stderr


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ((DOUBLE, "--only", "answer"), "`answer` needs a real model"),
        ((DOUBLE, "--only", "parse/chat/no-such-case"), "--only parse/chat/no-such-case names no case"),
        ((DOUBLE, "--only", "parse/chat/call", "--save", "unused"), "--save keeps whole checks"),
        (("false {model} {port}",), "the server cannot be used"),
        ((DOUBLE, "--weights", "absent.gguf"), "--weights absent.gguf is no model"),
        ((DOUBLE, "--against", "other --port {port}"), "only one of the two commands has {model}"),
        (("server --port {port}", "--weights", "."), "--weights needs a command with {model}"),
        (("server --port {port}", "--template", "built-in"), "this server has one model"),
        (("ollama serve", "--template", "built-in/list"), "no renderer of it for list"),
    ],
)
def test_options_that_cannot_work_say_why(cli, arguments, said):
    result = cli("check", *arguments, "--api", "chat")
    assert (result.code, said in result.stderr) == (2, True), result.stderr


def test_a_server_that_the_user_started_is_recognised(cli, check, two_templates, tmp_path, monkeypatch):
    template = two_templates / "one.jinja"
    [written] = cli("models", "echo", tmp_path / "out", "--template", template, "--format", "json").json[
        "models"
    ]
    assert "RENDERER qwen3-vl-thinking" in Path(written["checkpoint"], "Modelfile").read_text()
    with serving([sys.executable, echo_double.__file__, written["gguf"], "{port}"]) as url:
        known = check(*only("parse/chat/call"), target=url)
        monkeypatch.setenv("CRUX_CACHE", str(tmp_path / "another-machine"))
        unknown = cli("check", url)
        named = check("--template", template, *only("parse/chat/call"), target=url)
    assert [(one.code, list(cases(one))) for one in (known, named)] == 2 * [
        (0, ["echo/one/chat", "parse/one/chat/call"])
    ]
    assert (unknown.code, "Name its template with --template" in unknown.stderr) == (2, True)
