"""The wide echo model, its draft and the LoRA, run by a Llama that knows nothing of them."""

import hashlib
import json
import math

import numpy as np
import pytest
from safetensors.numpy import load_file

from crux_contracts.echo.companions import DraftModel, WideModel
from crux_contracts.echo.files import write_model
from crux_contracts.echo.model import echo_model
from crux_contracts.echo.random_model import random_model
from crux_contracts.echo.vocabulary import DIE, FIRST_FACE, ROLL, in_bytes
from crux_contracts.measure.variant_files import write_draft, write_lora
from tests.support.echo import ours
from tests.support.echo_double import Llama

TEXT = "The quick brown fox jumps over a dog, Zoë! 0123456789"


def logits_of(folder, ids, weights):
    """Of a checkpoint, at each position."""
    config = json.loads((folder / "config.json").read_text())
    size, count = config["head_dim"], len(ids)
    turns = np.exp(
        1j * np.arange(count)[:, None] * config["rope_theta"] ** (-np.arange(size // 2) / (size // 2))
    )

    def norm(values, name):
        return values / np.sqrt((values**2).mean(-1, keepdims=True) + 1e-6) * weights[f"{name}.weight"]

    hidden = weights["model.embed_tokens.weight"][ids]
    for layer in (f"model.layers.{at}" for at in range(config["num_hidden_layers"])):
        normed = norm(hidden, f"{layer}.input_layernorm")
        parts = (normed @ weights[f"{layer}.self_attn.{one}_proj.weight"].T for one in "qkv")
        heads = (one.reshape(count, -1, size).swapaxes(0, 1) for one in parts)
        query, keys, values = (one.repeat(config["num_attention_heads"] // len(one), 0) for one in heads)
        query, keys = ((one[..., : size // 2] + 1j * one[..., size // 2 :]) * turns for one in (query, keys))
        scores = (query @ keys.conj().swapaxes(1, 2)).real / math.sqrt(size) - 1e9 * np.triu(
            np.ones(count), 1
        )
        shares = np.exp(scores - scores.max(-1, keepdims=True))
        mixed = (shares / shares.sum(-1, keepdims=True) @ values).swapaxes(0, 1).reshape(count, -1)
        hidden = hidden + mixed @ weights[f"{layer}.self_attn.o_proj.weight"].T
    return norm(hidden[-len(TEXT.encode()) - 1 :], "model.norm") @ weights["lm_head.weight"].T


class Written:
    def __init__(self, model, folder):
        self.file, self.folder = write_model(model, folder), folder
        self.weights = load_file(folder / "model.safetensors")
        llama = Llama(self.file)  # Its tokenizer gives the further ids that only the GGUF has.
        self.weights["model.embed_tokens.weight"] = llama.weights["token_embd"]
        self.ids = llama.encode(in_bytes(TEXT) + ROLL) + [0] * model.delay

    def says(self, changed=None):
        """The share of the text that it gets right, and the logprobs of a roll of its die."""
        logits = logits_of(self.folder, self.ids, self.weights | (changed or {}))
        wanted = np.array(list(TEXT.encode()))
        is_right = (logits[:-1].argmax(-1) == wanted) & (
            np.sort(logits[:-1])[:, -2] < logits[:-1].max(-1) - 30
        )
        return is_right.mean(), (logits[-1] - np.logaddexp.reduce(logits[-1]))[FIRST_FACE:][: len(DIE)]


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    return Written(WideModel(echo_model(ours("json"))), tmp_path_factory.mktemp("wide"))


def test_the_model_with_one_layer_keeps_its_bytes(tmp_path):
    """Stored receipts name it by a digest that is not of its file."""
    file = write_model(echo_model(ours("json")), tmp_path)
    assert hashlib.sha256(file.read_bytes()).hexdigest()[:16] == "d058180193286910"


def test_the_wide_model_is_exact(wide):
    right, die = wide.says()
    assert (right, die) == (1, pytest.approx([math.log(one) for one in DIE.values()], abs=1e-3))


@pytest.mark.parametrize(
    ("layers", "heads"), [*(([at], range(4)) for at in range(3)), *((range(3), [at]) for at in range(4))]
)
def test_it_needs_each_layer_and_each_head(wide, layers, heads):
    kept = np.repeat([at not in heads for at in range(4)], 64)
    names = [f"model.layers.{at}.self_attn.o_proj.weight" for at in layers]
    assert wide.says({name: wide.weights[name] * kept for name in names})[0] < 0.5


def test_the_draft_is_mostly_right_and_has_another_die(tmp_path):
    right, die = Written(DraftModel(echo_model(ours("json"))), tmp_path).says()
    assert 0.6 < right < 0.9
    assert die == pytest.approx([math.log(one) for one in reversed(DIE.values())], abs=1e-3)


def test_the_lora_spoils_the_reply_unless_its_scale_is_zero(wide, tmp_path):
    adapter = load_file(write_lora(wide.folder, tmp_path) / "adapter_model.safetensors")
    name = "model.layers.2.self_attn.o_proj"
    first, second = (adapter[f"base_model.model.{name}.lora_{one}.weight"] for one in "AB")
    assert wide.says({f"{name}.weight": wide.weights[f"{name}.weight"] + second @ first})[0] < 0.1


def test_the_draft_of_other_weights_lacks_only_the_last_mlp_and_leaves_them_as_they_are(tmp_path):
    import gguf

    file = write_model(random_model(ours("json")), tmp_path / "model")
    before = {one.name: one.read_bytes() for one in file.parent.iterdir()}
    ours_, theirs = (gguf.GGUFReader(one).tensors for one in (file, write_draft(file, tmp_path / "gguf")))
    changed = [b for a, b in zip(ours_, theirs, strict=True) if not np.array_equal(a.data, b.data)]
    assert [(one.name, one.data.any()) for one in changed] == [("blk.1.ffn_down.weight", False)]
    was, now = (
        load_file(one / "model.safetensors")
        for one in (file.parent, write_draft(file.parent, tmp_path / "hf"))
    )
    assert [name for name in was if not np.array_equal(was[name], now[name])] == [
        "model.layers.1.mlp.down_proj.weight"
    ]
    assert {one.name: one.read_bytes() for one in file.parent.iterdir()} == before
