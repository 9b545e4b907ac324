"""The tiny models of `check --families`, which are kept in the user's cache until what made them changes."""

import json
import shutil
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from crux_contracts.digest import digest_data, digest_file
from crux_contracts.documents.model_layout import TINY_LOCK, json_object, tiny_note
from crux_contracts.model.tiny import Quant, Recipe, TinyModels, tools_for
from crux_contracts.models.catalogue import Family, chosen_families, transformers_version
from crux_contracts.models.folders import folder_of
from crux_contracts.models.identity import identify_tool
from crux_contracts.models.make import make_all, order_for
from crux_contracts.models.tools import Tools, hf_python
from crux_contracts.plan.recipes import recipes_of
from crux_contracts.project.tree import FolderTree
from crux_contracts.system.atomic import exclusive, write_atomic
from crux_contracts.system.cache import cache_file

_KEYS = "made.json"
_SKIP_IN_BACKUPS = b"Signature: 8a477f597d28d172789f06886806bc55\n"


class Made(NamedTuple):
    """`failed` says why each family could not be made, and `left_out` has those that were not tried."""

    folder: Path
    quant: Quant
    recipes: dict[str, Recipe]
    failed: dict[str, str]
    left_out: Sequence[Family]
    unseen: Sequence[str]
    """The families that see, if the server cannot."""


def cached_models(
    names: Sequence[str], commands: TinyModels, tell: Callable[[str], None], *, sees: bool
) -> Made:
    """F32 files if there is a converter, and else checkpoints. Only a server that `sees` gets the families
    that do. Raises `CannotJudge`."""
    quant: Quant = "F32" if commands.converter else "safetensors"
    tree, failed = FolderTree(Path()), dict[str, str]()
    # The run has a project of its own, so no file of the converter counts as tracked.
    identities = {
        role: identify_tool(getattr(commands, role), tree, tracks=False) for role in tools_for(quant)
    }
    ours = [digest_file(file) for file in sorted(Path(__file__).parent.glob("*.py"))]
    folder = cache_file("tiny-models", digest_data([commands.converter, hf_python()])[:16])
    with closing(Tools()) as tools:
        recipes, left_out = chosen_families(names, recipes_of(None), commands, tools)
        unseen = [family for family, one in recipes.items() if one.vision and not sees]
        recipes = {family: one for family, one in recipes.items() if family not in unseen}
        of_tools = [[part.model_dump() for part in one] for one in identities.values()]
        makers = [ours, transformers_version(tools), of_tools]
        orders = [order_for(family, recipe, [quant]) for family, recipe in recipes.items()]
        wanted = {one.family: digest_data([one.digest, makers]) for one in orders}
        write_atomic(folder / "CACHEDIR.TAG", _SKIP_IN_BACKUPS)
        with exclusive(folder / f"{_KEYS}{TINY_LOCK}"):
            keys = json_object(folder / _KEYS)
            stale = [
                one
                for one in orders
                if keys.get(one.family) != wanted[one.family]
                or not _is_whole(folder_of(folder, one.family, quant))
            ]
            for one in stale:
                shutil.rmtree(folder_of(folder, one.family, quant), ignore_errors=True)
            if stale:
                tell(f"making {len(stale)} of {len(orders)} tiny models in {folder}")
            with closing(make_all(folder, stale, commands, identities, tools)) as results:
                for order, why, _ in results:
                    tell(f"{order.family}: {'failed' if why else 'made'}")
                    failed |= {order.family: why} if why else {}
                    keys[order.family] = None if why else wanted[order.family]
                    write_atomic(folder / _KEYS, json.dumps(keys).encode())
    made = {family: recipe for family, recipe in recipes.items() if family not in failed}
    return Made(folder, quant, made, failed, left_out, unseen)


def _is_whole(folder: Path) -> bool:
    """Programs that clean caches remove single files."""
    names = tiny_note(folder).get("files") or ()
    return bool(names) and all((folder / str(name)).exists() for name in names)
