"""Checks and prompts' own parameters in a project. Its subject is a test double of a server or a program."""

import pytest
from ruamel.yaml import YAML

from crux_contracts.setup.check_choice import server_checks
from tests.support.cases import cells, gated
from tests.support.engine_doubles import completion, delta, events, program_double, server_double
from tests.support.manual import BLOCK, REPOSITORY
from tests.support.measuring import prompt, tiny_gguf
from tests.support.replay import CHAT, MODEL
from tests.support.replay_faults import refusing, too_terse_to_stop

ON_A_COMMAND_LINE = ["stop", "max-tokens", "seed", "system-prompt", "repeat", "unicode"]
PROGRAM_DOUBLE = """
if "--version" in sys.argv:
    sys.exit(print("ours 1.0.0"))
asked, words = sys.argv[2], sys.argv[3:]
flags = {flag: value for flag, value in zip(words[::2], words[1::2]) if flag != BROKEN}
text = asked.partition("exactly: ")[2] or asked.partition("Repeat: ")[2] or flags.get("--system")
text = text or " ".join(f"word{number}" for number in range(40))
if flags.get("--temp") != "0":
    text = f"{flags.get('--seed', os.urandom(8).hex())} {text}" if "exactly" not in asked else text
if BROKEN == "utf-8":
    text = text.encode().decode("latin-1")
text = " ".join(text.split()[: int(flags.get("-n", 99))])
sys.stdout.buffer.write(text.partition(flags.get("--stop", "\\0"))[0].encode())
"""


def documented(word):
    """The YAML example in docs/contracts.md that holds the word."""
    blocks = BLOCK.findall((REPOSITORY / "docs/contracts.md").read_text())
    [text] = [text for language, text in blocks if language == "yaml" and word in text]
    return YAML(typ="safe", pure=True).load(text)


@pytest.mark.parametrize(
    ("fault", "rule", "said"),
    [
        (refusing("stop"), "cell-failed", "refuses `stop`"),
        (too_terse_to_stop, "cell-unmeasured", "cannot tell"),
        (refusing("stop", 401), "cell-unmeasured", "status 401"),
        (refusing("stop", 500), "cell-failed", "status 500"),
    ],
)
def test_a_check_that_is_not_green_does_not_pass(served, server, fault, rule, said):
    served.profile["checks"], server.fault = ["usage", "stop"], fault
    result = gated(served)
    assert {(one["rule"], one["cell"].partition("/chat")[0]) for one in result.errors} == {
        (rule, "stop/lab/a.gguf")
    }
    assert (result.code, said in result.errors[0]["message"]) == (1, True)


def test_a_refused_check_passes_once_the_server_takes_the_parameter(served, server):
    served.profile["checks"], server.fault = ["seed"], refusing("seed")
    assert gated(served).code == 1
    server.fault = lambda _: None
    assert gated(served).code == 0


def test_the_gate_needs_no_server_and_selftest_finds_each_check_able_to_fail(served, server):
    served.profile["checks"] = ["usage", "stop"]
    gated(served)
    server.received.clear()
    selftest = served.run("selftest")
    assert (served.run("gate").code, selftest.code, server.received) == (0, 0, [])
    noticed = {one["kind"]: one["noticed_by"] for one in selftest.json["damages"]}
    assert noticed["stop-string-kept"] == noticed["total-wrong"] == ["cell-failed"]


def test_explain_shows_what_was_sent_and_received(served, server, cli):
    served.profile["checks"], server.fault = ["seed"], refusing("seed", 500)
    gated(served)
    shown = " ".join(cli("-C", served.root, "explain", "seed/lab/a.gguf").stdout.split())
    for part in ("A seed repeats a sampled reply", f"POST {CHAT}", '"seed": 7', 'status 500, {"error"'):
        assert part in shown


@pytest.fixture
def with_program(served):
    """Makes the subject a program that does what its flags say, except for the one that is `broken`."""

    def build(checks, broken=None):
        program = program_double(served.root / "program-double", f"BROKEN = {broken!r}{PROGRAM_DOUBLE}")
        subject = served.config["subject"]
        del subject["url"]
        subject |= {"adapter": "command", "command": [f"./{program.name}"], **documented("flags:")["subject"]}
        served.profile["checks"] = checks
        return served

    return build


def test_six_checks_run_on_a_command_line(with_program):
    result = gated(served := with_program(ON_A_COMMAND_LINE))
    found = {(cell.partition("/run")[0], word) for cell, word in cells(served).items()}
    assert found == {(f"{name}/lab/a.gguf", "GREEN") for name in ON_A_COMMAND_LINE}, result.errors
    assert result.code == 0


@pytest.mark.parametrize(
    ("name", "broken", "said"),
    [
        ("stop", "--stop", "holds the stop string"),
        ("max-tokens", "-n", "the limit is 7 tokens"),
        ("seed", "--seed", "the seed 13 gave"),
        ("system-prompt", "--system", "does not reach the model"),
        ("repeat", "--temp", "gave another reply"),
        ("unicode", "utf-8", "asked to copy"),
    ],
)
def test_each_catches_a_program_that_ignores_its_flag(with_program, name, broken, said):
    error, *_ = gated(with_program([name], broken)).errors
    assert (error["rule"], said in error["message"]) == ("cell-failed", True), error["message"]


def test_explain_shows_the_command_line_that_failed(with_program, cli):
    served = with_program(["max-tokens"], "-n")
    gated(served)
    shown = " ".join(cli("-C", served.root, "explain", "max-tokens/lab/a.gguf/run").stdout.split())
    assert ("-n 7" in shown, 'text "word0 word1' in shown) == (True, True)


@pytest.mark.parametrize("name", ["stop", "usage"])
def test_a_check_that_the_declared_flags_cannot_run_is_an_error(with_program, name):
    served = with_program(["unicode", name])
    del served.config["subject"]["flags"]["stop"]
    [error] = gated(served).errors
    assert (error["rule"], error["message"].startswith(f"`{name}` has no server")) == ("selector-empty", True)


def chat_double(body, ignored=None, n_status=400, finish="length", text="The largest planet is Jupiter."):
    """It honours `max_tokens` and refuses `n: 0`, unless a test says otherwise."""
    body = {name: value for name, value in body.items() if name != ignored}
    if body.get("n") == 0:
        return n_status, {"error": {"message": "n must be at least 1"}}
    if "France" in str(body["messages"]):
        text, finish = "Paris.", "stop"
    elif body.get("max_tokens") == 3:
        text = "The largest planet"
    else:
        finish = "stop"
    if body.get("stream"):
        return 200, [events(delta(text), delta(finish=finish), "[DONE]")]
    return 200, completion(text, finish)


@pytest.fixture
def prompted(served):
    """The subject is `chat_double`, and the prompts are a control and those of the manual."""
    served.profile["verbs"] = ["serve"]
    served.prompts = [served.prompts[1] | {"verbs": ["serve"]}, *documented("refused: true")]
    with server_double(
        {"/v1/models": (200, {"data": [{"id": "a.gguf"}]}), CHAT: chat_double}
    ) as served.server:
        served.config["subject"]["url"] = served.server.url
        yield served


def failing_prompts(result):
    return {(one["rule"], one["cell"].split("/")[4]) for one in result.errors}


def test_the_manuals_prompts_pass_and_each_sends_only_its_own_parameters(prompted):
    result = gated(prompted)
    assert (result.code, list(cells(prompted).values())) == (0, ["GREEN"] * 6), result.errors
    bodies = [body for path, body, _ in prompted.server.received if path == CHAT]
    own = {(body["max_tokens"] == 3, body.get("n")) for body in bodies}
    assert own == {(False, None), (True, None), (False, 0)}


@pytest.mark.parametrize(
    ("fault", "failing"),
    [
        ({"finish": "stop"}, ("cell-failed", "stops-early")),
        ({"ignored": "max_tokens"}, ("cell-failed", "stops-early")),
        ({"ignored": "n"}, ("cell-failed", "no-choices")),
        ({"n_status": 500}, ("cell-failed", "no-choices")),
        ({"n_status": 401}, ("cell-unmeasured", "no-choices")),
        ({"n_status": 429}, ("cell-unmeasured", "no-choices")),
    ],
)
def test_another_finish_reason_or_no_refusal_does_not_pass(prompted, fault, failing):
    prompted.server.routes[CHAT] = lambda body: chat_double(body, **fault)
    result = gated(prompted)
    assert (result.code, failing_prompts(result)) == (1, {failing})


@pytest.mark.parametrize(
    ("finish", "failing"), [("stop", set()), ("length", {("cell-failed", "stops-early")})]
)
def test_a_prompt_may_expect_to_end_by_itself(prompted, finish, failing):
    prompted.prompts[1]["finish"] = "stop"
    prompted.server.routes[CHAT] = lambda body: chat_double(body, finish=finish)
    assert failing_prompts(gated(prompted)) == failing


@pytest.mark.parametrize(
    ("oracle", "right", "wrong"),
    [
        ({"type": "equals", "expect": "Mars"}, "Mars", "Mars!"),
        ({"type": "number", "expect": 3.14, "tolerance": 0.01}, "About 3.1416.", "About 3.2."),
        ({"type": "regex", "pattern": r"^\d{4}$"}, "1969", "In 1969"),
        ({"type": "json_schema", "schema": {"type": "array", "minItems": 2}}, "[1, 2]", "[1]"),
        (
            {"type": "contains", "all": ["mars"], "none": ["venus"], "ignore_case": True},
            "Mars",
            "Mars, Venus",
        ),
    ],
)
def test_each_oracle_gates_a_prompt(prompted, oracle, right, wrong):
    asked = [{"role": "user", "content": "Answer me."}]
    prompted.prompts[1:] = [{"id": "own", "verbs": ["serve"], "messages": asked, "oracle": oracle}]
    for reply, failing in ((right, set()), (wrong, {("cell-failed", "own")})):
        prompted.server.routes[CHAT] = lambda body, reply=reply: chat_double(body, text=reply)
        prompted.measure("--again")
        assert failing_prompts(gated(prompted)) == failing
        assert failing or prompted.run("selftest").code == 0


def test_other_parameters_make_a_receipt_stale(prompted):
    gated(prompted)
    prompted.prompts[1]["parameters"] = {"stop": ["Saturn"]}
    prompted.save()
    assert failing_prompts(prompted.run("gate")) == {("cell-stale", "stops-early")}


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"parameters": {"stream": True}}, "`stream` is set by the cell"),
        ({"finish": "stop", "verbs": ["run", "serve"]}, "for `verbs: [serve]` alone"),
        ({"refused": True}, "takes no `oracle`"),
        ({"oracle": None}, "needs an `oracle`"),
    ],
)
def test_a_prompt_that_contradicts_itself_is_invalid(served, fields, said):
    served.prompts.append(prompt("mine", "Why?", "because", verbs=["serve"]) | fields)
    served.save()
    [error] = served.run("validate", "contracts/prompts.yaml").errors
    assert said in error["message"]


@pytest.fixture
def init(cli, server, tmp_path, monkeypatch):
    """Runs `init` for `server`, where no other engine is to be found. Also gives the checks that it named."""
    (tmp_path / MODEL).write_bytes(tiny_gguf())
    monkeypatch.delenv("CRUX_MODELS", raising=False)
    monkeypatch.setattr("crux_contracts.setup.scaffold.ENGINES", ())
    monkeypatch.setenv("CRUX_MINE_URL", server.url)

    def invoke(*arguments):
        result = cli("init", tmp_path, "--subject", "mine", *arguments)
        assert result.code == 0, result.stderr
        owed = cli("-C", tmp_path, "plan", "--format", "json")
        assert owed.code == 0, owed.stdout
        readiness = YAML(typ="safe").load(tmp_path / "contracts/release-readiness.yaml")
        named = readiness["profiles"][readiness["default"]].get("checks", [])
        return result.stdout, dict((one, {}) if isinstance(one, str) else one.popitem() for one in named)

    return invoke


def test_init_names_the_supported_checks_and_says_which_it_left_out(init, server):
    faults = (refusing("seed"), refusing("n", 500), too_terse_to_stop)
    server.fault = lambda answer: [fault(answer) for fault in faults]
    said, named = init()
    assert named == {
        name: options
        for name, options in server_checks().items()
        if name not in ("seed", "thinking", "images")
    }
    for part in (
        "left out seed: the server refuses",
        "stop chat/whole is INCONCLUSIVE now",
        "choices chat/whole is RED now",
    ):
        assert part in said


def test_init_leaves_none_out_if_it_could_not_try_them(init, server):
    server.fault = refusing("messages", 404)
    said, named = init()
    assert (named, "the checks could not be tried" in said) == (server_checks(), True)


def test_init_with_no_checks_sends_no_chat(init, server):
    _, named = init("--no-checks")
    assert (named, any(one.path == CHAT for one in server.received)) == ({}, False)
