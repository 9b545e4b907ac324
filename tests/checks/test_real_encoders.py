"""Embeddings and rerank on real engines, and our tiny encoders against transformers."""

import json
import os
import shlex
import subprocess

import pytest
from huggingface_hub import snapshot_download

from crux_contracts.checks.encoder_check import errors_of
from crux_contracts.encoder.files import write_encoder
from crux_contracts.encoder.model import TinyEncoder
from tests.support.echo import llama_cpp, only, unmet
from tests.support.engines import need_engine
from tests.support.servers import serving

pytestmark = pytest.mark.engines

EMBEDDER = ("sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41")
RERANKER = ("cross-encoder/ms-marco-MiniLM-L6-v2", "233902d25c440f23af6f7d6e94d2946bac0bee0a")


def failing(cli, target, *words):
    """The last step of each case that is not GREEN, with the reason."""
    result = cli("check", target, *words, "--format", "json")
    assert result.json["declined"] is None
    return {name.rpartition("/")[2]: why for name, why in unmet(result).items()}


def reference(cli, source, file):
    need_engine("hf")
    assert cli("models", "reference", source, file).code == 0
    return file


@pytest.mark.parametrize("task", ["embed", "rerank"])
def test_numpy_gives_what_transformers_does(cli, tmp_path, task):
    model = TinyEncoder(task)
    write_encoder(model, tmp_path / "model")
    theirs = json.loads(reference(cli, tmp_path / "model", tmp_path / "it.json").read_text())["results"]
    ours = [model.expected(one["text"]).model_dump(exclude_none=True) for one in theirs]
    assert [one["ids"] for one in ours] == [one["ids"] for one in theirs]
    for key in ours[0].keys() - {"text", "ids"}:
        assert max(errors_of(*([one[key] for one in rows] for rows in (ours, theirs)))) < 1e-4


def test_llama_cpp_embeds_rightly_with_an_encoder_and_a_decoder(cli):
    found = failing(cli, f"{llama_cpp()} --embeddings --pooling last", *only("embeddings"))
    assert found.keys() == {"dimensions"}


def test_llama_cpp_reranks_with_one_segment(cli):
    found = failing(cli, f"{llama_cpp()} --reranking", *only("rerank"))
    assert (found.keys(), "token type 0" in found["segments"]) == ({"segments", "return-documents"}, True)


def test_a_server_that_pools_otherwise_than_its_model_says_is_red(cli):
    command = f"env LLAMA_ARG_POOLING=cls {llama_cpp()} --embeddings"
    assert "against transformers" in failing(cli, command, *only("embeddings/*/reference"))["reference"]


@pytest.mark.parametrize(("task", "flag"), [("embed", "--embeddings"), ("rerank", "--reranking")])
def test_at_a_url_llama_cpp_is_asked_only_what_its_model_is_for(cli, tmp_path, task, flag):
    file, name = write_encoder(TinyEncoder(task), tmp_path), "embeddings" if task == "embed" else "rerank"
    with serving([*shlex.split(llama_cpp().replace("{model}", str(file))), flag]) as url:
        result = cli("check", url, *only(f"{name}/*/batch"), "--format", "json")
    assert (result.code, result.json["apis"]) == (0, [name])


@pytest.mark.long
def test_ollama(cli):
    need_engine("ollama")
    found = failing(cli, f"{shlex.quote(os.environ['CRUX_OLLAMA_BIN'])} serve", *only("embeddings"))
    assert found.keys() == {"tokens", "reference-tokens", "unicode", "too-long"}


def converted(cli, folder, repo, revision):
    """The command that serves it, and the flags that hold it against transformers."""
    need_engine("hf")
    source = snapshot_download(
        repo, revision=revision, allow_patterns=["*.json", "*.txt", "model.safetensors"]
    )
    converter = [os.environ["CRUX_HF_PYTHON"], os.environ["CRUX_TEST_CONVERTER"], source, "--outtype", "f32"]
    subprocess.run([*converter, "--outfile", folder / "model.gguf"], check=True, capture_output=True)
    words = ["--reference", reference(cli, source, folder / "model.json")]
    return llama_cpp().replace("{model}", str(folder / "model.gguf")), words


@pytest.mark.long
def test_all_minilm_agrees_with_transformers_unless_it_is_pooled_wrongly(cli, tmp_path):
    command, words = converted(cli, tmp_path, *EMBEDDER)
    assert failing(cli, f"{command} --embeddings", *words).keys() == {"dimensions"}
    control = failing(cli, f"{command} --embeddings --pooling cls", *words, *only("embeddings/*/reference"))
    assert "against transformers" in control["reference"]


@pytest.mark.long
def test_ms_marco_minilm_disagrees_with_transformers_since_the_converter_drops_its_pooler(cli, tmp_path):
    command, words = converted(cli, tmp_path, *RERANKER)
    found = failing(cli, f"{command} --reranking", *words)
    assert found.keys() == {"reference", "unicode", "segments", "return-documents"}
