"""The apr adapter against test doubles, for what needs a GPU or should hold where apr is not installed."""

import json
from pathlib import Path

import gguf
import pytest

from crux_contracts.engines.routes import CHAT, COMPLETIONS, OLLAMA_CHAT
from tests.support.engine_doubles import program_double
from tests.support.engine_models import write_checkpoint
from tests.support.engines import Driven
from tests.support.judging import judged

# It sends `used_gpu` only in a plain chat completion, as apr does.
SERVER_DOUBLE = """
from http.server import BaseHTTPRequestHandler, HTTPServer
class Handler(BaseHTTPRequestHandler):
    def send(self, *pieces):
        self.send_response(200); self.end_headers()
        for piece in pieces:
            self.wfile.write(piece.encode()); time.sleep(0.03)
    def do_GET(self):
        self.send(json.dumps({"compute_mode": HEALTH}))
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/tokenize":
            return self.send(json.dumps({"token_ids": [7] * len(body["text"])}))
        if body["stream"]:
            print(LOG, file=sys.stderr, flush=True)
        pieces = [
            {"choices": [{"delta": {"content": text}, "text": text, "finish_reason": "stop"}]}
            | {"stream_mode": MODE}
            | {"usage": {"completion_tokens": 3}, "message": {"content": text}, "eval_count": 3, "done": True}
            for text in ("It is ", "Paris.")
        ]
        if not body["stream"]:
            return self.send(json.dumps(pieces[1] | {"used_gpu": USED_GPU}))
        if self.path.startswith("/api"):
            return self.send(*(json.dumps(piece) + "\\n" for piece in pieces))
        self.send(*(f"data: {data}\\n\\n" for data in (*map(json.dumps, pieces), "[DONE]")))
HTTPServer(("127.0.0.1", int(sys.argv[sys.argv.index("--port") + 1])), Handler).serve_forever()
"""
ECHO_DOUBLE = """
files = os.listdir(os.path.dirname(sys.argv[2]))
print(json.dumps({"text": json.dumps([sys.argv[1:], files]), "finish_reason": "stop"}))
"""
CODE_DOUBLE = """
if "encode" in sys.argv:
    print(json.dumps({"ids": [1, 2, 3, 4]})) if COUNTS else sys.exit(5)
elif "json" in sys.argv or "--output-format=json" in sys.argv:
    print(json.dumps({"is_error": False, "result": "It is Paris.", "tokens_out": GENERATED}))
else:
    print(TEXT)
"""
VERBOSE_DOUBLE = """
print(f'[DEBUG] formatted_prompt="{START}"', file=sys.stderr)
print(f"[DEBUG] add_bos={BOS}, encoded {len(IDS)} tokens: {IDS}", file=sys.stderr)
print(json.dumps({"text": "x"}))
"""


def apr(folder, source, template="{{ messages[0].content }}", tokenizer="gpt2", **constants):
    writer = gguf.GGUFWriter(folder / "m.gguf", "llama")
    writer.add_chat_template(template)
    writer.add_tokenizer_model(tokenizer)
    writer.add_token_list(["<s>", "a" * 100, "ĠÃ", "©Ċ", "<é>"])
    writer.add_token_types([3, 1, 1, 1, 4])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    program_double(
        folder / "bin/apr", "".join(f"{name} = {value!r}\n" for name, value in constants.items()) + source
    )
    return Driven("apr", folder, subject=True, environ={"PATH": str(folder / "bin")}, model=folder / "m.gguf")


def server(folder, health="cpu", used_gpu=None, log="", mode=None):
    return apr(folder, SERVER_DOUBLE, HEALTH=health, USED_GPU=used_gpu, LOG=log, MODE=mode)


def verdict(seen, **criteria):
    return judged(seen, comparators={}, corroboration="oracle", unproven=["gpu-use"], **criteria).verdict


@pytest.mark.parametrize(
    ("lane", "health", "used_gpu", "expected"),
    [
        ("gpu", "cpu", True, "GREEN"),
        ("gpu", "cpu", False, "RED"),
        ("gpu", "cpu", None, "RED"),
        ("gpu", "gpu", False, "RED"),
        ("gpu", "gpu", None, "GREEN"),
        ("cpu", "cpu", True, "RED"),
        ("cpu", "cpu", False, "GREEN"),
    ],
)
def test_a_responses_own_word_on_its_device_outweighs_the_health_route(
    tmp_path, lane, health, used_gpu, expected
):
    with server(tmp_path, health, used_gpu) as double:
        assert verdict(double.ask("serve", "?", lane=lane), lane=lane) == expected


@pytest.mark.parametrize("route", [CHAT, OLLAMA_CHAT])
@pytest.mark.parametrize(("log", "expected"), [("", "GREEN"), ("no room, falling back to CPU", "RED")])
def test_a_stream_is_placed_by_a_plain_reply_and_by_the_log(tmp_path, route, log, expected):
    with server(tmp_path, used_gpu=True, log=log) as double:
        assert verdict(double.ask("serve", "?", lane="gpu", route=route, stream=True), lane="gpu") == expected


@pytest.mark.parametrize(
    ("route", "mode", "has_rate"),
    [(CHAT, "live", True), (CHAT, "replayed", False), (COMPLETIONS, None, False), (OLLAMA_CHAT, None, False)],
)
def test_a_replayed_stream_has_no_decode_rate(tmp_path, route, mode, has_rate):
    with server(tmp_path, mode=mode) as double:
        seen = double.ask("serve", "?", route=route, stream=True)
    assert (seen.text, seen.decode_rate is not None) == ("It is Paris.", has_rate) and seen.first_token_s


def test_the_servers_own_tokenizer_is_asked(tmp_path):
    with server(tmp_path) as double:
        assert double.ask("serve", "abc", exercise="tok-server").ids == [7, 7, 7]


@pytest.mark.parametrize(
    ("template", "is_sent"),
    [("{{ enable_thinking }}", True), ("{% if add_generation_prompt %}<think>{% endif %}", False)],
)
def test_the_thinking_switch_goes_only_to_a_template_that_has_one(tmp_path, template, is_sent):
    words, _ = json.loads(apr(tmp_path, ECHO_DOUBLE, template).ask("run", "?", thinking="on").text)
    assert ("--thinking" in words) == is_sent


@pytest.mark.parametrize("folder", ["plain", "two..dots", "plain/../up"])
def test_apr_is_given_a_checkpoints_index_by_a_path_that_it_accepts(tmp_path, folder):
    (tmp_path / "plain").mkdir()
    first, _ = write_checkpoint(tmp_path / folder, shards=2)
    words, files = json.loads(apr(tmp_path, ECHO_DOUBLE).ask("run", "?", model=first).text)
    assert ".." not in words[1] and Path(words[1]).samefile(first.with_name("model.safetensors.index.json"))
    assert sorted(files) == sorted(file.name for file in first.parent.iterdir())


@pytest.mark.parametrize("arguments", [[], ["--output-format=text"]])
@pytest.mark.parametrize(("generated", "expected"), [(30, "GREEN"), (5, "RED")])
def test_apr_code_shows_its_thinking_by_its_counts(tmp_path, arguments, generated, expected):
    double = apr(tmp_path, CODE_DOUBLE, COUNTS=True, GENERATED=generated, TEXT="It is Paris.")
    assert verdict(double.ask("code", "?", thinking="on", arguments=arguments), thinking=True) == expected


@pytest.mark.parametrize(("counts", "text"), [(False, "It is Paris."), (True, "Another reply.")])
def test_thinking_that_cannot_be_counted_is_unmeasured(tmp_path, counts, text):
    double = apr(tmp_path, CODE_DOUBLE, COUNTS=counts, GENERATED=30, TEXT=text)
    assert "strips its thinking" in double.refusal("code", "?", thinking="on", arguments=["--max-turns=2"])


@pytest.mark.parametrize(("bos", "first"), [("false", []), ("true", [0])])
def test_a_long_prompt_is_spelt_from_its_ids(tmp_path, bos, first):
    double = apr(tmp_path, VERBOSE_DOUBLE, START="a" * 200, BOS=bos, IDS=[*first, 1, 1, 2, 3, 4])
    assert double.ask("tmpl", "?").rendered == "a" * 200 + " é\n<é>"


@pytest.mark.parametrize(
    ("ids", "tokenizer"), [([0, 1, 1], "gpt2"), ([1, 2], "gpt2"), ([1, 1, 99], "gpt2"), ([1, 1, 2], "llama")]
)
def test_ids_that_may_not_spell_the_prompt_are_not_used(tmp_path, ids, tokenizer):
    double = apr(tmp_path, VERBOSE_DOUBLE, tokenizer=tokenizer, START="a" * 200, BOS="false", IDS=ids)
    assert "200 bytes" in double.refusal("tmpl", "?")
