"""What `check` is pointed at, compares with and saves. The servers are test doubles."""

import os
import shlex
import socket
import sys

import pytest

from tests.support import replay
from tests.support.engine_doubles import program_double
from tests.support.git import git
from tests.support.measuring import REPOSITORY
from tests.support.replay import CHAT, MODEL, replay_double
from tests.support.replay_faults import entry, refusing, rewriting, too_terse_to_stop, verdicts


def models_asked_for(server):
    return {one.asked["model"] for one in server.received if one.path == CHAT}


@pytest.mark.parametrize("spelling", ["{}", "http://{}/", "http://{}/v1", "http://{}/v1/chat/completions"])
def test_a_url_is_taken_as_people_write_it(cli, server, spelling):
    typed = spelling.format(server.url.removeprefix("http://"))
    assert (cli("check", typed, "--only", "usage").code, models_asked_for(server)) == (0, {MODEL})


def test_a_port_where_nothing_listens_is_exit_2(cli):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        result = cli("check", f"http://127.0.0.1:{reserved.getsockname()[1]}")
    assert (result.code, "nothing answers at" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("serve --port 80", "neither a URL nor a command with {port}"),
        ("serve 'a {port}", "the command cannot be read"),
        ("serve {port} > log", "no shell runs it"),
        ("./no-such-server {port}", "no-such-server"),
    ],
)
def test_a_target_that_cannot_be_used_is_exit_2(cli, typed, said):
    result = cli("check", typed)
    assert (result.code, said in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("listed", "words", "asked"),
    [
        (["a", "b"], ["--model", "b"], "b"),
        (["a", "b:latest"], ["--model", "b"], "b:latest"),
        (["Org/Model-7B"], [], "Org/Model-7B"),
        (["/models/a.gguf"], [], "/models/a.gguf"),
        ([], ["--model", "unlisted"], "unlisted"),
    ],
)
def test_the_model_is_asked_for_as_the_server_lists_it(check, server, listed, words, asked):
    server.models = listed
    assert (check("usage", *words).code, models_asked_for(server)) == (0, {asked})


@pytest.mark.parametrize(
    ("words", "said"), [([], "Choose one with --model"), (["--model", "smal"], "did you mean `small`")]
)
def test_no_model_is_guessed_among_several(check, server, words, said):
    server.models = ["small", "large"]
    result = check("usage", *words, output_format="text")
    assert (result.code, said in result.stderr, models_asked_for(server)) == (2, True, set())


@pytest.fixture
def command_double(tmp_path, monkeypatch):
    """A command that serves the capture, and adds its process id to the file `started`."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "server_double.py").write_text(
        "import os, runpy, sys\n"
        f"sys.path.insert(0, {str(REPOSITORY)!r})\n"
        f"with open({str(tmp_path / 'started')!r}, 'a') as started:\n"
        "    print(os.getpid(), file=started)\n"
        # By its path, since a module's name would make all of `tests` a part of its build.
        f"runpy.run_path({replay.__file__!r}, run_name='__main__')\n"
    )
    return shlex.join([sys.executable, "server_double.py", "{port}"])


def test_a_command_is_started_stopped_and_saved_with_its_paths(cli, command_double, tmp_path):
    result = cli("check", command_double, "--only", "usage", "--only", "stop", "--save", "saved")
    assert (result.code, "OK: 2 GREEN" in result.stdout) == (0, True)
    assert [cli("-C", "saved", one).code for one in ("measure", "gate")] == [0, 0]
    started = (tmp_path / "started").read_text().split()
    assert len(started) >= 2
    for process in started:
        with pytest.raises(ProcessLookupError):
            os.kill(int(process), 0)


def test_a_command_that_ends_at_once_is_exit_2_with_its_last_words(cli, tmp_path):
    program = program_double(tmp_path / "server-double", "sys.exit('the model file is missing')")
    result = cli("check", shlex.join([str(program), "{port}"]))
    assert (result.code, "the model file is missing" in result.stderr) == (2, True)


def test_a_command_that_never_listens_is_stopped_at_the_time_limit(cli, tmp_path):
    source = f"open({str(tmp_path / 'started')!r}, 'w').write(str(os.getpid()))\ntime.sleep(60)"
    program = program_double(tmp_path / "server-double", source)
    result = cli("check", shlex.join([str(program), "{port}"]), "--timeout", "2")
    assert (result.code, "was not ready in 2 s" in result.stderr) == (2, True)
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "started").read_text()), 0)


@pytest.fixture
def baseline():
    with replay_double() as double:
        yield double


def test_a_baseline_gets_the_same_requests_with_its_own_model_and_key(check, server, baseline, monkeypatch):
    monkeypatch.setenv("CRUX_SERVER_KEY", "the-key-of-the-new-one")
    monkeypatch.setenv("CRUX_BASELINE_KEY", "the-key-of-the-old-one")
    baseline.models = ["old"]
    assert check("usage stop repeat", "--against", baseline.url).code == 0
    ours, theirs = (
        [one.asked | {"model": None} for one in double.received if one.path == CHAT]
        for double in (server, baseline)
    )
    assert (ours, models_asked_for(baseline)) == (theirs, {"old"})
    assert {one.key for one in server.received} == {"Bearer the-key-of-the-new-one"}
    assert {one.key for one in baseline.received} == {"Bearer the-key-of-the-old-one"}


def one_more_prompt_token(body):
    for name in ("prompt_tokens", "total_tokens") if body.get("usage") else ():
        body["usage"][name] += 1


def logprobs_lower_by(amount):
    def change(body):
        for token in (body["choices"][0].get("logprobs") or {}).get("content", ()):
            for one in (token, *token["top_logprobs"]):
                one["logprob"] -= amount

    return change


@pytest.mark.parametrize(
    ("fault", "name", "said"),
    [
        (refusing("seed"), "seed", "lost support: baseline passes this check"),
        (too_terse_to_stop, "stop", "lost support: baseline passes this check"),
        (rewriting(one_more_prompt_token), "usage", "the same prompt has"),
        (rewriting(logprobs_lower_by(1)), "repeat", "the reply differs from baseline's: token"),
    ],
)
def test_some_faults_are_red_only_against_a_baseline(check, server, baseline, fault, name, said):
    server.fault = fault
    assert check(f"max-tokens {name}").code == (2 if fault is too_terse_to_stop else 0)
    result = check(f"max-tokens {name}", "--against", baseline.url)
    found = entry(result, name)
    assert (result.code, found["verdict"], said in found["why"]) == (1, "RED", True)
    assert server.url in found["curl"]


def test_logprobs_that_differ_by_rounding_pass(check, server, baseline):
    server.fault = rewriting(logprobs_lower_by(0.05))
    assert check("repeat", "--against", baseline.url).code == 0


def test_what_both_refuse_is_no_loss(check, server, baseline):
    server.fault = baseline.fault = refusing("seed")
    result = check("usage seed", "--against", baseline.url)
    assert (result.code, verdicts(result)) == (0, {"usage": "GREEN", "seed": "REFUSED"})


def test_a_fault_of_the_baseline_alone_is_a_note(check, baseline):
    baseline.fault = refusing("stop", 500)
    result = check("stop", "--against", baseline.url)
    [note] = entry(result, "stop")["notes"]
    assert (result.code, note.startswith("baseline: "), "status 500" in note) == (0, True, True)


def test_a_fault_of_both_is_still_red(check, server, baseline):
    server.fault = baseline.fault = refusing("stop", 500)
    assert check("stop", "--against", baseline.url).code == 1


def test_a_baseline_that_answers_nothing_is_no_pass(check, baseline):
    baseline.fault = refusing("messages", 500)
    result = check("usage", "--against", baseline.url)
    assert (result.code, "baseline answered none" in result.json["declined"]) == (2, True)


@pytest.fixture
def saved(cli, tmp_path):
    """Runs a command in the project that `--save` wrote to `saved.root`."""

    def invoke(*arguments):
        return cli("-C", invoke.root, *arguments, "--format", "json")

    invoke.root = tmp_path / "saved"
    return invoke


def cells(saved):
    return {one["verb"]: one["verdict"] for one in saved("plan").json["cells"]}


def test_a_saved_project_gates_the_same_checks(check, saved, monkeypatch):
    monkeypatch.setenv("CRUX_SERVER_KEY", "a-key-made-up-for-this-test")
    result = check("", "--save", saved.root)
    assert (result.code, saved("gate").code, saved("measure").code) == (0, 0, 0)
    assert (saved("gate").code, cells(saved) | {"memory": "SKIPPED", "thinking": "N/A", "images": "N/A"}) == (
        0,
        verdicts(result),
    )
    assert not any(b"made-up" in one.read_bytes() for one in saved.root.rglob("*") if one.is_file())


def test_a_saved_project_keeps_a_red_check_and_leaves_out_a_refused_one(check, server, saved):
    server.fault = lambda answer: (refusing("seed")(answer), refusing("stop", 500)(answer))
    result = check("usage seed stop", "--save", saved.root, output_format="text")
    assert (result.code, "left out seed: the server refuses" in result.stdout) == (1, True)
    assert (saved("gate").code, cells(saved)) == (0, {"usage": "GREEN", "stop": "RED"})
    assert "500" in saved("gate").json["known_failures"][0]["shows"]


def test_with_strict_it_keeps_a_refused_one_too(check, server, saved):
    server.fault = refusing("seed")
    check("usage seed", "--strict", "--save", saved.root)
    saved("measure")
    assert [(one["rule"], one["cell"]) for one in saved("gate").errors] == [
        ("cell-unmeasured", f"seed/local/{MODEL}/chat")
    ]


def test_a_saved_project_keeps_its_baseline(check, server, baseline, saved):
    assert check("usage", "--against", baseline.url, "--save", saved.root).code == 0
    server.fault = rewriting(one_more_prompt_token)
    saved("measure")
    error, *_ = saved("gate").errors
    assert (error["rule"], "the same prompt has" in error["message"]) == ("cell-failed", True)


def test_a_saved_project_keeps_the_time_limit(check, saved):
    check("usage", "--timeout", "900", "--save", saved.root)
    assert "timeout_s: 900" in (saved.root / "contracts/release-readiness.yaml").read_text()


def test_nothing_is_saved_if_every_check_is_refused(check, server, saved):
    server.fault = refusing("seed")
    result = check("seed", "--save", saved.root, output_format="text")
    assert (result.code, "nothing was saved" in result.stdout, saved.root.exists()) == (2, True, False)


def test_a_5xx_that_is_only_noted_is_red_if_the_baseline_gave_a_4xx(check, server, baseline):
    server.fault = lambda answer: answer.path == CHAT and not answer.asked and answer.refuse(500)
    assert check("bad-input").code == 0
    result = check("bad-input", "--against", baseline.url)
    assert (result.code, "gets status 500, and got 400" in result.stdout) == (1, True)


def test_save_overwrites_nothing_and_says_so_before_any_request(check, server, tmp_path):
    (tmp_path / "crux.yaml").write_text("mine")
    result = check("usage", "--save", tmp_path)
    assert (result.code, "exists already" in result.json["declined"], server.received) == (2, True, [])
    assert (tmp_path / "crux.yaml").read_text() == "mine"


def test_nothing_is_saved_of_a_server_that_never_answered(check, server, saved):
    server.fault = refusing("messages", 404)
    result = check("usage", "--save", saved.root, output_format="text")
    assert (result.code, "nothing was saved" in result.stdout, saved.root.exists()) == (2, True, False)


def test_save_leaves_a_build_unproven_only_where_there_is_no_source_and_says_so(
    cli, command_double, tmp_path
):
    outside = cli("check", command_double, "--only", "usage", "--save", "outside")
    git(tmp_path, "init", "-q")
    cli("check", command_double, "--only", "usage", "--save", "inside")
    contracts = [
        (tmp_path / one / "contracts/release-readiness.yaml").read_text() for one in ("outside", "inside")
    ]
    assert (["unproven" in one for one in contracts], "`unproven`" in outside.stdout) == ([True, False], True)
