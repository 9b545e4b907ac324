"""The real llama.cpp, ollama and transformers, on SmolLM2."""

import hashlib
import json
import os
from pathlib import Path

import pytest

from crux_contracts.engines.divergence import cosine
from crux_contracts.judge.cell import judge_cell
from crux_contracts.model.criteria import Criteria
from crux_contracts.model.request import Needle, Sampling
from crux_contracts.oracles.contains import Contains
from tests.engines.capture import NEEDLE, PLANET
from tests.support import engine_models
from tests.support.engine_doubles import program_double
from tests.support.engines import Driven, need_engine, real_engine, real_model, request
from tests.support.judging import owing

pytestmark = pytest.mark.engines

ADD = "Write a Python function add(a, b) that returns the sum of a and b."
# Each token of both replies leads the next best by 0.7 or more. At a near tie, the CPU's rounding decides
# whether the model stops or talks on past its token budget.
RECALL = ("Repeat this: My dog is called Biscuit.", "Repeat it again.")
RENDERED = (
    "<|im_start|>system\nYou are a helpful AI assistant named SmolLM, trained by Hugging Face<|im_end|>\n"
    f"<|im_start|>user\n{PLANET}<|im_end|>\n<|im_start|>assistant\n"
)
# llamafile is not to be had, so this double turns its flags into llama-server's, whose API it serves.
LLAMAFILE_DOUBLE = """
if "--version" in sys.argv:
    print("llamafile v0.10.0"); sys.exit()
words = [word for word in sys.argv[1:] if word not in ("--server", "--nologo")]
at = words.index("--gpu")
words[at : at + 2] = ["--device", "none"] if words[at + 1] == "disable" else []
os.execv({server!r}, ["llama-server", *words])
"""


@pytest.fixture(scope="module")
def warm(tmp_path_factory):
    engines = {}

    def get(name):
        if name not in engines:
            engines[name] = real_engine(name, tmp_path_factory.mktemp("engine"))
        return engines[name]

    yield get
    for driven in engines.values():
        driven.engine.release()


each_engine = pytest.mark.parametrize("name", ["llama.cpp", "ollama", "hf"])
each_ggml = pytest.mark.parametrize("name", ["llama.cpp", "ollama"])


def verdict(seen, expect, lane="cpu", **criteria):
    oracle = Contains(type="contains", any=[expect])
    owed = Criteria(owes="answer", subject="s", corroboration="oracle", lane=lane, oracle=oracle, **criteria)
    return judge_cell(owed, {"s": seen}).verdict


@each_engine
def test_run(warm, name):
    seen = warm(name).ask("run", PLANET, max_tokens=64, thinking="off")
    assert verdict(seen, "Jupiter") == "GREEN" and PLANET not in seen.text
    assert (seen.prompt_tokens, seen.device.lane) == (40, "cpu") and seen.device.known_by != "hidden"


@each_engine
def test_chat(warm, name):
    seen = warm(name).ask("chat", *RECALL, max_tokens=64)
    assert verdict(seen, "Biscuit", turns=2) == "GREEN" and RECALL[1] not in seen.text


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("name", "route"),
    [
        *[(name, "/v1/chat/completions") for name in ("llama.cpp", "ollama", "hf")],
        ("llama.cpp", "/v1/completions"),
        *[("ollama", route) for route in ("/v1/completions", "/api/chat", "/api/generate")],
    ],
)
def test_serve(warm, name, route, stream):
    seen = warm(name).ask("serve", PLANET, max_tokens=12, route=route, stream=stream)
    assert "Jupiter" in seen.text and (seen.fault, seen.prompt_tokens, seen.finish) == (None, 40, "length")
    assert (seen.decode_rate is not None) == (stream and name != "hf")


@each_engine
def test_code(warm, name):
    assert "return a + b" in warm(name).ask("code", ADD, max_tokens=48).text


@each_engine
def test_a_needle_of_several_lines_arrives_whole(warm, name):
    seen = warm(name).ask("chat", needle=NEEDLE, max_tokens=24)
    assert verdict(seen, "7391", min_prompt_tokens=NEEDLE.tokens) == "GREEN" and seen.prompt_tokens == 188


@each_ggml
def test_backslashes_in_a_prompt_are_not_escapes(warm, name):
    text = r"What is in C:\new\table?"
    counts = {warm(name).ask(action, text, max_tokens=1).prompt_tokens for action in ("run", "chat", "serve")}
    assert counts == {len(warm(name).ask("tok", warm(name).ask("tmpl", text).rendered).ids)}


@each_engine
def test_tokens_and_template(warm, name):
    assert warm(name).ask("tok", "don't").ids == [12420, 982]
    assert warm(name).ask("tmpl", PLANET).rendered == RENDERED
    assert warm(name).ask("tok", "x  1").ids == ([104, 216, 216, 33] if name == "hf" else [104, 256, 33])


@each_ggml
def test_the_servers_own_tokenizer(warm, name):
    assert warm(name).ask("serve", "don't", exercise="tok-server").ids == [12420, 982]


@each_ggml
@pytest.mark.parametrize("turn", ["Who wrote Romeo and Juliet?", "Hello?!...", "東京はどこ？", "Hi.\nBye 🙂"])
def test_no_part_of_a_typed_turn_starts_the_reply(warm, name, turn):
    seen = warm(name).ask("chat", turn, max_tokens=2)
    assert seen.fault is None and "\n" not in seen.text


def test_llama_servers_own_finish_reason(warm):
    reasons = [
        warm("llama.cpp").ask(action, PLANET, max_tokens=2).finish_reason for action in ("serve", "greedy")
    ]
    assert reasons == ["length", "limit"]


@each_engine
def test_a_seed_repeats_and_another_differs(warm, name):
    def story(seed):
        sampling = Sampling(temperature=1.5, seed=seed)
        return warm(name).ask("serve", "Tell a story.", max_tokens=8, sampling=sampling).text

    story(1)  # ollama's first reply to a prompt is computed without its cache, and may differ
    assert story(1) == story(1) != story(2)


def test_greedy_ids_and_logits_agree_across_families(warm):
    asked = request("greedy", PLANET)
    ids = [warm(name).ask("greedy", PLANET, max_tokens=6).ids for name in ("llama.cpp", "hf")]
    assert ids[0] == ids[1] and len(ids[0]) == 6

    def logits(name, steps):
        return warm(name).engine.logits(asked, warm(name).bench(), ids[0][:steps])

    ours = logits("llama.cpp", 3)
    assert ours.index(max(ours)) == ids[0][3]
    assert cosine(ours, logits("hf", 3)) > 0.99 > cosine(ours, logits("hf", 4))


@each_engine
def test_the_larger_model_multiplies_by_three(tmp_path, name):
    with real_engine(name, tmp_path, "360m") as engine:
        assert "12" in engine.ask("chat", "What is 2+2?", "Now multiply that by 3.", max_tokens=32).text


@pytest.mark.parametrize(
    ("name", "action"), [("llama.cpp", "run"), ("llama.cpp", "serve"), ("ollama", "run")]
)
def test_a_gpu_cell_that_quietly_runs_on_the_cpu_is_red(tmp_path, name, action):
    no_gpu = {"CUDA_VISIBLE_DEVICES": "-1", "GGML_VK_VISIBLE_DEVICES": ""}
    with real_engine(name, tmp_path, environ=dict(os.environ) | no_gpu) as engine:
        seen = engine.ask(action, PLANET, max_tokens=64, lane="gpu")
    assert (seen.status, seen.device.lane) == (0, "cpu") and "Jupiter" in seen.text
    assert verdict(seen, "Jupiter", "gpu") == "RED"


@each_ggml
def test_a_zeroed_tensor_is_red(tmp_path, name):
    damaged = engine_models.with_zeroed_tensor(real_model(), tmp_path, "output_norm.weight")
    with real_engine(name, tmp_path) as engine:
        for action in ("run", "serve"):
            assert verdict(engine.ask(action, PLANET, max_tokens=64, model=damaged), "Jupiter") == "RED"


def test_a_template_that_forgets_the_first_turn_is_red(tmp_path):
    forgetful = engine_models.with_forgetful_template(real_model(), tmp_path)
    with real_engine("llama.cpp", tmp_path) as engine:
        assert "Jupiter" in engine.ask("run", PLANET, max_tokens=16, model=forgetful).text
        seen = engine.ask("chat", *RECALL, max_tokens=32, model=forgetful)
    assert "Biscuit" not in seen.text and verdict(seen, "Biscuit", turns=2) == "RED"


def test_a_wrong_pretokenizer_is_red(warm, tmp_path):
    wrong = engine_models.with_wrong_pretokenizer(real_model(), tmp_path)
    criteria = owing(check="tok", subject="s", comparators={"hf": "bf16"})
    reference = warm("hf").ask("tok", "don't")
    with real_engine("llama.cpp", tmp_path) as engine:
        seen = [engine.ask("tok", "don't", model=model) for model in (engine.model, wrong)]
    assert [judge_cell(criteria, {"s": each, "hf": reference}).verdict for each in seen] == ["GREEN", "RED"]


def test_a_prompt_that_ollama_truncates_is_red(warm):
    cell = {"needle": Needle(tokens=600, secret="7391"), "context": 256, "max_tokens": 8}
    seen = warm("ollama").ask("serve", **cell)
    assert (seen.fault, seen.prompt_tokens) == (None, 256)
    assert verdict(seen, "7391", min_prompt_tokens=600) == "RED"
    assert warm("ollama").ask("serve", route="/api/chat", **cell).fault.startswith("http_400")


def test_ollama_as_the_subject_loses_the_default_system_prompt_and_leaves_nothing(tmp_path):
    with real_engine("ollama", tmp_path, subject=True) as ollama:
        assert "SmolLM" not in ollama.ask("tmpl", PLANET).rendered
        (blob,) = [file for file in ollama.workspace.rglob("sha256-*") if file.stat().st_size > 1 << 20]
        assert blob.read_bytes() == ollama.model.read_bytes()
    assert not list(ollama.workspace.iterdir())


def test_a_template_of_ollamas_that_has_no_thinking_is_kept_only_by_the_subject(warm, tmp_path):
    assert warm("ollama").ask("run", PLANET, max_tokens=2, thinking="off").command[-1] == "/v1/completions"
    assert "has no thinking" in warm("ollama").refusal("tmpl", PLANET, thinking="off")
    with real_engine("ollama", tmp_path, subject=True) as ollama:
        seen = ollama.ask("run", PLANET, max_tokens=12, thinking="off")
    assert "--think=false" in seen.command and "Jupiter" in seen.text


def test_versions_and_probes(tmp_path):
    for name, pin in (("llama.cpp", "3c585b3"), ("ollama", "0.24.0"), ("hf", "transformers 5.17.0")):
        with real_engine(name, tmp_path, subject=True) as driven:
            assert pin in driven.engine.version() and all(map(Path.is_file, driven.engine.programs()))
            assert driven.ask("command", arguments=["--help"]).status == 0


def test_a_checkpoint_that_leaves_weights_random_is_an_error(warm, tmp_path):
    source, cache = warm("hf").source, Path(os.environ["HF_HUB_CACHE"])
    (original,) = cache.glob(f"*/snapshots/{source.revision}")
    snapshot = tmp_path / original.relative_to(cache)
    snapshot.mkdir(parents=True)
    untied = json.dumps(json.loads((original / "config.json").read_text()) | {"tie_word_embeddings": False})
    blob = tmp_path / hashlib.sha256(untied.encode()).hexdigest()
    blob.write_text(untied)
    for file in original.iterdir():
        (snapshot / file.name).symlink_to(blob if file.name == "config.json" else file.resolve())
    with real_engine("hf", tmp_path, environ=dict(os.environ) | {"HF_HUB_CACHE": str(tmp_path)}) as hf:
        assert "lm_head.weight" in hf.ask("run", PLANET, max_tokens=2).fault


def test_the_llamafile_adapter_against_llama_server(tmp_path):
    need_engine("llama.cpp")
    server = str(Path(os.environ["CRUX_LLAMA_CPP_BIN"], "llama-server"))
    program_double(tmp_path / "llamafile", LLAMAFILE_DOUBLE.format(server=server))
    with Driven("llamafile", tmp_path, model=real_model(), command=["./llamafile"], threads=1) as llamafile:
        seen = llamafile.ask("chat", *RECALL, max_tokens=64)
        assert verdict(seen, "Biscuit", turns=2) == "GREEN" and seen.device.known_by == "log"
        assert llamafile.ask("tmpl", PLANET).rendered == RENDERED
