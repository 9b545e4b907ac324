"""The program in a reply, and the digest that ties a test run to it."""

import re
from functools import lru_cache
from textwrap import dedent

from crux_contracts.digest import digest_data

_FENCE = re.compile(r"[^`]*(`{3,})[^`]*")


@lru_cache(maxsize=4096)
def last_code_block(reply: str) -> str | None:
    """The content of the last closed fenced block."""
    block = fence = None
    lines: list[str] = []
    for line in reply.split("\n"):
        if fence is None:
            mark = _FENCE.fullmatch(line) if "```" in line else None
            fence, lines = (mark[1] if mark else None), []
        elif line.rstrip().endswith(fence):
            rest = line.rstrip().rstrip("`")
            block, fence = [*lines, rest] if rest.strip() else lines, None
        else:
            lines.append(line)
    return None if block is None else dedent("\n".join(block)) + "\n"


@lru_cache(maxsize=4096)
def tests_digest(code: str, entry: str, tests: str) -> str:
    """The `digest` of a `TestRun`, which ties its outcome to this code and these tests."""
    return digest_data({"code": code, "entry": entry, "tests": tests})
