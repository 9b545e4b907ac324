import pytest

from crux_contracts.documents.markers import without_blocks

BEGIN, END = b"<!-- crux:begin surface -->", b"<!-- crux:end -->"


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
def test_only_the_generated_lines_go(newline):
    lines = [b"caf\xe9", BEGIN, b"253 verbs", END, b"after"]
    assert without_blocks(newline.join(lines)) == newline.join([b"caf\xe9", BEGIN, END, b"after"])


@pytest.mark.parametrize(
    "lines",
    [
        [BEGIN, b"never closed"],
        [b"never opened", END],
        [b"```", BEGIN, b"an example", END, b"```"],
        [b"Write `" + BEGIN + b"`", b"and", b"`" + END + b"`"],
    ],
)
def test_what_is_no_block_stays(lines):
    assert without_blocks(b"\n".join(lines)) == b"\n".join(lines)
