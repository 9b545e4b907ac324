"""The pictures that checks send. Each is four squares of plain colours, and is kept as a file beside this."""

from base64 import b64encode
from functools import cache
from pathlib import Path

from crux_contracts.echo.template import Json

FOLDER = Path(__file__).parent
COLOURS = "KBGCRMYW"
"""Black, blue, green, cyan, red, magenta, yellow and white. The bits of a place are red, green and blue."""
SQUARES = {
    **{f"warm.{kind}": "RYMW" for kind in ("png", "jpeg", "gif", "webp")},
    **{f"cool.{kind}": "BGCK" for kind in ("png", "jpeg", "gif", "webp")},
    **dict.fromkeys(("palette.png", "alpha.png", "large.png", "progressive.jpeg"), "RYMW"),
    "nearly.png": "RYMK",
    "grey.png": "KWKK",
}
"""The colours of each file, row by row."""


@cache
def picture(name: str) -> bytes:
    return (FOLDER / name).read_bytes()


def image_part(content: bytes, kind: str = "png") -> Json:
    """For a chat message. It holds the bytes, so no server has anything to fetch."""
    url = f"data:image/{kind};base64,{b64encode(content).decode()}"
    return {"type": "image_url", "image_url": {"url": url}}
