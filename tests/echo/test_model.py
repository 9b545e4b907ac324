"""The files that we write, run by an ordinary Llama that knows nothing of them."""

import json
import math

import numpy as np
import pytest
from safetensors.numpy import load_file

from crux_contracts.echo.cases import all_built_in_cases
from crux_contracts.echo.files import write_model
from crux_contracts.echo.model import TITLE, EchoModel, echo_model
from crux_contracts.echo.turns import ORDINARY
from crux_contracts.echo.vocabulary import DIE, END, FIRST_FACE, ROLL, in_bytes
from crux_contracts.model.echo import PromptCase, ReplyCase, SchemaCase
from tests.support.echo import ours
from tests.support.echo_double import Llama

GREEDY = {"temperature": 0, "max_tokens": 99}


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    model = echo_model(ours("json"))
    file = write_model(model, tmp_path_factory.mktemp("echo"))
    return model, Llama(file), file


@pytest.mark.parametrize("split", ["words", "bytes", "chunks"])
def test_it_says_what_it_is_told_in_each_split(written, split):
    model, llama, _ = written
    text = '<tool_call>\n{"name": "look_up", "arguments": {"a": "é🦊"}}\n</tool_call>'
    script = model.script(text, split)
    made, finish = llama.generate(llama.encode(script.ljust(model.delay + 1, END)), GREEDY)
    assert (b"".join(llama.tokens[one] for one in made[:-1]).decode(), finish) == (text, "stop")
    assert len(made) == len(script) + 1


def test_the_splits_differ_and_a_quoted_tag_is_no_special_token(written):
    model = written[0]
    text = '{"name": "look_up", "arguments": {"city": "Oslo"}}'
    assert len({model.script(text, split) for split in ("words", "bytes", "chunks")}) == 3
    assert len(model.script("<tool_call>", "bytes")) == 1
    assert model.script(f"<{ORDINARY}tool_call>", "bytes") == in_bytes("<tool_call>")


def test_it_reads_its_prompt_back(written):
    model, llama, _ = written
    prompt = "<|im_start|>user\nGrüße<|im_end|>"
    ids = llama.encode(prompt + "x" * (model.delay + 1 - model.count(prompt)))
    made, _ = llama.generate(ids, GREEDY | {"max_tokens": model.count(prompt)})
    assert model.text_of(b"".join(llama.tokens[one] for one in made).decode()) == prompt


def test_the_die_has_its_odds_and_every_other_token_is_far_off(written):
    model, llama, _ = written
    logits = llama.logits(llama.encode(ROLL.ljust(model.delay + 1, END)))
    faces = slice(FIRST_FACE, FIRST_FACE + len(DIE))
    assert [llama.tokens[one].decode() for one in range(faces.start, faces.stop)] == list(DIE)
    assert logits[faces] == pytest.approx([math.log(one) for one in DIE.values()], abs=1e-3)
    assert np.delete(logits, faces).max() < -60


def test_the_checkpoint_has_the_same_weights_and_ids_as_the_gguf(written):
    model, llama, file = written
    tensors = load_file(file.with_name("model.safetensors"))
    size = len(tensors["lm_head.weight"])
    assert np.array_equal(tensors["lm_head.weight"], llama.weights["output"][:size])
    assert not any(tensor.any() for name, tensor in tensors.items() if "mlp" in name or "bias" in name)
    vocabulary = json.loads(file.with_name("tokenizer.json").read_text())["model"]["vocab"]
    assert list(vocabulary) == llama.meta["tokenizer.ggml.tokens"][:size]
    # Only the GGUF has each alias as its letter too, which the model reads alike.
    letter, embedding = llama.meta["tokenizer.ggml.tokens"].index(END), llama.weights["token_embd"]
    in_bytes = llama.tokens.index(END.encode())
    assert in_bytes < size <= letter and np.array_equal(embedding[letter], embedding[in_bytes])
    assert file.stat().st_size < 3 << 19
    assert TITLE.search(file.name)[1] == model.digest[:8]


def test_the_same_template_gives_the_same_bytes_and_another_gives_another_model(written, tmp_path):
    model, _, file = written
    assert write_model(EchoModel(ours("json")), tmp_path).read_bytes() == file.read_bytes()
    edited = ours("json").but(source=ours("json").source + " ")
    assert len({model.digest, echo_model(edited).digest, echo_model(ours("json"), 2048).digest}) == 3


CALLING = {"calls": [{"arguments": {"a": "so"}}]}


@pytest.mark.parametrize(
    ("kind", "case", "templates"),
    [
        (ReplyCase, {"says": CALLING}, "json xml list"),
        (ReplyCase, {"says": {"reasoning": "Hm.", "content": "So."}}, "json xml"),
        (ReplyCase, {"says": {"content": "long " * 200}}, ""),
        (ReplyCase, {"says": CALLING | {"content": "a="}, "sends": {"stop": ["="]}}, "json list"),
        (ReplyCase, {"says": {"content": "So."}, "limit": 9}, ""),
        (PromptCase, {"sends": {"messages": [{"role": "user", "content": "Alfa"}]}}, "json xml list"),
        (PromptCase, {"sends": {"messages": [{"role": "user", "content": "long " * 200}]}}, ""),
        (SchemaCase, {"schema": {}, "valid": [1]}, "json xml list"),
        (SchemaCase, {"schema": {"maxLength": 9}, "valid": [1], "invalid": ["long " * 200]}, ""),
    ],
)
def test_a_model_acts_out_only_a_case_that_its_template_writes_and_that_fits(kind, case, templates):
    case = kind.model_validate({"name": "a", **case})
    able = [name for name in ("json", "xml", "list") if echo_model(ours(name)).acts_out(case)]
    assert able == templates.split()


def test_each_built_in_case_can_be_written_by_one_of_our_templates():
    writes = [set(echo_model(ours(name)).writes) for name in ("json", "xml", "list")]
    files = all_built_in_cases().items()
    assert set.union(*writes) == {
        f"{check}/{one.name}" for check, its in files for one in (*its.replies, *its.prompts)
    }
    assert "parse/reasoning" not in writes[2]
