"""Writes an echo model as a GGUF file, as a checkpoint for transformers, and with a Modelfile for ollama."""

import json
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from crux_contracts.echo.model import CONTEXT, EchoModel
from crux_contracts.echo.ollama_formats import ollama_format
from crux_contracts.echo.template import Json
from crux_contracts.echo.vocabulary import FIRST_SPECIAL, alias
from crux_contracts.echo.weights import EPSILON

MODELFILE = "Modelfile"

_ROWS_MULTIPLE = 64
_SHOWN_BYTES = [byte for byte in range(256) if chr(byte).isprintable() and byte != 32]
_LETTERS = {byte: chr(byte) for byte in _SHOWN_BYTES} | {
    byte: chr(256 + at) for at, byte in enumerate(sorted(set(range(256)) - set(_SHOWN_BYTES)))
}
"""How a byte-level vocabulary spells each byte."""
_BYTES = {letter: byte for byte, letter in _LETTERS.items()}


def write_model(model: EchoModel, folder: Path) -> Path:
    """Returns the GGUF file. The folder itself is the checkpoint."""
    files, gguf = Files(model), folder / f"{model.title}.gguf"
    files.write_checkpoint(folder)
    files.write_gguf(gguf)
    (folder / MODELFILE).write_bytes(_modelfile(model, gguf.name).encode())
    return gguf


def _modelfile(model: EchoModel, gguf: str) -> str:
    lines = [
        f"FROM ./{gguf}",
        *(f"PARAMETER {one}" for one in (f"num_ctx {CONTEXT}", "num_thread 1", "repeat_penalty 1")),
    ]
    if name := ollama_format(model.template.source):
        lines += [f"RENDERER {name}", f"PARSER {name}"]
    return "\n".join(lines) + "\n"


def spelt(token: bytes) -> str:
    return "".join(_LETTERS[byte] for byte in token)


def unspelt(token: str) -> bytes | None:
    """None for a token that is not spelt in bytes."""
    return bytes(map(_BYTES.__getitem__, token)) if _BYTES.keys() >= set(token) else None


class Files:
    """Ids run through the ordinary tokens, the aliases with their first two bytes, and the added tokens.

    The added ones are last, since transformers numbers them after the rest.
    """

    def __init__(self, model: EchoModel) -> None:
        self._model, self._template, vocabulary = model, model.template, model.vocabulary
        self._added = vocabulary.added
        aliases = [alias(number).encode() for number in range(len(vocabulary.tokens))]
        stems = list(dict.fromkeys(one[:2] for one in aliases))
        self._merges = [f"{spelt(one[:-1])} {spelt(one[-1:])}" for one in (*stems, *aliases)]
        names = list(map(spelt, vocabulary.tokens))
        names[FIRST_SPECIAL : FIRST_SPECIAL + len(self._added)] = self._added
        ordinary = [*names[:FIRST_SPECIAL], *names[FIRST_SPECIAL + len(self._added) :]]
        ordinary = list(dict.fromkeys([*ordinary, *map(spelt, (*stems, *aliases))]))
        spare = [f"[spare{number}]" for number in range(-len(ordinary + self._added) % _ROWS_MULTIPLE)]
        self._ids = {name: at for at, name in enumerate([*ordinary, *spare, *self._added])}
        pairs = [(self._ids[name], self._ids[spelt(one)]) for name, one in zip(names, aliases, strict=True)]
        self._partners = dict(pairs) | {second: first for first, second in pairs}
        self._unpaired = next(at for at in self._ids.values() if at not in self._partners)
        self._letters = {one.decode(): self._ids[spelt(one)] for one in aliases}

    @cached_property
    def _tensors(self) -> dict[str, np.ndarray]:
        return self._model.tensors(len(self._ids), self._partners)

    def _with_letters(self) -> tuple[list[str], dict[str, np.ndarray]]:
        """Each alias again, spelt as its letter, for a server such as apr's that looks text up as it is.

        The model reads these as it does the aliases, and never writes one.
        """
        spare = [f"[unused{number}]" for number in range(-len(self._letters) % _ROWS_MULTIPLE)]
        embedding, head = (self._tensors[f"{one}.weight"] for one in ("model.embed_tokens", "lm_head"))
        rows = [*self._letters.values(), *[0] * len(spare)]
        never = head[[self._unpaired] * len(rows)]
        more = {
            "model.embed_tokens.weight": np.concatenate([embedding, embedding[rows]]),
            "lm_head.weight": np.concatenate([head, never]),
        }
        return [*self._letters, *spare], self._tensors | more

    def write_gguf(self, path: Path) -> None:
        import gguf

        letters, weights = self._with_letters()
        writer, template = gguf.GGUFWriter(path, "llama"), self._template
        shape = self._model.shape
        writer.add_name(
            "crux-echo"
        )  # llama.cpp expects more tokens of a model that is named for some families.
        writer.add_file_type(gguf.LlamaFileType.ALL_F32)
        writer.add_context_length(CONTEXT)
        writer.add_vocab_size(len(weights["lm_head.weight"]))
        for add in (writer.add_embedding_length, writer.add_feed_forward_length):
            add(shape.width)
        writer.add_block_count(shape.layers)
        writer.add_head_count(shape.heads)
        writer.add_head_count_kv(shape.kv_heads)
        writer.add_rope_dimension_count(shape.head_width)
        writer.add_rope_freq_base(shape.rope_base)
        writer.add_layer_norm_rms_eps(EPSILON)
        self._add_tokenizer(writer, letters)
        writer.add_chat_template(template.source)
        names = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, shape.layers)
        for name, tensor in weights.items():
            if name.endswith(("q_proj.weight", "k_proj.weight")):  # GGUF keeps each pair of RoPE together.
                halves = tensor.reshape(-1, 2, shape.head_width // 2, shape.width)
                tensor = halves.swapaxes(1, 2).reshape(tensor.shape)
            writer.add_tensor(str(names.get_name(name, try_suffixes=(".weight",))), tensor)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()

    def _add_tokenizer(self, writer: Any, letters: list[str]) -> None:
        import gguf

        template, kinds = self._template, gguf.TokenType
        writer.add_tokenizer_model("gpt2")
        writer.add_tokenizer_pre("qwen2")
        writer.add_token_list([*self._ids, *letters])
        kind_of = dict.fromkeys(self._added, kinds.USER_DEFINED) | dict.fromkeys(
            template.hidden, kinds.CONTROL
        )
        writer.add_token_types(
            [kind_of.get(name, kinds.NORMAL) for name in self._ids] + [kinds.UNUSED] * len(letters)
        )
        writer.add_token_merges(self._merges)
        writer.add_bos_token_id(self._ids[template.start])
        writer.add_eos_token_id(self._ids[template.end])
        writer.add_add_bos_token(template.adds_start)

    def write_checkpoint(self, folder: Path) -> Path:
        """Returns the file of its weights."""
        folder.mkdir(parents=True, exist_ok=True)
        texts = {f"{name}.json": json.dumps(content) for name, content in self.side_files().items()}
        for name, text in (texts | {"chat_template.jinja": self._template.source}).items():
            (folder / name).write_bytes(text.encode())
        (weights := folder / "model.safetensors").write_bytes(self.safetensors())
        return weights

    def safetensors(self) -> bytes:
        """As Qwen2, which is Llama with biases, since `transformers serve` parses no calls for a Llama."""
        from safetensors.numpy import save

        biases = {
            name.replace(".weight", ".bias"): np.zeros(len(tensor), "<f4")
            for name, tensor in self._tensors.items()
            if name.endswith(("q_proj.weight", "k_proj.weight", "v_proj.weight"))
        }
        return save(self._tensors | biases, {"format": "pt"})

    def side_files(self) -> dict[str, Json]:
        template, shape = self._template, self._model.shape
        ends = {"bos_token_id": self._ids[template.start], "eos_token_id": self._ids[template.end]}
        sizes = dict.fromkeys(("hidden_size", "intermediate_size"), shape.width) | {
            "head_dim": shape.head_width
        }
        counts = {
            "num_hidden_layers": shape.layers,
            "num_attention_heads": shape.heads,
            "num_key_value_heads": shape.kv_heads,
        }
        return {
            "config": {
                "architectures": ["Qwen2ForCausalLM"],
                "model_type": "qwen2",
                **sizes,
                **counts,
                **ends,
                "hidden_act": "silu",
                "rms_norm_eps": EPSILON,
                "rope_theta": shape.rope_base,
                "max_position_embeddings": CONTEXT,
                "vocab_size": len(self._ids),
                "tie_word_embeddings": False,
                "torch_dtype": "float32",
            },
            "generation_config": {
                **ends,
                "eos_token_id": [self._ids[one] for one in (template.end, *template.other_ends)],
                "do_sample": True,  # or `transformers serve` never samples
            },
            "tokenizer_config": {
                "tokenizer_class": "PreTrainedTokenizerFast",
                "bos_token": template.start,
                **dict.fromkeys(("eos_token", "pad_token"), template.end),
                "unk_token": None,
                "clean_up_tokenization_spaces": False,
            },
            "tokenizer": self._tokenizer(),
        }

    def _tokenizer(self) -> Json:
        start = self._template.start
        by_bytes = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": False}
        as_written = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
        first, second = ({"Sequence": {"id": name, "type_id": 0}} for name in "AB")
        opening = [{"SpecialToken": {"id": start, "type_id": 0}}] if self._template.adds_start else []
        return {
            "version": "1.0",
            "added_tokens": [
                {"id": self._ids[one], "content": one, "special": one in self._template.hidden, **as_written}
                for one in self._added
            ],
            "pre_tokenizer": by_bytes,
            "post_processor": {
                "type": "TemplateProcessing",
                "single": [*opening, first],
                "pair": [*opening, first, second],
                "special_tokens": {start: {"id": start, "ids": [self._ids[start]], "tokens": [start]}},
            },
            "decoder": by_bytes,
            "model": {"type": "BPE", "vocab": self._ids, "merges": self._merges},
        }
