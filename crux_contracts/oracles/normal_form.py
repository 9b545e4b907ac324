"""One Unicode form for both sides of a comparison, since `á` can be one code point or two."""

import unicodedata


def normalized(text: str, *, ignore_case: bool = False) -> str:
    """NFC, and not NFKC, which would make `x²` the same as `x2`."""
    if ignore_case:  # Case folding can take a text out of its normal form.
        text = unicodedata.normalize("NFD", text).casefold()
    return unicodedata.normalize("NFC", text)
