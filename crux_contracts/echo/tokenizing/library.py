"""The reference: Hugging Face's `tokenizers` library. Only `measure` and `check` load it."""

import json
from functools import cached_property
from typing import Any

from crux_contracts.echo.template import Json


class Untestable(Exception):
    """Says why a tokenizer cannot be tested."""


class Reference:
    """Of the text of a tokenizer.json. Raises `Untestable`."""

    def __init__(self, text: str, more_tokens: tuple[str, ...] = ()) -> None:
        from tokenizers import AddedToken, Tokenizer

        try:
            self._tokenizer: Any = Tokenizer.from_str(text)
        except Exception as error:  # It raises nothing narrower.
            raise Untestable(f"the `tokenizers` library cannot read it: {error}") from None
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._tokenizer.add_tokens([AddedToken(one, normalized=False) for one in more_tokens])

    def ids(self, text: str, *, with_special: bool = False) -> list[int]:
        try:
            return list(self._tokenizer.encode(text, add_special_tokens=with_special).ids)
        except Exception as error:
            raise Untestable(f"the `tokenizers` library cannot encode {text[:20]!r}: {error}") from None

    def words(self, text: str) -> list[str]:
        """What the merges then work on."""
        normalizer, cutter = self._tokenizer.normalizer, self._tokenizer.pre_tokenizer
        text = normalizer.normalize_str(text) if normalizer else text
        return [word for word, _ in cutter.pre_tokenize_str(text)] if cutter else [text]

    @cached_property
    def vocabulary(self) -> dict[str, int]:
        return dict(self._tokenizer.get_vocab())

    @cached_property
    def described(self) -> Json:
        """In the library's present format, with every default stated."""
        return dict(json.loads(self._tokenizer.to_str()))


def cutter(steps: Json) -> Reference:
    """One with no vocabulary, for `words`."""
    return Reference(json.dumps({**steps, "model": {"type": "BPE", "vocab": {}, "merges": []}}))
