"""Tiny models: the recipes that they are made from, and the note that is kept beside each."""

import re
from typing import Annotated, Literal, Self

from pydantic import Field, JsonValue, model_validator

from crux_contracts.model.base import Closed, Count, Filled, Name, Positive, Sha256, Words

Control = Literal[
    "rope-base", "sliding-window", "swapped-experts", "swapped-layers", "lost-state", "swapped-vision-layers"
]
Quant = Literal[
    "safetensors", "F32", "F16", "Q8_0", "Q5_0", "Q4_0", "Q6_K", "Q5_K_M", "Q4_K_M", "Q3_K_M", "Q2_K"
]
ToolRole = Literal["converter", "quantizer"]

K_BLOCK = 256
"""A K-quant packs this many weights of a row. Quantizers give narrower rows another type."""


class Vision(Closed):
    """How a model takes an image. A chat template writes `placeholder` for one.

    `tokens` are its special tokens, each with the setting that holds its id, if one does. `size` is the
    picture's width and height. `preprocessor`, `processor` and `tokenizer` go into the checkpoint's files
    of those names. `renamed` replaces the start of tensors' names.
    """

    placeholder: Filled
    tokens: Annotated[dict[Filled, Filled | None], Field(max_length=13)]
    size: Annotated[list[Annotated[int, Field(ge=8, le=1024)]], Field(min_length=2, max_length=2)]
    preprocessor: dict[str, JsonValue]
    processor: dict[str, JsonValue]
    tokenizer: dict[str, JsonValue] = {}
    renamed: dict[Filled, Filled] = {}

    @model_validator(mode="after")
    def _names_its_classes(self) -> Self:
        if "image_processor_type" not in self.preprocessor or "processor_class" not in self.processor:
            raise ValueError(
                "`preprocessor` needs an `image_processor_type`, and `processor` a `processor_class`"
            )
        return self


class Recipe(Closed):
    """A `model_type` of transformers, or `from_defaults`, one whose default configuration is shrunk, or
    `from_config`, the path of a real checkpoint's `config.json`.

    `config` holds the settings that differ from that, and `control` names the damage done to a copy. `auto`,
    the default with `from_defaults`, takes the one that suits the model.
    """

    model_type: Filled | None = None
    from_defaults: Filled | None = None
    from_config: Filled | None = None
    config: dict[str, JsonValue] = {}
    control: Control | Literal["auto"] = "rope-base"
    seed: Count = 0
    vision: Vision | None = None

    @model_validator(mode="before")
    @classmethod
    def _with_its_control(cls, data: object) -> object:
        return {"control": "auto"} | data if isinstance(data, dict) and data.get("from_defaults") else data

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if [self.model_type, self.from_defaults, self.from_config].count(None) != 2:
            raise ValueError("a recipe takes one of `model_type`, `from_defaults` and `from_config`")
        if self.vision and not self.model_type:
            raise ValueError("a recipe with `vision` takes a `model_type`")
        return self

    @property
    def origin(self) -> str | None:
        """Its model type, unless that is in a file."""
        return self.model_type or self.from_defaults

    def is_wide_enough_for(self, quant: Quant) -> bool:
        width = self.config.get("hidden_size")
        return "_K" not in quant or (isinstance(width, int) and width % K_BLOCK == 0)


class TinyModels(Closed):
    """The `tiny_models:` block of `crux.yaml`, for `models make`.

    `converter` turns the folder `{input}` into the F32 GGUF `{output}`. `quantizer` turns that file,
    `{input}`, into an `{output}` of the type `{quant}`.
    """

    converter: Words | None = None
    quantizer: Words | None = None
    recipes: dict[Name, Recipe] = {}


class Tool(Closed):
    """A converter or a quantizer, as it was when it made a model. `command` is a digest.

    `tracked` has an id for each of its files and folders that git tracks, and `untracked` digests the list of
    its other files. `replaced` names those of them that were no longer the same when the host was measured.
    """

    command: Sha256
    tracked: dict[Filled, str] = {}
    untracked: Sha256 | None = None
    replaced: list[str] = []


class Untracked(Closed):
    """The digests of a tool's files by their paths, and of the programs that it finds by their names.

    These are paths of a machine, so they stay out of evidence.
    """

    files: dict[str, Sha256] = {}
    on_path: dict[str, Sha256] = {}


class TinyName(Closed):
    """`recipe` is the digest of the one that the model was made from, and `tools` are what wrote it."""

    family: Name
    quant: Quant
    recipe: Sha256
    tools: dict[ToolRole, Tool] = {}


class TinyImage(Closed):
    """It stands `after` that many words of the prompt, and transformers makes that many `tokens` of it."""

    png: Filled
    after: Positive
    tokens: Positive


class TinyNote(TinyName):
    """`tiny.json`. The tokens of `reply` are the reference's greedy continuation of those of `prompt`.

    `words` has the id of every token in either, and of every token that the model may well choose. A start
    token is spelt as no text. `files` are the paths in its folder, which `models make` may replace.
    """

    format: Literal["crux-tiny-model/v1"] = Field(alias="schema")
    control: Control
    prompt: Annotated[list[str], Field(min_length=1)]
    reply: list[str]
    words: dict[str, Count]
    made_with: str
    image: TinyImage | None = None
    files: list[str]
    untracked: dict[ToolRole, Untracked] = {}


def tools_for(quant: Quant) -> tuple[ToolRole, ...]:
    return () if quant == "safetensors" else ("converter",) if quant == "F32" else ("converter", "quantizer")


def family_key(name: str) -> str:
    """Documents spell one family as `Qwen3-MoE`, `qwen3_moe` or `Qwen 3 MoE`."""
    return re.sub(r"[-_ ]", "", name.lower())
