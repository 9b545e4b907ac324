"""The random model's files, and its place in a contract."""

import gguf
import numpy as np
import pytest
from pydantic import ValidationError
from safetensors.numpy import load_file

from crux_contracts.echo.files import write_model
from crux_contracts.echo.random_model import RandomModel, random_model
from crux_contracts.model.config import ModelSelector
from tests.support.echo import ours


def test_the_same_template_gives_the_same_bytes(tmp_path):
    first, second = (write_model(RandomModel(ours("json")), tmp_path / name) for name in "ab")
    assert first.read_bytes() == second.read_bytes()


def test_the_checkpoint_has_the_weights_of_the_gguf(tmp_path):
    reader = gguf.GGUFReader(write_model(random_model(ours("json")), tmp_path))
    in_gguf, checkpoint = (
        {one.name: one.data for one in reader.tensors},
        load_file(tmp_path / "model.safetensors"),
    )
    for theirs, own in (("attn_output", "self_attn.o_proj"), ("ffn_down", "mlp.down_proj")):
        assert np.array_equal(in_gguf[f"blk.1.{theirs}.weight"], checkpoint[f"model.layers.1.{own}.weight"])


@pytest.mark.parametrize(
    "more", [{}, {"template": "built-in", "served": "a"}, {"template": "built-in", "delay": 9}]
)
def test_it_needs_a_template_of_which_we_write_the_model(more):
    with pytest.raises(ValidationError, match="`random` goes with a `template`"):
        ModelSelector(random=True, **more)
