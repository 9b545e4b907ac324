"""One family's tiny models, each in a folder with its damaged copy and its reference logits."""

import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from crux_contracts.documents.model_layout import (
    TINY_CONTROL,
    TINY_DRAFT,
    TINY_NOTE,
    TINY_REFERENCE,
    projector_beside,
)
from crux_contracts.measure.model_facts import model_facts
from crux_contracts.model.tiny import Quant, Recipe, TinyModels, TinyNote, ToolRole, tools_for
from crux_contracts.model.tiny_check import DECODED_STEPS
from crux_contracts.models.dequantize import write_changed_rows
from crux_contracts.models.folders import ROWS, contents, folder_of, remove_model
from crux_contracts.models.identity import Identity
from crux_contracts.models.projector import write_projector
from crux_contracts.models.shrink import shrink_defaults
from crux_contracts.models.tools import NotMade, Tools

_GGUF = "model.gguf"
_SPECIAL_TOKENS = {"bos_token_id": 1, "eos_token_id": 2, "pad_token_id": 2}


class Order(NamedTuple):
    """The recipe has no `from_config`. `digest` is of it as written, and `typed` are the user's settings."""

    family: str
    recipe: Recipe
    digest: str
    quants: Sequence[Quant]
    typed: Sequence[str]


class Setting(NamedTuple):
    """What all families share. A recipe `from_defaults` gets the first of `tokenizers` that converts."""

    folder: Path
    tokenizer: Path
    tokenizers: Sequence[Path]
    commands: TinyModels
    identities: Mapping[ToolRole, Identity]


def make_family(order: Order, setting: Setting, tools: Tools) -> list[str]:
    """Returns the typed settings that transformers does not know.

    With `NotMade`, the old models go too, or a broken converter would pass on what it wrote before.
    """
    targets = {quant: folder_of(setting.folder, order.family, quant) for quant in order.quants}
    with tempfile.TemporaryDirectory(prefix=TINY_DRAFT, dir=setting.folder) as made:
        try:
            unknown = _make_in(Path(made), order, setting, tools)
        except NotMade:
            for target in targets.values():
                remove_model(target)
            raise
        for quant, target in targets.items():
            remove_model(target)
            Path(made, quant).rename(target)
    return [key for key in unknown if key in order.typed]


def _make_in(made: Path, order: Order, setting: Setting, tools: Tools) -> Sequence[str]:
    checkpoint, full, rows = made / "safetensors", made / "F32", made / ROWS
    tokenizer, built = _with_a_tokenizer(made, order, setting, tools)
    shared = {"folder": checkpoint, "tokenizer": tokenizer, "seed": order.recipe.seed}
    shared |= order.recipe.model_dump(include={"vision"})
    shared["is_from_defaults"] = bool(order.recipe.from_defaults)
    if order.recipe.control == "auto":
        order = order._replace(recipe=order.recipe.but(control=built["control"]))
    for quant in order.quants:
        folder = made / quant
        if is_copy := folder not in (checkpoint, full):
            for source, output in _with_control(full, folder):
                tools.write(
                    "quantizer", setting.commands.quantizer or [], source / _GGUF, output / _GGUF, quant
                )
                _require_type("quantizer", output / _GGUF, quant)
                if order.recipe.vision:
                    shutil.copy(projector_beside(source / _GGUF), output)
            write_changed_rows(full / _GGUF, folder / _GGUF, rows)
        more = {
            "rows": rows if is_copy else None,
            "file": folder / TINY_REFERENCE,
            "tokens": 1 + DECODED_STEPS,
        }
        used = {role: setting.identities[role] for role in tools_for(quant)}
        _write_note(folder, order, quant, tools.ask("reference", **shared, **more), used)
    return list(built["unknown"])


def _with_a_tokenizer(made: Path, order: Order, setting: Setting, tools: Tools) -> tuple[Path, Any]:
    """Writes the checkpoint, and the F32 file if one is needed. Also gives what transformers said."""
    checkpoint, full, recipe, reasons = made / "safetensors", made / "F32", order.recipe, []
    config = recipe.config
    if recipe.from_defaults:
        config = shrink_defaults(**tools.ask("defaults", model_type=recipe.origin)) | config
    for tokenizer in setting.tokenizers if recipe.from_defaults else [setting.tokenizer]:
        built = tools.ask(
            "build",
            folder=checkpoint,
            damaged=checkpoint / TINY_CONTROL,
            tokenizer=tokenizer,
            special_tokens=_SPECIAL_TOKENS,
            model_type=recipe.origin,
            config=config,
            is_from_defaults=bool(recipe.from_defaults),
            **recipe.model_dump(include={"control", "seed", "vision"}),
        )
        try:
            for source, output in (
                _with_control(checkpoint, full) if {*order.quants} - {"safetensors"} else ()
            ):
                tools.write("converter", setting.commands.converter or [], source, output / _GGUF, "F32")
                _require_type("converter", output / _GGUF, "F32")
                if recipe.vision:
                    write_projector(setting.commands.converter or [], source, output / _GGUF, tools)
        except NotMade as error:
            reasons.append(str(error))
            shutil.rmtree(checkpoint)
            shutil.rmtree(full)
        else:
            return tokenizer, built
    raise NotMade("; with another tokenizer, ".join(dict.fromkeys(reasons)))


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


def _write_note(
    folder: Path, order: Order, quant: Quant, reference: dict[str, Any], used: Mapping[ToolRole, Identity]
) -> None:
    fields = {"schema": "crux-tiny-model/v1", "family": order.family, "quant": quant, "recipe": order.digest}
    made = {
        "control": order.recipe.control,
        "files": sorted([TINY_NOTE, *contents(folder)]),
        "tools": {role: one.tool for role, one in used.items()},
        "untracked": {role: one.untracked for role, one in used.items()},
    }
    note = TinyNote.model_validate({**fields, **reference, **made})
    (folder / TINY_NOTE).write_text(note.model_dump_json())
