"""Writes a tokenizer's model as a checkpoint, and as a GGUF if it is for one."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from crux_contracts.echo.files import Files
from crux_contracts.echo.template import Json
from crux_contracts.echo.tokenizing.corpus import CODES, MARK
from crux_contracts.echo.tokenizing.model import END, LETTERS, TokenizerModel
from crux_contracts.echo.vocabulary import FIRST_SPECIAL
from crux_contracts.echo.weights import never_written


def write_tokenizer_model(model: TokenizerModel, folder: Path) -> Path:
    """Returns the file of its weights. The folder itself is the checkpoint."""
    files = _TokenizerFiles(model)
    checkpoint = files.write_checkpoint(folder)
    if model.form:
        files.write_gguf(folder / f"{model.title}.gguf")
    return folder / f"{model.title}.gguf" if model.form else checkpoint


class _TokenizerFiles(Files):
    def __init__(self, model: TokenizerModel) -> None:
        self._model, self._template, self._own = model, model.template, model
        self._ids = model.reference.vocabulary

    @cached_property
    def _tensors(self) -> dict[str, np.ndarray]:
        """Those of an echo model whose tokens are the codes, each its own partner. They follow the die's."""
        rows = range(FIRST_SPECIAL, FIRST_SPECIAL + len(LETTERS))
        small = self._model.tensors(rows.stop, {one: one for one in rows})
        codes = np.arange(max(self._ids.values()) + 1) % CODES
        codes[self._ids[MARK]] = CODES
        head = never_written(len(codes))
        head[[self._ids[one] for one in LETTERS]] = small["lm_head.weight"][rows]
        embedding = small["model.embed_tokens.weight"][rows][codes]
        return small | {"model.embed_tokens.weight": embedding, "lm_head.weight": head}

    def _with_letters(self) -> tuple[list[str], dict[str, np.ndarray]]:
        return [], self._tensors

    def _add_tokenizer(self, writer: Any, letters: list[str]) -> None:
        form = self._own.form
        assert form
        form.add_to(writer)
        writer.add_bos_token_id(self._ids[END] if form.start is None else form.start)
        writer.add_eos_token_id(self._ids[END])
        writer.add_add_bos_token(form.start is not None)

    def safetensors(self) -> bytes:
        from safetensors.numpy import save

        return save(self._tensors, {"format": "pt"})

    def side_files(self) -> dict[str, Json]:
        """As a Llama, since transformers gives a Qwen2 the pre-tokenizer of that family."""
        files = super().side_files()
        files["config"] |= {"architectures": ["LlamaForCausalLM"], "model_type": "llama"}
        files["config"]["vocab_size"] = len(self._tensors["lm_head.weight"])
        return files

    def _tokenizer(self) -> Json:
        return self._own.reference.described
