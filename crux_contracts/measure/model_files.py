"""The model files on this machine."""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from crux_contracts import __version__
from crux_contracts.digest import digest_data
from crux_contracts.documents.json_values import dig
from crux_contracts.documents.model_layout import (
    MODEL_SUFFIXES,
    PART,
    TINY_CONTROL,
    TINY_DRAFT,
    TINY_NOTE,
    is_projector,
    projector_beside,
    side_files,
    tiny_files,
    tiny_note,
)
from crux_contracts.errors import CannotJudge
from crux_contracts.measure.model_facts import model_facts
from crux_contracts.model.inventory import ModelFile
from crux_contracts.model.tiny import TinyName, Untracked
from crux_contracts.project.tiny_tools import as_seen_here
from crux_contracts.system.cache import Stamp, about_files, cached_digest, stamp

if TYPE_CHECKING:
    from crux_contracts.echo.model import EchoModel

MODELS_VARIABLE = "CRUX_MODELS"
# Raise it when the same files come to give other facts, or the cache would keep the old ones.
_FACTS_REVISION = 2


class LocalModel(NamedTuple):
    """`parts` is one file, or all the files of a model that is split as `NAME-00001-of-00003.gguf`."""

    entry: ModelFile
    parts: list[Path]
    stamps: dict[Path, Stamp]
    echo: "EchoModel | None" = None

    def is_unchanged(self) -> bool:
        try:
            return not self.stamps or self.stamps == _stamps([*self.parts, *(_beside(self.parts[0]) or [])])
        except OSError:
            return False


def served_model(name: str, others: Sequence[str] = ()) -> LocalModel:
    """Its cells have the last part of its name, unless one of the `others` ends in the same."""
    short = name.rpartition("/")[2]
    is_shared = any(one != name and one.rpartition("/")[2] == short for one in others)
    file = name.strip("/").replace("/", "_") if is_shared else short
    entry = ModelFile(file=file or "model", sha256=digest_data({"served": name}), bytes=0, served=name)
    return LocalModel(entry, [], {})


def find_models(folders: Sequence[Path], root: Path) -> list[LocalModel]:
    """The models below `folders`, else below those in CRUX_MODELS, else in `root` and its `models/`."""
    named = folders or [Path(name) for name in os.environ.get(MODELS_VARIABLE, "").split(os.pathsep) if name]
    if named:
        files = [found for folder in named for found in _below(_direct(folder.expanduser()))]
    else:
        root = _direct(root)
        files = [(file.name, file) for file in root.glob("*") if _is_model(file.name) and not file.is_dir()]
        files += _below(root / "models") if (root / "models").is_dir() else []
    groups: dict[tuple[Path, str], dict[str, Path]] = {}
    for name, file in sorted(files):
        if any(part.startswith(TINY_DRAFT) for part in file.parts) or is_projector(file):
            continue
        groups.setdefault((file.parent, PART.sub(r"-of-\1\2", file.name)), {})[name] = file
    models: dict[str, LocalModel] = {}
    for group in groups.values():
        model = _examine(min(group), sorted(set(group.values())), root.resolve())
        twin = models.setdefault(model.entry.file, model)
        if (twin.entry.sha256, twin.entry.side_files) != (model.entry.sha256, model.entry.side_files):
            raise CannotJudge(
                f"{twin.parts[0]} and {model.parts[0]} differ, and both would be listed as {twin.entry.file}",
                "Rename one, or name a folder above both.",
            )
    return list(models.values())


def _direct(path: Path) -> Path:
    """Absolute, and with no `..`. Links after the last one stay, as a link may give a model its name."""
    parts = path.absolute().parts
    cut = max((at + 1 for at, part in enumerate(parts) if part == ".."), default=1)
    return Path(os.path.realpath(Path(*parts[:cut])), *parts[cut:])


def _stamps(files: Sequence[Path]) -> dict[Path, Stamp]:
    return {file: stamp(file) for file in files}


def _is_model(name: str) -> bool:
    return name.lower().endswith(MODEL_SUFFIXES) and not name.startswith(".")


def _below(folder: Path) -> Iterator[tuple[str, Path]]:
    if folder.is_file() and _is_model(folder.name):
        yield folder.name, folder
        return
    seen = set()
    for parent, folders, names in os.walk(folder, onerror=_refuse, followlinks=True):
        seen.add(Path(parent).resolve())
        folders[:] = sorted(
            name for name in folders if not name.startswith(".") and Path(parent, name).resolve() not in seen
        )
        if TINY_CONTROL in folders and tiny_note(Path(parent)):
            folders.remove(TINY_CONTROL)
        for name in filter(_is_model, names):
            yield Path(parent, name).relative_to(folder).as_posix(), Path(parent, name)


def _refuse(error: OSError) -> None:
    raise CannotJudge(
        f"cannot look for models in {error.filename}: {error.strerror}",
        f"Name the folder of model files with --models DIR or {MODELS_VARIABLE}.",
    )


def _examine(name: str, parts: list[Path], root: Path) -> LocalModel:
    try:
        beside = _beside(parts[0])
        stamps = _stamps([*parts, *(beside or [])])
        if irregular := next((part for part in parts if not part.is_file()), None):
            raise CannotJudge(f"the model {irregular} is not a regular file")
        digests = [cached_digest(part) for part in parts]
        named = {file.relative_to(parts[0].parent).as_posix(): cached_digest(file) for file in beside or []}
        kind = f"models-{__version__}-{_FACTS_REVISION}"
        # The cache knows a file by what its links lead to, and the facts also depend on the name.
        kind += f"/{digest_data([part.name for part in parts])[:12]}"
        facts = about_files(kind, list(stamps), lambda: json.dumps(model_facts(parts)))
    except OSError as error:
        raise CannotJudge(
            f"cannot read the model {error.filename or parts[0]}: {error.strerror}",
            "Fix the file or the link, or move it out of the models folder.",
        ) from error
    entry = ModelFile(
        file=os.fsencode(name).decode(errors="replace"),
        sha256=digests[0] if len(digests) == 1 else digest_data(digests),
        side_files=None if beside is None else digest_data(named),
        bytes=sum(stamps[part][0] for part in parts),
        tiny=_tiny_name(parts[0], root),
        **json.loads(facts),
    )
    return LocalModel(entry, parts, stamps)


def _beside(model: Path) -> list[Path] | None:
    own, tiny = side_files(model), tiny_files(model)
    if projector_beside(model).is_file():
        own = [*(own or []), projector_beside(model)]
    return [*(own or []), *tiny] if tiny else own


def _tiny_name(model: Path, root: Path) -> TinyName | None:
    if not (note := tiny_note(model.parent)):
        return None
    try:
        name = TinyName.model_validate({key: note[key] for key in TinyName.model_fields if key in note})
        tools = {
            role: as_seen_here(tool, Untracked.model_validate(dig(note, "untracked", role)), root)
            for role, tool in name.tools.items()
        }
        return name.but(tools=tools)
    except ValueError:
        hint = "Remove its folder, and run `crux-contracts models make` again."
        raise CannotJudge(f"{model.with_name(TINY_NOTE)} is damaged", hint) from None
