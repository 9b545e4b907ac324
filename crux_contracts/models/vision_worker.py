"""What worker.py does otherwise for a model that sees. It runs in the same interpreter."""

import base64
import importlib
import io
import json
from pathlib import Path
from typing import Any

import numpy as np

Ask = dict[str, Any]

_FIRST_TOKEN = 3
"""The borrowed tokenizer has special tokens from here on that nothing uses."""
_WORDS_BEFORE = 2
_BLOCK = 8
_POSITION_GAIN = 6.0
_TEMPLATE = (
    "{% for message in messages %}{% if message.content is string %}{{ message.content }}{% else %}"
    "{% for part in message.content %}{{ part.text if part.text is defined else IMAGE }}{% endfor %}"
    "{% endif %}{% endfor %}"
)
"""Images go only through chat APIs, so this one adds nothing to the words."""


def settings(ask: Ask, of_text: Ask) -> Ask:
    """For the whole model's configuration. `of_text` are the usual settings of its language model."""
    ids = {key: _FIRST_TOKEN + at for at, key in enumerate(ask["vision"]["tokens"].values()) if key}
    return {**ask["config"], **ids, "text_config": of_text | ask["config"].get("text_config", {})}


def balance(model: Any) -> None:
    """A patch would drown its position, and a fault in that would go unseen."""
    for name, parameter in model.named_parameters():
        weights = parameter.detach().numpy()
        if weights.ndim > 3:
            weights /= np.prod(weights.shape[1:-1]) ** 0.5
        elif "pos_embed" in name or "position_embedding" in name:
            weights *= _POSITION_GAIN


def finish(folder: Path, vision: Ask) -> None:
    """Gives a saved checkpoint its tokens for images, a chat template and a processor."""
    from safetensors.numpy import load_file, save_file

    for old, new in vision["renamed"].items():
        tensors = load_file(weights := folder / "model.safetensors")
        named = {
            new + name[len(old) :] if name.startswith(old) else name: one for name, one in tensors.items()
        }
        save_file(named, weights, {"format": "pt"})
    file, of_config = folder / "tokenizer.json", folder / "tokenizer_config.json"
    spare = [one["content"] for one in json.loads(file.read_bytes())["added_tokens"][_FIRST_TOKEN:]]
    for one in (file, of_config):
        text = one.read_text("utf-8")
        for old, new in zip(spare, vision["tokens"], strict=False):
            text = text.replace(json.dumps(old), json.dumps(new))
        one.write_text(text, "utf-8")
    template = {"chat_template": _TEMPLATE.replace("IMAGE", json.dumps(vision["placeholder"]))}
    of_config.write_text(json.dumps(json.loads(of_config.read_bytes()) | vision["tokenizer"] | template))
    (folder / "processor_config.json").write_text(json.dumps(vision["processor"]))
    (folder / "preprocessor_config.json").write_text(json.dumps(vision["preprocessor"]))
    _processor(folder, vision).image_processor.save_pretrained(folder)  # A converter needs the defaults too.


def _processor(folder: Path, vision: Ask) -> Any:
    import transformers

    if not transformers.utils.is_vision_available():
        raise ValueError("a model that sees needs Pillow beside transformers")
    options = dict(vision["processor"])
    kind = getattr(transformers, options.pop("processor_class"))
    # The part for videos would need torchvision, and another library may resize otherwise.
    parts = {"get_attributes": classmethod(lambda _: ["image_processor", "tokenizer"])}
    name = f"{vision['preprocessor']['image_processor_type']}Pil"
    # From its own module: the top level takes a mention of torchvision in a docstring for a need of it.
    of_images = getattr(importlib.import_module(getattr(transformers, name).__module__), name)
    return type(kind.__name__, (kind,), parts)(
        image_processor=of_images.from_pretrained(folder),
        tokenizer=transformers.PreTrainedTokenizerFast.from_pretrained(folder),
        **options,
    )


class Seeing:
    """Stands for a text model. It puts a picture after the first words, and gives only the words' logits."""

    def __init__(self, model: Any, ask: Ask) -> None:
        from PIL import Image

        width, height = ask["vision"]["size"]
        blocks = np.random.default_rng(ask["seed"]).integers(0, 256, (height // _BLOCK, width // _BLOCK, 3))
        self._picture = Image.fromarray(blocks.astype(np.uint8)).resize((width, height), Image.BICUBIC)
        self._processor = _processor(Path(ask["folder"]), ask["vision"])
        self._placeholder = ask["vision"]["placeholder"]
        self._model = model

    def note(self) -> Ask:
        self._picture.save(file := io.BytesIO(), "PNG")
        png, tokens = base64.b64encode(file.getvalue()).decode(), self._inputs(1)["input_ids"].shape[1]
        return {"image": {"png": png, "after": _WORDS_BEFORE, "tokens": tokens}}

    def __call__(self, texts: Any, **options: Any) -> Any:
        import torch

        inputs = self._inputs(len(texts))
        size = inputs["input_ids"].shape[1]
        for name in (one for one in inputs if one.endswith("_ids")):
            around = texts if name == "input_ids" else torch.zeros_like(texts)
            parts = (around[:, :_WORDS_BEFORE], inputs[name], around[:, _WORDS_BEFORE:])
            inputs[name] = torch.cat(parts, dim=1)
        output = self._model(**inputs, **options)
        if (logits := output.logits).shape[1] > 1:
            output.logits = torch.cat([logits[:, :_WORDS_BEFORE], logits[:, _WORDS_BEFORE + size :]], dim=1)
        return output

    def _inputs(self, count: int) -> Ask:
        inputs = self._processor(
            text=[self._placeholder] * count,
            images=[[self._picture]] * count,
            add_special_tokens=False,
            return_tensors="pt",
        )
        return {name: one for name, one in inputs.items() if name != "attention_mask"}
