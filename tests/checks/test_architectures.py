"""The check `architectures`, on test doubles."""

import json
import shutil

import numpy as np
import pytest

from crux_contracts.checks.architectures import Architectures
from crux_contracts.engines.protocol import AllLogits, Bench
from crux_contracts.measure.tiny_run import against_reference
from crux_contracts.model.observation import Observation
from crux_contracts.model.request import Request
from crux_contracts.parity.logprob_error import error_of_logits, error_of_top
from tests.support.engines import Driven
from tests.support.git import commit, plain_git  # noqa: F401
from tests.support.maker_double import logits
from tests.support.measuring import tiny_gguf
from tests.support.tiny import put_tiny_model


def said(result):
    return "\n".join(one["message"] for one in result.errors)


def claim(tiny, *names):
    (tiny.root / "README.md").write_text(f"It runs {', '.join(names)}.")
    patterns = [r"(?P<family>[a-z]+\d(?:[_.]\w+)?)-(?P<size>\d+b)"]
    tiny.config["derive"] = {"supported": {"sources": ["README.md"], "patterns": patterns}}


@pytest.mark.parametrize("build", [{}, {"form": "legacy"}, {"listed": 5}, {"prompt_off": [1, 0.05]}])
def test_an_engine_that_agrees_with_the_reference_passes(tiny, build):
    tiny.build("ours", **build)
    assert (tiny.gate().code, tiny.verdicts()) == (0, {"llama/F32": "GREEN"})
    errors = tiny.receipts()[-1]["observations"]["ours"]["errors"]
    assert (errors["lengths"], len(errors["steps"])) == ([4, 12, 24, 36, 48], 6)


@pytest.mark.parametrize(
    ("build", "verdict", "why"),
    [
        ({"prompt_off": [17, 0.5]}, "RED", "in the prompt, from token 24"),
        ({"one_off": [12, 0.5]}, "RED", "in the prompt, from token 12"),
        ({"decode_off": 0.5}, "RED", "the prompt is right"),
        ({"refuses": "llama"}, "RED", "unknown model architecture"),
        ({"refuses": "control"}, "UNMEASURED", "the damaged copy gave no logprobs"),
        ({"form": "none"}, "UNMEASURED", "no logprobs"),
        ({"listed": 1}, "UNMEASURED", "1 of 16"),
        ({"extra_tokens": 1}, "UNMEASURED", "48 words as 49 tokens"),
        ({"strays": True}, "UNMEASURED", "after 0 decoded steps"),
    ],
)
def test_any_other_engine_is_refused(tiny, build, verdict, why):
    tiny.build("ours", **build)
    result = tiny.gate()
    assert (result.code, tiny.verdicts()) == (1, {"llama/F32": verdict})
    assert why in said(result)


def test_a_cell_whose_control_passes_proves_nothing(tiny):
    tiny.build("ours", loads=str(tiny.llama / "model.gguf"))
    assert "it proves nothing" in said(tiny.gate())
    assert tiny.verdicts() == {"llama/F32": "UNMEASURED"}


def test_a_limit_wide_enough_for_the_damaged_copy_passes_nothing(tiny):
    assert tiny.gate().code == 0
    tiny.owe(families=["llama"], max_error=50)
    assert "it proves nothing" in said(tiny.run("gate"))


@pytest.mark.parametrize(
    ("build", "verdict"), [({"one_off": [12, 3]}, "GREEN"), ({"prompt_off": [12, 1.8]}, "RED")]
)
def test_a_quantized_model_is_judged_by_the_median(tiny, build, verdict):
    put_tiny_model(tiny.models, "llama", "Q4_0")
    tiny.owe(families=["llama"], quants=["F32", "Q4_0"])
    tiny.build("ours", **build)
    tiny.gate()
    assert tiny.verdicts() == {"llama/F32": "RED", "llama/Q4_0": verdict}


def test_a_claimed_family_owes_a_cell_and_a_recipe(tiny):
    claim(tiny, "Qwen3_MoE-30B", "myformer2-7B")
    result = tiny.gate()
    assert tiny.verdicts() == {"llama/F32": "GREEN", "qwen3-moe/F32": "MISSING"}
    assert result.rules == {"recipe-missing", "tiny-model-missing", "cell-missing"}
    [missing] = [one for one in result.errors if one["rule"] == "recipe-missing"]
    assert (missing["file"], "myformer2" in missing["message"]) == ("evidence/models/supported.yaml", True)
    tiny.config["tiny_models"] = {"recipes": {"myformer2": {"model_type": "llama"}}}
    put_tiny_model(tiny.models, "myformer2", recipe={"model_type": "llama"})
    put_tiny_model(tiny.models, "qwen3-moe")
    assert (tiny.gate().code, len(tiny.verdicts())) == (0, 3)


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ({}, "names no `families`"),
        ({"families": ["lama"]}, "did you mean `llama`"),
        ({"families": ["llama"], "quants": ["F32", "Q4_K_M"]}, "none of the families is wide enough"),
        ({"families": ["llama", "llama-wide"], "quants": ["Q4_K_M"]}, "llama is too narrow"),
    ],
)
def test_options_that_would_owe_less_than_they_say_are_refused(tiny, options, why):
    tiny.owe(**options)
    assert why in said(tiny.gate())


@pytest.mark.parametrize("changed", ["reference.npy", "control/model.gguf", "tiny.json"])
def test_another_reference_or_control_makes_the_receipt_stale(tiny, changed):
    assert tiny.gate().code == 0
    with (tiny.llama / changed).open("ab") as file:
        file.write(b" ")
    assert (tiny.gate().code, [one["attempt"] for one in tiny.receipts()]) == (0, [1, 2])


def test_a_model_without_its_control_is_unmeasured(tiny):
    shutil.rmtree(tiny.llama / "control")
    assert "the tiny model is incomplete" in said(tiny.gate())


def test_two_different_models_of_one_family_are_refused(tiny):
    twin = shutil.copytree(tiny.llama, tiny.models / "old/llama-f32")
    assert tiny.gate().code == 0
    with (twin / "model.gguf").open("ab") as file:
        file.write(b" ")
    assert "two tiny models of llama in F32" in said(tiny.gate())


def test_no_selector_takes_a_tiny_model(tiny):
    tiny.config["models"], tiny.profile["checks"] = {"all": {"arch": "llama"}}, ["answer"]
    tiny.gate()
    assert {one["model"] for one in tiny.run("plan").json["cells"]} == {"a.gguf", "b.gguf"}


def test_a_file_that_is_only_called_tiny_json_changes_nothing(tiny):
    (tiny.models / "big/control").mkdir(parents=True)
    (tiny.models / "big/tiny.json").write_text('{"mine": 1}')
    for name in ("big/c.gguf", "big/control/d.gguf"):
        (tiny.models / name).write_bytes(tiny_gguf(name))
    tiny.config["models"], tiny.profile["checks"] = {"big": {"file": "big/**"}}, ["answer"]
    tiny.gate()
    assert {one["model"] for one in tiny.run("plan").json["cells"]} == {"big/c.gguf", "big/control/d.gguf"}


def test_a_changed_recipe_needs_a_new_model_and_a_reason(tiny):
    assert tiny.gate().code == 0
    commit(tiny.root)
    tiny.config["tiny_models"] = {"recipes": {"llama": {"model_type": "gpt2"}}}
    assert "no tiny model of llama in F32 from its present recipe" in said(tiny.gate())
    assert "profile full changes the recipe of llama" in tiny.run("diff", "HEAD").stdout


def test_a_family_that_is_no_longer_named_or_claimed_is_a_weakening(tiny):
    claim(tiny, "Qwen2-7B", "Qwen3-8B")
    tiny.owe(families=["llama", "gemma3"])
    tiny.run("derive")
    commit(tiny.root)
    claim(tiny, "Qwen3-8B")
    tiny.owe(families=["llama"])
    tiny.run("derive")
    shown = tiny.run("diff", "HEAD").stdout
    assert [f"drops family {one}" in shown for one in ("gemma3", "qwen2", "qwen3")] == [True, True, False]


def test_remaking_a_model_that_another_profile_owes_is_no_fault(tiny):
    other = put_tiny_model(tiny.models, "qwen2")
    tiny.owe(families=["llama", "qwen2"])
    assert tiny.gate().code == 0
    tiny.owe(families=["llama"])
    with (other / "model.gguf").open("ab") as file:
        file.write(b" ")
    assert tiny.gate().code == 0


def test_a_server_that_is_given_no_model_is_refused(tiny):
    tiny.config["subject"]["command"][-2] = "fixed.gguf"
    assert "its `command` needs {model}" in said(tiny.gate())


def test_each_counterexample_is_refused(tiny):
    assert tiny.gate().code == 0
    assert tiny.run("selftest").code == 0


@pytest.mark.parametrize(
    ("options", "is_weaker"),
    [
        ({"quants": ["Q8_0"]}, True),
        ({"max_error": 0.2}, True),
        ({"max_quantized_error": 1}, True),
        ({"families": ["qwen3", "llama", "gemma3"], "quants": ["F32", "Q8_0"], "max_error": 0.1}, False),
    ],
)
def test_weakenings(options, is_weaker):
    old = {"families": ["llama", "qwen3"]}
    assert Architectures(**old | options).weaker_than(Architectures(**old)) == is_weaker


class WithFullLogits:
    """A test double, which adds full logits to an engine."""

    def __init__(self, engine, values):
        self.programs, self.observe, self.values = engine.programs, engine.observe, values

    def all_logits(self, request, bench, tokens):
        return AllLogits(Observation(status=0, ids=tokens), self.values)


@pytest.mark.parametrize(("off", "fault"), [(1, None), (np.nan, "bad_logprob: a logit is not finite")])
def test_full_logits_show_every_position_and_every_token(tiny, tmp_path, off, fault):
    values = logits("llama")[:48]
    values[6, -1] += off
    options = {"quant": "F32", "route": "/v1/completions"}
    request = Request(action="serve", lane="cpu", exercise="architectures", options=options)
    with Driven("openai", tmp_path, command=tiny.config["subject"]["command"]) as driven:
        bench = Bench("box", tmp_path, 30, tiny.llama / "model.gguf")
        seen = against_reference(WithFullLogits(driven.engine, values), request, bench)
    wrong_at = seen.errors and [at for at, error in enumerate(seen.errors.prompt, 1) if error > 0.9]
    assert (seen.fault, wrong_at) == (fault, None if fault else [7])


REFERENCE = np.log(np.array([0.5, 0.3, 0.15, 0.05]))
IDS = {"a": 0, "b": 1, "c": 2}


@pytest.mark.parametrize(
    ("top", "ratio"),
    [
        ({"a": 0.5, "b": 0.3}, 1),
        ({"a": 0.5, "b": 0.15}, 2),
        ({"b": 0.3, "c": 0.15}, 0.5 / 0.15),  # it leaves out the likeliest
        ({"a": 0.5, "b": 0.3, "unnamed": 0.2}, 4),
        ({"a": 0.5, "b": 0.3, "c": 0.15, "unnamed": 0.05}, 1),
    ],
)
def test_the_error_of_a_top_list(top, ratio):
    listed = [(token, np.log(share)) for token, share in top.items()]
    assert error_of_top(listed, REFERENCE, IDS) == pytest.approx(np.log(ratio), abs=1e-9)


def test_logits_count_up_to_a_constant():
    assert error_of_logits(REFERENCE + 7, REFERENCE) == pytest.approx(0, abs=1e-9)


@pytest.fixture
def seeing(tiny):
    folder = put_tiny_model(tiny.models, "smolvlm")
    for place in (folder, folder / "control"):
        (place / "mmproj-model.gguf").write_bytes(tiny_gguf("projector"))
    note = json.loads((folder / "tiny.json").read_text())
    (folder / "tiny.json").write_text(json.dumps(note | {"image": {"png": "AAAA", "after": 2, "tokens": 16}}))
    tiny.config["subject"]["command"] += ["--mmproj", "{mmproj}"]
    tiny.owe(families=["smolvlm"])
    return tiny


@pytest.mark.parametrize(
    ("build", "verdict", "why"),
    [
        ({}, "GREEN", ""),
        ({"image_tokens": 12}, "RED", "12 tokens of the image, and transformers makes 16"),
        ({"extra_tokens": 1}, "UNMEASURED", "2 words as 3 tokens"),
    ],
)
def test_a_family_that_sees_gets_its_projector_and_its_picture(seeing, build, verdict, why):
    seeing.build("ours", **build)
    assert why in said(seeing.gate())
    assert seeing.verdicts() == {"smolvlm/F32": verdict}


def test_a_family_that_sees_needs_a_place_for_its_projector(seeing):
    del seeing.config["subject"]["command"][-2:]
    seeing.save()
    assert "command has no {mmproj}" in said(seeing.run("plan"))
