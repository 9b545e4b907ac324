"""One Unicode form for both sides of a comparison, since `á` can be one code point or two."""

import re
import unicodedata

_TYPED = str.maketrans(
    dict.fromkeys("\u2018\u2019\u02bc", "'")
    | dict.fromkeys("\u201c\u201d", '"')
    | dict.fromkeys("\u2010\u2011\u2012\u2013\u2212", "-")
    | dict.fromkeys("\u00ad\u200b\u2060\ufeff", "")
    | {"\u00df": "ss"}
)
_THOUSANDS = re.compile(r"(?<=\d)[\u00a0\u2009\u202f](?=\d{3}(?!\d))")
# Spaces, ligatures, full-width forms, and the subscripts of a formula such as H2O.
_VARIANTS = re.compile(
    r"[\u00a0\u2000-\u200a\u202f\u3000\ufb00-\ufb06\uff01-\uff5e]|(?<=[A-Za-z)])[\u2080-\u2089]+"
)


def normalized(text: str, *, ignore_case: bool = False) -> str:
    """NFC, and not NFKC, which would make `x²` the same as `x2`."""
    if ignore_case:  # Case folding can take a text out of its normal form.
        text = unicodedata.normalize("NFD", text).casefold()
    return unicodedata.normalize("NFC", text)


def as_typed(text: str) -> str:
    """In NFC, and with what a keyboard has in place of each typographic variant."""
    text = _THOUSANDS.sub(",", text).translate(_TYPED)
    return normalized(_VARIANTS.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text))
