"""Tiny models made with transformers and llama.cpp's converter, on real engines."""

import json
import os
import shlex
import shutil
from contextlib import closing

import pytest

from crux_contracts import api
from crux_contracts.engines.hub_cache import cache_folder
from crux_contracts.measure.model_files import find_models
from crux_contracts.models.tools import Tools
from crux_contracts.plan.recipes import recipe_named, recipes_of
from tests.support.engines import need_engine, real_source
from tests.support.needs import need
from tests.support.real_project import RealProject
from tests.support.servers import llama_server

pytestmark = pytest.mark.engines

BASIC = [name for name, recipe in recipes_of(None).items() if recipe.model_type and not recipe.vision]
# docs/engine-faults.md gives the cause of each.
FAULTY = {"bamba", "gpt-oss", "granitemoehybrid", "mistral", "qwen4-exp"}


@pytest.fixture
def real(cli, tmp_path):
    def project(subject="llama.cpp", recipes=None, **options):
        need_engine("hf")
        converter = os.environ.get("CRUX_TEST_CONVERTER")
        need(converter, "engines", "CRUX_TEST_CONVERTER is not set; run `make engines`")
        made = RealProject(tmp_path / subject, cli, subject, quants=())
        made.config["tiny_models"] = {
            "converter": ["{python}", converter, "{input}", "--outfile", "{output}", "--outtype", "f32"],
            "quantizer": [
                f"{os.environ['CRUX_LLAMA_CPP_BIN']}/llama-quantize",
                "{input}",
                "{output}",
                "{quant}",
            ],
            "recipes": recipes or {},
        }
        made.profile = {"verbs": [], "checks": [{"architectures": options}]}
        return made

    yield project
    shutil.rmtree(tmp_path / "tiny", ignore_errors=True)  # two gigabytes, for all recipes


def verdicts(project, folder):
    project.run("measure", "--models", folder)
    return {cell.split("/", 2)[2]: one["verdict"] for cell, one in project.receipts().items()}


@pytest.mark.parametrize(
    ("families", "architectures"),
    [
        pytest.param(["llama3", "qwen3-moe", "gemma3", "lfm2"], 4, id="some"),
        pytest.param(BASIC, 20, id="all", marks=pytest.mark.long),
    ],
)
def test_recipes_are_green_on_llama_cpp_and_each_control_is_far_off(real, tmp_path, families, architectures):
    project = real(families=families)
    made = project.run("models", "make", tmp_path / "tiny")
    assert (made.code, made.json["findings"]) == (0, [])
    assert verdicts(project, tmp_path / "tiny") == {f"{family}/F32": "GREEN" for family in families}
    for receipt in project.receipts().values():
        seen = receipt["observations"]["llama.cpp"]
        assert (seen["errors"]["full_logits"], len(seen["errors"]["steps"])) == (True, 6), receipt["cell"]
        assert max([*seen["control_errors"]["prompt"], *seen["control_errors"].get("steps", [])]) > 0.5
    inventory = json.loads((project.root / "evidence/hosts/box.json").read_text())
    assert len({one["arch"] for one in inventory["models"]}) >= architectures


def test_quantized_copies_of_a_shrunk_checkpoint_are_green_on_llama_cpp_and_ollama(real, tmp_path):
    [config] = cache_folder(os.environ).glob(f"*/snapshots/{real_source().revision}/config.json")
    recipes = {
        "mine": {"from_config": "config.json", "config": {"hidden_size": 256, "intermediate_size": 256}}
    }
    options = {"recipes": recipes, "families": ["mine"], "quants": ["Q4_K_M"]}
    for subject in ("llama.cpp", "ollama"):
        (tmp_path / subject).mkdir()
        shutil.copyfile(config, tmp_path / subject / "config.json")
    assert real(**options).run("models", "make", tmp_path / "tiny").code == 0
    for subject in ("llama.cpp", "ollama"):
        assert verdicts(real(subject, **options), tmp_path / "tiny") == {"mine/Q4_K_M": "GREEN"}


def test_a_family_that_cannot_be_made_costs_only_itself_and_leaves_no_old_model(real, tmp_path):
    recipes = {
        "unknown": {"model_type": "no-such-type"},
        "no-experts": {"model_type": "llama", "control": "swapped-experts"},
        "huge": {"model_type": "llama", "config": {"intermediate_size": 10**8}},
        "misspelt": {"model_type": "llama", "config": {"tie_word_embedings": True}},
    }
    (old := tmp_path / "tiny/huge-safetensors").mkdir(parents=True)
    (old / "tiny.json").write_text(json.dumps({"schema": "crux-tiny-model/v1", "files": ["tiny.json"]}))
    result = real(recipes=recipes, families=list(recipes), quants=["safetensors"]).run(
        "models", "make", old.parent
    )
    assert (result.code, [one.name for one in old.parent.glob("[!.]*")]) == (1, ["misspelt-safetensors"])
    said = "\n".join(one["message"] for one in result.json["findings"])
    for part in (
        "no model type `no-such-type`",
        "nothing for `control",
        "the most in",
        "`tie_word_embedings`",
    ):
        assert part in said


@pytest.fixture
def checked(tmp_path, monkeypatch):
    """The cases of `check --families` on the current llama.cpp, with its own converter."""

    def check(families, **more):
        need_engine("hf")
        converter = os.environ.get("CRUX_TEST_CURRENT_CONVERTER")
        need(converter, "engines", "CRUX_TEST_CURRENT_CONVERTER is not set; run `make engines`")
        command = shlex.join([llama_server()[0], "-m", "{model}", "--port", "{port}", "--threads", "1"])
        options = {"templates": "built-in/json", "apis": "chat", "only": "architectures"}
        report = api.check(command, families=families, converter=shlex.quote(converter), **options, **more)
        assert [note for note in report.notes if note.startswith("passed over")] == []
        return {
            one.name.partition("/")[2]: one.verdict for one in report.cases if "architectures" in one.name
        }

    monkeypatch.setenv("CRUX_CACHE", str(tmp_path / "cache"))
    yield check
    shutil.rmtree(tmp_path / "cache", ignore_errors=True)  # four gigabytes, for all families


def test_families_with_no_written_recipe_are_checked_with_no_project(checked, tmp_path):
    """Jamba is a hybrid, Gemma 2 needs SentencePiece, and llama.cpp ignores Mistral's window."""
    controls = {"jamba": "lost-state", "gemma2": "sliding-window", "mistral": "swapped-layers"}
    assert not controls.keys() & recipes_of(None).keys()
    verdicts = checked(list(controls), write_known=tmp_path / "known.yaml")
    assert verdicts == {"jamba": "GREEN", "gemma2": "GREEN", "mistral": "RED"}
    assert "mistral/F32" in (tmp_path / "known.yaml").read_text()
    notes = [json.loads(one.read_text()) for one in tmp_path.glob("cache/tiny-models/*/*/tiny.json")]
    assert {one["family"]: one["control"] for one in notes} == controls


@pytest.mark.long
def test_sixty_architectures_are_green_on_the_current_llama_cpp(checked, tmp_path):
    verdicts = checked("all")
    assert {family: word for family, word in verdicts.items() if word != "GREEN"} == dict.fromkeys(
        FAULTY, "RED"
    )
    models = [one.entry for one in find_models([tmp_path / "cache/tiny-models"], tmp_path)]
    assert len({one.arch for one in models if one.tiny.family not in FAULTY}) >= 60


@pytest.mark.long
def test_a_contract_can_name_each_model_type_of_transformers():
    need_engine("hf")
    with closing(Tools()) as tools:
        kinds = tools.ask("classes")["classes"]
    assert [one for one in kinds if recipe_named(one.removesuffix("_text"), {}) is None] == []
