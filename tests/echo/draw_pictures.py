"""Draws the pictures that `images` sends: `python -m tests.echo.draw_pictures`. It needs Pillow.

They are committed, since an encoder's bytes differ between its versions. If one changes, raise the
check's `revision`.
"""

from PIL import Image

from crux_contracts.echo.pictures import COLOURS, FOLDER, SQUARES

OPTIONS = {
    "warm.jpeg": {"quality": 90},
    "cool.jpeg": {"quality": 90},
    "progressive.jpeg": {"quality": 90, "progressive": True},
    "warm.webp": {"lossless": True},
    "cool.webp": {"lossless": True},
}
MODES = {"palette.png": "P", "alpha.png": "RGBA", "grey.png": "L"}


def drawn(letters, side):
    small = Image.new("RGB", (2, 2))
    small.putdata([tuple(255 * (COLOURS.index(one) >> bit & 1) for bit in (2, 1, 0)) for one in letters])
    return small.resize((side, side), Image.Resampling.NEAREST)


if __name__ == "__main__":
    for name, letters in SQUARES.items():
        picture = drawn(letters, 1024 if name == "large.png" else 64).convert(MODES.get(name, "RGB"))
        picture.save(FOLDER / name, **OPTIONS.get(name, {}))
