"""Images on real engines. docs/engine-faults.md describes each bug that is named here."""

import os
import shutil

import pytest

from crux_contracts.plan.recipes import recipes_of
from tests.support.echo import cases, llama_cpp, only, unmet
from tests.support.engines import need_engine
from tests.support.needs import need

pytestmark = pytest.mark.engines

SEEING = [name for name, one in recipes_of(None).items() if one.vision]
APIS = ("chat", "messages", "responses")


def with_projector(**options):
    return f"{llama_cpp(**options)} --mmproj {{mmproj}} --no-warmup"


@pytest.fixture
def check(cli):
    return lambda *arguments: cli("check", *arguments, "--format", "json")


def test_llama_cpp_reads_each_picture_in_its_place_but_takes_no_webp_and_refuses_with_a_500(check):
    result = check(with_projector(), "--template", "built-in/json", *only("images"))
    faults = {"refused": "got status 500", "webp": "refuses an image with status 400"}
    wanted = {f"images/json/{api}/{case}": said for api in APIS for case, said in faults.items()}
    found = unmet(result)
    assert found.keys() == wanted.keys()
    assert ([case for case, said in wanted.items() if said not in found[case]], len(cases(result))) == (
        [],
        48,
    )


@pytest.mark.long
def test_ollama_answers_for_a_text_model_and_repeats_the_start_token(check):
    need_engine("ollama")
    named = only("images/ollama/refused", "images/ollama/two")
    found = unmet(check(f"{os.environ['CRUX_OLLAMA_BIN']} serve", "--api", "ollama", *named))
    assert "got an answer" in found["images/xml/ollama/refused"]
    assert "the start token comes again" in found["images/xml/ollama/two"]


@pytest.mark.long
def test_families_that_see_agree_with_transformers_and_one_passes_as_a_real_model(
    check, tmp_path, monkeypatch
):
    need_engine("hf")
    converter = os.environ.get("CRUX_TEST_CURRENT_CONVERTER")
    need(converter, "engines", "CRUX_TEST_CURRENT_CONVERTER is not set; run `make engines`")
    monkeypatch.setenv("CRUX_CACHE", str(tmp_path / "cache"))
    families = ["--families", ",".join(SEEING), "--converter", converter, *only("architectures")]
    result = check(with_projector(), "--template", "built-in/json", "--api", "chat", *families)
    [why] = (one["why"] for one in result.json["checks"] if one["verdict"] != "GREEN")
    assert why == "it makes 18 tokens of the image, and transformers makes 20"  # Gemma 3
    assert len(result.json["checks"]) == 1 + len(SEEING)

    for file in tmp_path.glob("cache/**/qwen3-vl-f32/*.gguf"):
        shutil.copy(file, tmp_path)
    weights = ["--template", "built-in/json", "--weights", tmp_path / "model.gguf"]
    found = cases(check(with_projector(), *weights, "--api", "chat", *only("images")))
    own = {case.rpartition("/")[2]: one["verdict"] for case, one in found.items() if "model.gguf" in case}
    assert (own.pop("webp"), set(own.values()), len(own)) == ("REFUSED", {"GREEN"}, 10)
