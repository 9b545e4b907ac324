"""The generated blocks of one Markdown file, made to say what is true."""

from collections.abc import Callable, Mapping

from crux_contracts.documents.edit.text import saved_text
from crux_contracts.documents.markers import find_blocks
from crux_contracts.findings import Finding, Location
from crux_contracts.manifests.manifest import Change, Manifest


def blocks_manifest(path: str, content: bytes, figures: Mapping[str, Callable[[], list[str]]]) -> Manifest:
    """`figures` gives the lines of each kind of block. Only those that the file asks for are worked out."""
    saved = saved_text(content)
    lines = saved.text.split("\n") if "crux:" in saved.text else []
    blocks, strays = find_blocks(lines)
    faults = [Finding("block-unclosed", stray.problem, Location(path, stray.line + 1)) for stray in strays]
    changes = []
    for block in reversed(blocks):
        location = Location(path, block.begin + 1)
        if block.name not in figures:
            message = f"there is no block named `{block.name}` (known: {', '.join(figures)})"
            faults.append(Finding("block-unknown", message, location))
            continue
        inside, wanted = slice(block.begin + 1, block.end), ["", *figures[block.name](), ""]
        if [line.rstrip() for line in lines[inside]] != wanted:
            carriage_return = "\r" if lines[block.begin].endswith("\r") else ""
            lines[inside] = [line + carriage_return for line in wanted]
            message = f"the block `{block.name}` is out of date"
            changes.append(
                Change("changed", block.name, message, "a generated block is out of date", location)
            )
    # With a stray marker, what looks like a block may hold people's text.
    is_safe = changes and not strays
    return Manifest(
        path, changes[::-1], lambda: saved.encode("\n".join(lines)) if is_safe else content, faults
    )
