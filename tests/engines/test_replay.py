"""The readers, on output captured from the real engines by `capture.py`."""

import json

import pytest

from crux_contracts.apis.content import Chunk
from crux_contracts.engines import apr_output, llama_cpp, ollama
from crux_contracts.engines.job import Job
from crux_contracts.engines.llama_server import logged_device
from crux_contracts.engines.protocol import Bench
from crux_contracts.engines.routes import read_reply
from crux_contracts.engines.terminal import echoes, screen
from crux_contracts.engines.transcripts import LLAMA_CLI, OLLAMA_RUN, llama_single_reply, ollama_reply
from crux_contracts.model.observation import Observation
from tests.engines.capture import CAPTURED, CASES, DOG, fields_of
from tests.support.engines import request

JUPITER = "The largest planet in the solar system is Jupiter"


def replayed(engine, case, **changes):
    record = json.loads((CAPTURED / f"{engine}.{case}.json").read_text())
    del record["version"]
    action, turns, fields = fields_of(engine, case)
    return Observation(**record | changes), Job(request(action, *turns, **fields), Bench("box", CAPTURED, 1))


def llama_run(case):
    seen, job = replayed("llama.cpp", case)
    return llama_cpp.read_log(llama_cpp.read_single_turn(seen, job), job)


def test_every_case_is_captured_and_holds_no_path_of_a_machine():
    files = {file.stem: file.read_text() for file in CAPTURED.iterdir()}
    assert files.keys() == {f"{engine}.{case}" for engine in CASES for case in CASES[engine]}
    assert not [name for name, text in files.items() for root in ("/home/", "/tmp/", "/opt/") if root in text]


@pytest.mark.parametrize(
    ("engine", "case"),
    [(name, case) for name in CASES for case in CASES[name] if CASES[name][case][0] == "serve"],
)
def test_a_served_reply(engine, case):
    seen, job = replayed(engine, case)
    reply = read_reply(job, seen.command[1], job.request.stream, [Chunk(0, seen.stdout.encode())])
    assert reply.text.startswith(JUPITER)
    assert (reply.fault, reply.finish, reply.prompt_tokens) == (None, "stop", 40)


def test_llama_cli_without_its_banner_echo_and_timings():
    seen = llama_run("run")
    assert seen.text.startswith(JUPITER) and seen.text.endswith("diameter.")
    assert (seen.finish, seen.prompt_tokens, seen.device.lane) == ("stop", 40, "cpu")


def test_llama_cli_shortens_its_echo_of_a_long_prompt():
    seen = llama_run("run-needle")
    assert (seen.text, seen.prompt_tokens) == ("The secret code is 7391.", 188)


def test_llama_cli_ends_with_0_after_refusing_a_long_prompt():
    seen = llama_run("run-overflow")
    assert (seen.status, seen.text) == (0, None)
    assert "exceeds the available context size" in seen.fault


def test_llama_cli_ends_with_0_on_the_cpu_when_asked_for_a_gpu():
    seen = llama_run("run-gpu")
    assert (seen.status, seen.finish, seen.device.lane, seen.device.fell_back) == (0, "length", "cpu", True)


@pytest.mark.parametrize(
    ("log", "lane"),
    [
        (
            "load_tensors: CPU_Mapped model buffer size = 28.69 MiB\n"
            "load_tensors: CUDA0 model buffer size = 9.00 MiB",
            "gpu",
        ),
        ("offloaded 31/31 layers to GPU\nload_tensors: CUDA_Host model buffer size = 136.40 MiB", "cpu"),
        (
            "load_tensors: CUDA0 model buffer size = 0.00 MiB\n"
            "load_tensors: CPU model buffer size = 9.00 MiB",
            "cpu",
        ),
        ("llm_load_tensors: offloaded 31/31 layers to GPU", "gpu"),
        ("llm_load_tensors: offloaded 0/31 layers to GPU", "cpu"),
        ("ggml_cuda_init: found 1 CUDA devices", None),
    ],
)
def test_the_device_in_typed_log_lines(log, lane):
    device = logged_device(log, "gpu")
    assert (device and device.lane) == lane


def test_a_reply_without_its_echo_or_its_timings_is_none(samples):
    shown = screen((samples / "engines/cli/llama-cli.oneshot.stdout").read_bytes())
    asked = "What is the capital of France?"
    assert llama_single_reply(shown, asked).startswith("The capital of France is Paris.")
    assert llama_single_reply(shown, "Another question") is None
    assert llama_single_reply(shown.partition("[ Prompt")[0], asked) is None


@pytest.mark.parametrize(("engine", "dialect"), [("llama.cpp", LLAMA_CLI), ("ollama", OLLAMA_RUN)])
def test_the_last_turn_on_a_terminal(engine, dialect):
    shown = screen(replayed(engine, "chat")[0].stdout.encode())
    assert echoes(shown, "\n".join(DOG)) and not echoes(shown, "What is the name of my cat?")
    after_echo = shown.partition(DOG[1])[2].rpartition(dialect.leave)[0]
    assert dialect.answered.search(after_echo)
    reply = dialect.reply(after_echo)
    assert reply.startswith("My dog is called Biscuit.") and reply.endswith("surroundings.")


def test_a_quotation_in_a_reply_is_not_llama_clis_prompt():
    assert not LLAMA_CLI.answered.search("He wrote:\n> ")


def test_each_programs_way_to_show_thinking_becomes_tags():
    timings = "\n[ Prompt: 1.0 t/s | Generation: 1.0 t/s ]"
    assert LLAMA_CLI.reply(f"[Start thinking]\nHm\n[End thinking]\n4{timings}") == "<think>\nHm\n</think>\n4"
    assert ollama_reply("Thinking...\nHm\n...done thinking.\n\n4\n") == "<think>Hm\n</think>\n\n4"


def test_an_ollama_reply_with_no_statistics_did_not_finish():
    seen, job = replayed("ollama", "run")
    seen = seen.but(text=ollama_reply(screen(seen.stdout.encode())))
    read = ollama.read_statistics(seen, job)
    assert read.text.startswith(JUPITER) and (read.finish, read.prompt_tokens) == ("stop", 40)
    assert ollama.read_statistics(seen.but(stderr=""), job).fault == "no_finish"


def test_ollamas_device_and_template(samples):
    listing = json.loads((samples / "engines/http/ollama.api-ps.json").read_text())
    assert ollama.loaded_device(listing, "gpu").fell_back
    listing["models"][0]["size_vram"] = 1000
    assert ollama.loaded_device(listing, "gpu").lane == "gpu"
    assert ollama.loaded_device({"models": []}, "gpu") is None
    assert ollama.lacks_template({"template": "{{ .Prompt }}"})
    assert not ollama.lacks_template({"template": "{{ .Prompt }}", "modelfile": "FROM x\nRENDERER qwen3\n"})


@pytest.mark.parametrize("case", ["run", "run-text", "run-stream", "run-profile"])
def test_apr_gives_one_reply_in_every_format(case):
    seen = apr_output.read_run(*replayed("apr", case))
    assert seen.text == apr_output.read_run(*replayed("apr", "run")).text and seen.text.startswith(JUPITER)
    assert (seen.prompt_tokens, seen.finish, seen.device.lane) == (41, "length", "cpu")


def test_no_reply_is_a_fault_unless_an_argument_may_explain_it():
    benchmark = apr_output.read_run(*replayed("apr", "run-benchmark"))
    assert (benchmark.text, benchmark.fault) == (None, None)
    assert apr_output.read_run(*replayed("apr", "run", stdout="{")).fault == "unparseable"


def test_aprs_own_report_of_a_fallback():
    seen, job = replayed("apr", "run")
    stdout = seen.stdout.replace('"fell_back": false', '"fell_back": true')
    assert apr_output.read_run(seen.but(stdout=stdout), job).device.fell_back


@pytest.mark.parametrize("case", ["chat", "chat-inspect"])
def test_aprs_chat_without_its_banner_and_debugging(case):
    seen = apr_output.read_chat(*replayed("apr", case))
    assert [turn[:5] for turn in seen.turns] == ["Hello", "Hello"] and seen.text == seen.turns[-1]
    assert not [turn for turn in seen.turns if "DEBUG" in turn or "Goodbye" in turn or "tok/s" in turn]


def test_aprs_chat_that_stops_after_one_turn_has_no_answer():
    seen, job = replayed("apr", "chat")
    cut = apr_output.read_chat(seen.but(stdout=seen.stdout.rpartition("Assistant:")[0]), job)
    assert (cut.text, cut.fault, len(cut.turns)) == (None, "unparseable", 1)


def test_an_error_of_apr_code_stands_even_with_status_0():
    assert "no answer text" in apr_output.read_code(*replayed("apr", "code", status=0)).fault


def test_aprs_logged_prompt_is_unescaped_and_known_to_be_cut():
    prompt, whole = apr_output.logged_prompt(replayed("apr", "run-text")[0].stderr)
    assert prompt.startswith("<|im_start|>system\nYou are") and whole == (len(prompt) < 197)
    assert apr_output.logged_prompt(r'[DEBUG] formatted_prompt="a\u{200b}\"\\n"') == ('a\u200b"\\n', True)
    assert apr_output.logged_prompt(f'[DEBUG] formatted_prompt="{"a" * 200}"')[1] is False


@pytest.mark.parametrize("case", ["run", "run-needle"])
@pytest.mark.parametrize("dropped", ["task.n_tokens", " eval time", "stop processing"])
def test_llama_cli_s_counts_outlive_a_dropped_log_line(case, dropped):
    seen, job = replayed("llama.cpp", case)
    whole = llama_cpp.read_log(seen, job)
    lines = seen.stderr.splitlines()
    del lines[max(index for index, line in enumerate(lines) if dropped in line)]
    holed = llama_cpp.read_log(seen.model_copy(update={"stderr": "\n".join(lines)}), job)
    assert whole.prompt_tokens and whole.completion_tokens
    assert (holed.prompt_tokens, holed.completion_tokens) == (whole.prompt_tokens, whole.completion_tokens)


def test_an_earlier_turns_counts_are_not_taken_for_the_last_turns():
    seen, job = replayed("llama.cpp", "chat")
    assert llama_cpp.read_log(seen, job).prompt_tokens
    first_turn = seen.stderr[: seen.stderr.index("all slots are idle", seen.stderr.index("stop processing"))]
    read = llama_cpp.read_log(seen.model_copy(update={"stderr": first_turn}), job)
    assert (read.prompt_tokens, read.completion_tokens, read.finish) == (None, None, None)


def test_aprs_own_finish_reason_is_kept_where_it_prints_one():
    reasons = [apr_output.read_run(*replayed("apr", case)).finish_reason for case in ("run", "run-text")]
    assert reasons == ["length", None]
