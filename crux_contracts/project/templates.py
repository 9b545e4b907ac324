"""The chat templates that are files of a project. The gate knows from them that an echo model is stale."""

from pathlib import PurePosixPath

from crux_contracts.digest import digest_bytes, digest_data
from crux_contracts.errors import UnreadableFile
from crux_contracts.project.tree import Tree

_SUFFIXES = (".jinja", ".jinja2", ".j2", "config.json", "chat_template.json")


def tokenizers_digest(tree: Tree, named: str) -> str | None:
    """As `templates_digest`. A path that names one file of a checkpoint stands for its folder."""
    is_a_part = named.lower().endswith((".json", ".safetensors", "chat_template.jinja"))
    folder = str(PurePosixPath(named).parent) if is_a_part else named
    return templates_digest(tree, folder, ("tokenizer.json", "tokenizer_config.json"))


def templates_digest(tree: Tree, named: str, suffixes: tuple[str, ...] = _SUFFIXES) -> str | None:
    """Of those at or below a path. None if there are none, as for a hub name or a GGUF."""
    path = PurePosixPath(named)
    found = [str(path)] if tree.exists(str(path)) else tree.files(str(path))
    files = [one for one in found if one.lower().endswith(suffixes)]
    try:
        return digest_data({one: digest_bytes(tree.read(one)) for one in files}) if files else None
    except UnreadableFile:
        return None
