"""Command lines, warm servers and terminals, against doubles that fail in ways the real engines seldom do."""

import hashlib
import json
import math
import os

import pytest

from crux_contracts.engines.divergence import cosine
from crux_contracts.engines.hub_cache import verified_snapshot
from crux_contracts.engines.protocol import SourceWeights, Unavailable
from crux_contracts.engines.terminal import echoes
from crux_contracts.model.request import Needle
from tests.support.engine_doubles import program_double
from tests.support.engines import Driven, is_running

SERVER = """
from http.server import BaseHTTPRequestHandler, HTTPServer
if "--list-devices" in sys.argv:
    print("cpu"); sys.exit()
class Handler(BaseHTTPRequestHandler):
    def do_GET(self, body={"compute_mode": "gpu"}):
        self.send_response(200); self.end_headers(); self.wfile.write(json.dumps(body).encode())
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"][0]["content"]
        if asked == "die":
            print("panicked", file=sys.stderr, flush=True); os._exit(101)
        time.sleep(600 if asked == "hang" else 0)
        self.do_GET({"choices": [{"message": {"content": str(os.getpid())}, "finish_reason": "stop"}]})
after = lambda flag: sys.argv[sys.argv.index(flag) + 1]
HTTPServer((after("--host"), int(after("--port"))), Handler).serve_forever()
"""
ECHO_ARGUMENTS = """
if "encode" in sys.argv:
    print(json.dumps({"ids": [1] * 5}))
elif "json" in sys.argv:
    print(json.dumps({"text": json.dumps(sys.argv[1:]), "prompt_tokens": 77, "finish_reason": "stop"}))
else:
    print(f"\\nOutput:\\n{json.dumps(sys.argv[1:])}\\n\\nCompleted in 1s")
"""


def double(folder, source, name="apr", program="apr"):
    program_double(folder / "bin" / program, source)
    (folder / "m.gguf").write_bytes(b"weights")
    return Driven(name, folder, subject=True, environ={"PATH": str(folder / "bin")}, model=folder / "m.gguf")


def test_a_server_stays_warm_until_its_settings_change_or_it_is_released(tmp_path):
    with double(tmp_path, SERVER) as apr:
        pids = [int(apr.ask("serve", "?", context=size).text) for size in (512, 512, 1024)]
        assert pids[0] == pids[1] and not is_running(pids[0]) and is_running(pids[2])
    assert not is_running(pids[2]) and not list(apr.workspace.iterdir())


def test_a_server_that_dies_is_observed_and_the_next_cell_gets_a_new_one(tmp_path):
    with double(tmp_path, SERVER) as apr:
        seen = apr.ask("serve", "die")
        assert (seen.status, seen.fault.partition(":")[0]) == (
            101,
            "unreachable",
        ) and "panicked" in seen.stderr
        assert apr.ask("serve", "?").fault is None


def test_a_server_that_hangs_is_not_left_to_slow_the_next_cell(tmp_path):
    with double(tmp_path, SERVER) as apr:
        pid = int(apr.ask("serve", "?").text)
        assert apr.ask("serve", "hang", timeout_s=0.3).exceeded == "time" and not is_running(pid)


def test_a_server_that_never_listens_runs_out_of_time(tmp_path):
    assert double(tmp_path, "time.sleep(600)").ask("serve", "?", timeout_s=0.3).exceeded == "time"


def test_a_server_that_prints_and_exits_is_no_fault(tmp_path):
    seen = double(tmp_path, SERVER).ask("serve", "?", arguments=["--list-devices"])
    assert (seen.status, seen.stdout, seen.fault, seen.text) == (0, "cpu\n", None, None)


def test_a_server_that_takes_a_gpu_on_the_cpu_lane_shows_it(tmp_path):
    with double(tmp_path, SERVER) as apr:
        assert apr.ask("serve", "?").device.lane == "gpu"


def test_a_cell_cannot_move_a_server_off_loopback(tmp_path):
    assert "loopback" in double(tmp_path, "").refusal("serve", "?", arguments=["--host=elsewhere"])


def test_a_cells_argument_wins_over_our_default(tmp_path):
    own = ["--temperature=0.8", "-n", "9", "--gpu", "--thinking=on"]
    sent = json.loads(double(tmp_path, ECHO_ARGUMENTS).ask("run", "-?", arguments=own, thinking="off").text)
    assert sent[2:] == ["--seed", "42", *own, "--prompt=-?"]


@pytest.mark.parametrize(
    ("shape", "ending"),
    [("--prompt", "--prompt=-?"), ("<positional_prompt>", "-- -?"), ("--input", "input.txt")],
)
def test_the_shape_carries_the_prompt_and_apr_keeps_its_own_format(tmp_path, shape, ending):
    sent = json.loads(double(tmp_path, ECHO_ARGUMENTS).ask("run", "-?", shape=shape).text)
    assert " ".join(sent).endswith(ending) and "--format" not in sent


def test_counts_that_a_format_leaves_out_are_asked_for(tmp_path):
    apr, needle = double(tmp_path, ECHO_ARGUMENTS), Needle(tokens=20, secret="7")
    cut, whole = (apr.ask("run", needle=needle, shape="--prompt", max_tokens=budget) for budget in (5, 6))
    assert (cut.finish, whole.finish, whole.prompt_tokens) == ("length", "stop", 77)


def test_a_prompt_too_long_for_an_argument_goes_in_a_file(tmp_path):
    assert json.loads(double(tmp_path, ECHO_ARGUMENTS).ask("run", "a" * 200_000).text)[-2] == "--input"


@pytest.mark.parametrize(
    ("source", "status", "fault", "turns"),
    [
        ("while input('\\n> ') != '/exit': print('Yes' + TIMINGS)", 0, None, ["Yes", "Yes"]),
        ("input('\\n> '); print('Yes' + TIMINGS); input('\\n> '); sys.exit(3)", 3, "no_reply", ["Yes"]),
        ("sys.exit('no model')", 1, "no_prompt", []),
        ("import tty; tty.setraw(0); print('\\n> ', end='', flush=True); os.read(0, 99)", 0, "no_echo", []),
    ],
)
def test_a_conversation_on_a_terminal(tmp_path, source, status, fault, turns):
    timings = "TIMINGS = '\\n[ Prompt: 1 t/s | Generation: 1 t/s ]'\n"
    ask = "def input(prompt): print(prompt, end='', flush=True); return sys.stdin.readline().strip()\n"
    seen = double(tmp_path, timings + ask + source, "llama.cpp", "llama-cli").ask("chat", "one", "two")
    assert (seen.status, seen.fault and seen.fault.partition(":")[0], seen.turns) == (status, fault, turns)
    assert seen.text == (None if fault else "Yes")


@pytest.mark.parametrize(
    ("shown", "turn", "is_whole"),
    [
        ("> What is my name", "What is my name?", False),
        ("> What is my name?", "What is my name? ", True),
        ("> Why? Why", "Why? Why?", False),
        ("> Hello?!", "Hello?!...", False),
        ("", "東京", False),
        ("> 東", "東京", False),
        (">>> One.\n... Two", "One.\nTwo.", False),
        (">>> One.\n... Two.", "One.\nTwo.", True),
    ],
)
def test_an_echo_is_whole_only_with_its_last_character(shown, turn, is_whole):
    assert echoes(shown, turn) == is_whole


@pytest.mark.parametrize(("version", "has_flag"), [("v0.9.3", False), ("v0.10.1", True), ("v1.0.0", True)])
def test_llamafile_is_asked_for_the_log_that_shows_its_device(tmp_path, version, has_flag):
    source = f"print('llamafile {version}' if '--version' in sys.argv else ' '.join(sys.argv))"
    seen = double(tmp_path, source, "llamafile", "llamafile").ask("serve", "?")
    assert "--server" in seen.stdout and ("--verbosity 4" in seen.stdout) == has_flag


def test_a_turn_that_would_be_a_command_is_not_typed(tmp_path):
    assert "cannot be typed" in double(tmp_path, "", "llama.cpp", "llama-cli").refusal("chat", "/read notes")


def test_source_weights_must_be_cached_and_intact(tmp_path):
    source = SourceWeights("org/model", "a" * 40, "float32")
    with pytest.raises(Unavailable, match=f"hf download org/model --revision {'a' * 40}"):
        verified_snapshot(tmp_path, source)
    snapshot = tmp_path / "models--org--model/snapshots" / source.revision
    snapshot.mkdir(parents=True)
    config_id, weights_id = hashlib.sha1(b"blob 2\0{}").hexdigest(), hashlib.sha256(b"weights").hexdigest()
    for name, blob, content in (
        ("config.json", config_id, b"{}"),
        ("model.safetensors", weights_id, b"zeroed"),
    ):
        (tmp_path / blob).write_bytes(content)
        (snapshot / name).symlink_to(tmp_path / blob)
    with pytest.raises(Unavailable, match=r"model\.safetensors of org/model is not what the hub sent"):
        verified_snapshot(tmp_path, source)
    (tmp_path / weights_id).write_bytes(b"weights")
    assert verified_snapshot(tmp_path, source) == snapshot


def test_hf_without_a_source_or_an_interpreter_is_refused(tmp_path):
    assert "hf-sources" in Driven("hf", tmp_path).refusal("run", "?")
    with pytest.raises(Unavailable, match="CRUX_HF_PYTHON"):
        Driven("hf", tmp_path, environ={"CRUX_HF_PYTHON": os.devnull}).engine.version()


def test_the_cosine_ignores_a_constant_and_is_absent_where_it_means_nothing():
    assert cosine([1, 2, 4], [-9, -8, -6]) == pytest.approx(1)
    assert cosine([1, 0, -1], [-1, 0, 1]) == pytest.approx(-1)
    for other in ([0, 0, 0], [1, math.nan, 3], [1, math.inf, 3], [1, 2], []):
        assert cosine([1, 2, 4], other) is None
