"""One family's tiny models, each in a folder with its damaged copy and its reference logits."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from crux_contracts.documents.model_layout import TINY_CONTROL, TINY_NOTE, TINY_REFERENCE
from crux_contracts.measure.model_facts import model_facts
from crux_contracts.measure.tiny.dequantize import write_changed_rows
from crux_contracts.measure.tiny.tools import NotMade, Transformers, write_with
from crux_contracts.model.tiny import Quant, Recipe, TinyModels, TinyNote
from crux_contracts.model.tiny_check import DECODED_STEPS

_GGUF = "model.gguf"
_SPECIAL_TOKENS = {"bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 2}


class Order(NamedTuple):
    """The recipe has a `model_type`. `typed` are the keys of its `config` that someone wrote."""

    family: str
    recipe: Recipe
    quants: Sequence[Quant]
    typed: Sequence[str]


class Workshop(NamedTuple):
    folder: Path
    tokenizer: Path
    commands: TinyModels


def folder_of(root: Path, family: str, quant: Quant) -> Path:
    return root / f"{family}-{quant}".lower()


def make_family(order: Order, shop: Workshop, transformers: Transformers) -> list[str]:
    """Returns the typed settings that transformers does not know. Raises `NotMade`."""
    recipe = order.recipe
    for quant in order.quants:  # If making fails, an old model must not be measured in its place.
        shutil.rmtree(folder_of(shop.folder, order.family, quant), ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=".making-", dir=shop.folder) as made:
        checkpoint, rows = Path(made, "safetensors"), Path(made, "rows.npz")
        shared = {"folder": checkpoint, "tokenizer": shop.tokenizer, "seed": recipe.seed}
        built = transformers.ask(
            "build",
            **shared,
            damaged=checkpoint / TINY_CONTROL,
            special_tokens=_SPECIAL_TOKENS,
            **recipe.model_dump(include={"model_type", "config", "control"}),
        )
        full = Path(made, "F32")
        if set(order.quants) - {"safetensors"}:
            for source, output in _with_control(checkpoint, full):
                write_with("converter", shop.commands.converter or [], source, output / _GGUF, "F32")
                _require_type("converter", output / _GGUF, "F32")
        for quant in order.quants:
            folder, is_copy = Path(made, quant), quant not in ("safetensors", "F32")
            for source, output in _with_control(full, folder) if is_copy else ():
                write_with("quantizer", shop.commands.quantizer or [], source / _GGUF, output / _GGUF, quant)
                _require_type("quantizer", output / _GGUF, quant)
            if is_copy:
                write_changed_rows(full / _GGUF, folder / _GGUF, rows)
            reference = transformers.ask(
                "reference",
                **shared,
                rows=rows if is_copy else None,
                file=folder / TINY_REFERENCE,
                tokens=1 + DECODED_STEPS,
            )
            _write_note(folder, order, quant, reference)
        for quant in order.quants:
            Path(made, quant).rename(folder_of(shop.folder, order.family, quant))
    return [key for key in built["unknown"] if key in order.typed]


def _with_control(source: Path, output: Path) -> Iterator[tuple[Path, Path]]:
    yield source, output
    yield source / TINY_CONTROL, output / TINY_CONTROL


def _require_type(role: str, file: Path, quant: Quant) -> None:
    facts: dict[str, Any] = model_facts([file])
    if why := facts.get("unreadable"):
        raise NotMade(f"the {role} wrote a file that cannot be read: {why}")
    types = set(facts["tensor_types"])
    if quant.removesuffix("_M") not in types or (quant == "F32" and len(types) > 1):
        raise NotMade(f"the {role} must write {quant}, and wrote {', '.join(sorted(types)) or 'no tensor'}")


def _write_note(folder: Path, order: Order, quant: Quant, reference: dict[str, Any]) -> None:
    names = {"schema": "crux-tiny-model/v1", "family": order.family, "quant": quant}
    note = TinyNote.model_validate(names | {"control": order.recipe.control} | reference)
    (folder / TINY_NOTE).write_text(note.model_dump_json())
