"""The files of a project that a glob matches."""

import re

from crux_contracts.project.tree import Tree
from crux_contracts.system.patterns import matching


def files_matching(tree: Tree, pattern: str) -> list[str]:
    """Only the folder that the pattern names is listed, for a checkout may hold a vast build folder."""
    pattern = pattern.removeprefix("./")
    fixed = re.split(r"[*?[]", pattern)[0]
    if fixed.startswith("/") or ".." in pattern.split("/"):
        return []
    if fixed == pattern and not pattern.endswith("/"):
        return [pattern] if tree.exists(pattern) else []
    return matching([pattern], tree.files(fixed.rpartition("/")[0]))
