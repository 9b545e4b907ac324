"""Words such as `{model}` in a command line that a project declares."""

import re
from collections.abc import Iterable

END_OF_OPTIONS = "{--}"
"""It becomes `--` if the prompt starts with a dash, and nothing otherwise."""

MODEL, CHECKPOINT = "{model}", "{checkpoint}"
"""In a server's command: the model's file, and the folder of its safetensors or its source weights."""

MMPROJ = "{mmproj}"
"""In a server's command: the file of the model's projector for images."""
_WITH_ITS_FLAG = re.compile(r"""(?:(?<!\S)-[\w-]+\s+|(?<!\S)[\w-]+=)?(["']?)\{mmproj\}\1""")

SCRATCH = "{scratch}/"

_IN_ARGUMENTS = ("model", "prompt", "input", "scratch", "port", "mmproj")
_PLACEHOLDER = re.compile(r"(?<![$%{])\{([a-z][a-z_-]*)\}", re.IGNORECASE)


def is_a_checkpoint(file: str) -> bool:
    """Whether `{checkpoint}` is this model file's own folder. For any other, it is the source weights."""
    return file.lower().endswith(".safetensors")


def takes_a_model(words: Iterable[str]) -> bool:
    return any(MODEL in word or CHECKPOINT in word for word in words)


def takes_a_projector(words: Iterable[str]) -> bool:
    return any(MMPROJ in word for word in words)


def with_projector(words: Iterable[str], file: str | None) -> list[str]:
    """With no file, the placeholder goes, and so does the flag or the variable whose value it is."""
    kept: list[str] = []
    for word in words:
        if file or MMPROJ not in word:
            kept.append(word.replace(MMPROJ, file or ""))
        elif rest := _WITH_ITS_FLAG.sub("", word):
            kept.append(rest)
        elif word == MMPROJ and kept and kept[-1].startswith("-"):
            kept.pop()
    return kept


def require_known_placeholders(words: Iterable[str], known: Iterable[str]) -> set[str]:
    """Those that the words hold. Raises `ValueError`."""
    held, known = {name for word in words for name in _PLACEHOLDER.findall(word)}, list(known)
    if unknown := sorted(held.difference(known)):
        offered = ", ".join(f"{{{name}}}" for name in known)
        raise ValueError(f"{{{unknown[0]}}} stands for nothing here (known: {offered})")
    return held


def stray_placeholder(word: str) -> str | None:
    """For `subject.arguments`, where braces within a longer word may be the program's own."""
    whole = re.fullmatch(r"(?:--?[\w-]+=)?\{([a-z][a-z_-]*)\}", word, re.IGNORECASE)
    if whole is None or whole[1] in _IN_ARGUMENTS:
        return None
    known = ", ".join(f"{{{name}}}" for name in _IN_ARGUMENTS)
    return (
        f"{{{whole[1]}}} stands for nothing here (known: {known}); a setting's flag goes in `subject.flags`"
    )
