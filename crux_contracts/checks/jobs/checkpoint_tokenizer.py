"""What a GGUF lost of the tokenizer and the chat template of the checkpoint that it was made from."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from crux_contracts.checks.jobs.metadata import (
    TEMPLATE,
    TOKENIZER,
    Difference,
    Metadata,
    difference,
    with_defaults,
)
from crux_contracts.plugin import chat_template, dig, gguf_header, model_layout

_SPECIAL = {"bos": "bos", "eos": "eos", "unk": "unknown", "pad": "padding", "sep": "seperator"}
"""As transformers and GGUF spell them. A model runs without the last three, so they may be left out."""
_NORMAL = 1
_SPACE_MARK, _SPACE_IN_A_MERGE = "\N{LOWER ONE EIGHTH BLOCK}", "\N{LATIN CAPITAL LETTER G WITH DOT ABOVE}"


def tokenizer_differences(model: Path, config: Mapping[str, Any], written: Metadata) -> Iterator[Difference]:
    """`config` is the checkpoint's own. What the checkpoint does not state is not compared."""
    source = _Tokenizer(model, config)
    yield from _templates(model, written)
    yield from source.vocabulary_differences(written)
    yield from source.special_differences(written)


def _templates(model: Path, written: Metadata) -> Iterator[Difference]:
    templates = {TEMPLATE: chat_template.read_template(model)}
    for name, named in chat_template.read_named_templates(model).items():
        templates[f"{TEMPLATE}.{re.sub('[^A-Za-z0-9]', '_', name)}"] = named
    for key, template in templates.items():
        if template and _plain(template) != _plain(written.get(key)):
            yield difference(key, template, written.get(key))


def _plain(template: object) -> str:
    """llama.cpp's converter takes out `[:]`, which only copies a list."""
    return str(template).replace("[:]", "").replace("\r\n", "\n").removesuffix("\n")


class _Tokenizer:
    def __init__(self, model: Path, config: Mapping[str, Any]) -> None:
        self._model = model
        self._config = config
        self._whole = model_layout.side_json(model, "tokenizer.json")
        self._settings = model_layout.side_json(model, "special_tokens_map.json") | model_layout.side_json(
            model, "tokenizer_config.json"
        )
        decoder = self._settings.get("added_tokens_decoder") or {}
        added = [
            *({**one, "id": int(at)} for at, one in decoder.items()),
            *self._whole.get("added_tokens", ()),
        ]
        vocabulary = (
            dig(self._whole, "model", "vocab")
            or model_layout.side_json(model, "vocab.json")
            or config.get("tokenizer.vocabulary", ())
        )
        tokens = (
            {at: text for text, at in vocabulary.items()}
            if isinstance(vocabulary, dict)
            else {at: one[0] if isinstance(one, list) else one for at, one in enumerate(vocabulary)}
        )
        tokens |= {one["id"]: one["content"] for one in added}
        # A text model's embeddings may leave out the last tokens, such as those for images.
        size = config.get("vocab_size") or max(tokens, default=0) + 1
        self._tokens: dict[int, str] = {at: text for at, text in tokens.items() if at < size}
        self._controls = [one["id"] for one in added if one.get("special") and one["id"] < size]

    def vocabulary_differences(self, written: Metadata) -> Iterator[Difference]:
        held, kind = written.get(gguf_header.TOKENS), written.get(f"{TOKENIZER}model")
        if not isinstance(held, list) or len(held) <= max(self._tokens, default=0):
            if self._tokens or model_layout.side_file(self._model, "tokenizer.model").is_file():
                yield difference(gguf_header.TOKENS, list(self._tokens), held)
            return
        if (at := self._first_other_token(held, is_wordpiece=kind == "bert")) is not None:
            yield difference(gguf_header.TOKENS, [*held[:at], self._tokens[at], *held[at + 1 :]], held)
        types = with_defaults(written)[key := f"{TOKENIZER}token_type"]
        if plain := [at for at in self._controls if at >= len(types) or types[at] == _NORMAL]:
            was = f"{self._tokens[plain[0]]!r} being special"
            yield Difference(key=key, source=was, written="plain text" if key in written else None)
        merges, key = self._merges(), f"{TOKENIZER}merges"
        # SentencePiece ranks its merges by the tokens' scores.
        if merges and kind == "llama" and not any(written.get(f"{TOKENIZER}scores") or ()):
            yield difference(f"{TOKENIZER}scores", held, None)
        if merges and kind != "llama" and merges != written.get(key):
            yield difference(key, merges, written.get(key))
        if self._whole.get("pre_tokenizer") and kind == "gpt2" and f"{TOKENIZER}pre" not in written:
            yield difference(f"{TOKENIZER}pre", dig(self._whole, "pre_tokenizer", "type"), None)

    def special_differences(self, written: Metadata) -> Iterator[Difference]:
        for role, spelt in _SPECIAL.items():
            key = f"{TOKENIZER}{spelt}_token_id"
            named, held = self._ids(role), written.get(key)
            if role == "eos":
                named = self._ends(named, written)
            if named and held not in named and (held is not None or role in ("bos", "eos")):
                yield difference(key, named[0], held)
        for role in ("bos", "eos"):
            key, adds = f"{TOKENIZER}add_{role}_token", self._settings.get(f"add_{role}_token")
            if isinstance(adds, bool) and adds != with_defaults(written)[key]:
                yield difference(key, adds, written.get(key))

    def _first_other_token(self, held: list[Any], *, is_wordpiece: bool) -> int | None:
        def plain(token: object) -> str:
            text = str(token).replace(_SPACE_MARK, " ")
            return text.removeprefix("##").removeprefix(" ") if is_wordpiece else text

        return next((at for at, text in sorted(self._tokens.items()) if plain(text) != plain(held[at])), None)

    def _merges(self) -> list[str]:
        merges = dig(self._whole, "model", "merges") or self._config.get("tokenizer.merges")
        if not merges:
            with suppress(OSError):
                lines = model_layout.side_file(self._model, "merges.txt").read_text("utf-8").split("\n")
                merges = [line for line in lines if line and not line.startswith("#version")]
        return [
            one if isinstance(one, str) else " ".join(part.replace(" ", _SPACE_IN_A_MERGE) for part in one)
            for one in merges or ()
        ]

    def _ids(self, role: str) -> list[int]:
        """All that its files give for this token, and the tokenizer's own first."""
        token = self._settings.get(f"{role}_token")
        text = token.get("content") if isinstance(token, dict) else token
        ids: list[object] = [at for at, one in self._tokens.items() if one == text]
        for settings in (self._config, model_layout.side_json(self._model, "generation_config.json")):
            named = settings.get(f"{role}_token_id", settings.get(f"tokenizer.{role}_token_id"))
            ids += named if isinstance(named, list) else [named]
        return [
            one
            for one in ids
            if isinstance(one, int) and one >= 0 and (one in self._tokens or not self._tokens)
        ]

    def _ends(self, named: list[int], written: Metadata) -> list[int]:
        """Another than the tokenizer's will do only if a turn still ends."""
        if named and named[0] in (written.get(f"{TOKENIZER}{role}_token_id") for role in ("eot", "eom")):
            return named
        template = chat_template.read_template(self._model) or ""
        return named[:1] + [one for one in named if one in self._tokens and self._tokens[one] in template]
