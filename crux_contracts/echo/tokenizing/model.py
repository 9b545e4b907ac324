"""The smallest model that carries a tokenizer: the echo model's weights under that tokenizer's vocabulary.

It reads a prompt back as one alias for each token, so the ids show on a server with no `/tokenize`. An alias
for each id would double the model, so ids that differ by a multiple of `CODES` share one.
"""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from pathlib import Path

from crux_contracts.digest import digest_bytes, digest_data
from crux_contracts.echo.files import spelt, unspelt
from crux_contracts.echo.model import EchoModel
from crux_contracts.echo.template import Json, Template
from crux_contracts.echo.tokenizing.corpus import CASES, CODES, DELAY, MARK, corpus
from crux_contracts.echo.tokenizing.gguf_form import BYTE_TOKENS, form_of
from crux_contracts.echo.tokenizing.kinds import SPACE
from crux_contracts.echo.tokenizing.library import Reference, Untestable
from crux_contracts.echo.tokenizing.sources import Source
from crux_contracts.echo.vocabulary import alias

END = "<|crux-end|>"
LETTERS = tuple(alias(code) for code in range(CODES + 1))
"""The last is `MARK`, which stands for itself alone."""

_REVISION = 1
"""Raise it when the same tokenizer and texts come to give other files."""
_TEMPLATE = (
    "{% for message in messages %}{% if message.content is string %}{{ message.content }}"
    "{% else %}{% for part in message.content %}{{ part.text }}{% endfor %}{% endif %}{% endfor %}"
)
_SHORT = "Hello."


class TokenizerModel(EchoModel):
    """It acts nothing out, so it shares only its weights and the way in which it is served.

    If it `is_for_gguf`, it leaves out the texts on which a GGUF cannot state what the tokenizer does. A
    server that differed there would be true to its file. Raises `Untestable`.
    """

    def __init__(self, source: Source, *, is_for_gguf: bool) -> None:
        self.source, self.delay = source, DELAY
        self.template = Template(name=source.name, source=_TEMPLATE, start=END, end=END)
        self.reference = Reference(source.text, (*LETTERS, END))
        added = [
            one for one in self.reference.described["added_tokens"] if one["content"] not in (*LETTERS, END)
        ]
        # Engines know such a token by the model's name.
        plain = [one for one in added if not (is_for_gguf and (one["lstrip"] or one["rstrip"]))]
        self._all = self._texts = corpus([one["content"] for one in plain])
        self._adds_alike, self.form = True, None
        if is_for_gguf:
            self.form = form_of(self.reference, sum(self._all.values(), ()), source.kind)
            self._keep_what_is_stated(Reference(self.form.text()))

    def _keep_what_is_stated(self, stated: Reference) -> None:
        def is_alike(text: str) -> bool:
            return all(stated.ids(one) == self.reference.ids(one) for one in (text, MARK + text + MARK))

        self._texts = {case: tuple(filter(is_alike, texts)) for case, texts in self._all.items()}
        self._adds_alike = stated.ids(_SHORT, with_special=True) == self.with_special()["ids"]
        if 2 * self.left_out > sum(map(len, self._all.values())):
            raise Untestable("a GGUF cannot state what it does to most of our texts")

    @property
    def left_out(self) -> int:
        return sum(len(texts) - len(self._texts[case]) for case, texts in self._all.items())

    @property
    def lost_cases(self) -> list[str]:
        return [one for one in (*CASES, "start-token") if f"tokenizer/{one}" not in self.writes]

    @cached_property
    def digest(self) -> str:
        kind = self.form and [self.form.kind.name, self.form.prefix]
        return digest_data(
            ["tokenizer", _REVISION, self.name, digest_bytes(self.source.text.encode()), kind, self._texts]
        )

    @property
    def name(self) -> str:
        return f"tokenizer-{self.source.name}"

    @property
    def title(self) -> str:
        return f"crux-tokenizer-{self.digest[:8]}"

    def write(self, folder: Path) -> Path:
        from crux_contracts.echo.tokenizing.files import write_tokenizer_model

        return write_tokenizer_model(self, folder)

    @property
    def rank(self) -> int:
        return 0

    @property
    def writes(self) -> list[str]:
        cases = [case for case, texts in self._texts.items() if texts] + ["start-token"] * self._adds_alike
        return sorted(f"tokenizer/{one}" for one in cases)

    def texts(self, case: str) -> Json:
        return {"texts": list(self._texts[case]), "left_out": len(self._all[case]) - len(self._texts[case])}

    def ids(self, text: str) -> list[int]:
        return self.reference.ids(text)

    def marked_ids(self, text: str) -> list[int]:
        """Of the text between two marks."""
        return self.reference.ids(MARK + text + MARK)[1:-1]

    def with_special(self) -> Json:
        """A short text, and its ids with those that the tokenizer puts around a prompt."""
        return {"text": _SHORT, "ids": self.reference.ids(_SHORT, with_special=True)}

    def pieces(self, ids: Sequence[int]) -> list[str]:
        return [self._bytes(one).decode(errors="backslashreplace") for one in ids]

    def likely_ids(self, codes: Sequence[int], text: str) -> list[int]:
        """For a message. Of the ids that share a code, the one that is most of the text."""
        own, data = self.marked_ids(text), f" {text}".encode()

        def fit(one: int) -> tuple[bool, bool, int]:
            return one in own, self._bytes(one) in data, len(self._bytes(one))

        return [max(range(code, max(len(self._tokens), code + 1), CODES), key=fit) for code in codes]

    @cached_property
    def _tokens(self) -> dict[int, str]:
        return {at: token for token, at in self.reference.vocabulary.items()}

    def _bytes(self, number: int) -> bytes:
        token = self._tokens.get(number, f"[no token {number}]")
        if token in BYTE_TOKENS:
            return bytes([BYTE_TOKENS.index(token)])
        is_spelt = spelt(b" ") in self.reference.vocabulary and SPACE not in self.reference.vocabulary
        return (is_spelt and unspelt(token)) or token.replace(SPACE, " ").encode()


@lru_cache(maxsize=16)
def tokenizer_model(source: Source, *, is_for_gguf: bool) -> TokenizerModel:
    """Made once, since a large tokenizer takes seconds. Raises `Untestable`."""
    return TokenizerModel(source, is_for_gguf=is_for_gguf)
