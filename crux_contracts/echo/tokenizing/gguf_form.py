"""A tokenizer as a GGUF states it, and the way from there to a tokenizer.json and back."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from crux_contracts.documents.gguf_header import read_header
from crux_contracts.documents.json_values import dig
from crux_contracts.echo.template import Json
from crux_contracts.echo.tokenizing.kinds import KINDS, SENTENCEPIECE, SPACE, Kind
from crux_contracts.echo.tokenizing.library import Reference, Untestable, cutter

NORMAL, UNKNOWN, CONTROL, USER_DEFINED, UNUSED, BYTE = range(1, 7)
BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]

_KEY = "tokenizer.ggml."
_SCHEME, _NFC = "metaspace.prepend_scheme", "normalizer.nfc"
_COMPOSING = {"type": "NFC"}
_SPACE_IN_A_MERGE = "\N{LATIN CAPITAL LETTER G WITH DOT ABOVE}"


class GgufForm(NamedTuple):
    """SentencePiece has `scores`, and the others have `merges`. `start` is the id put before a text.

    If it `is_nfc`, it first composes letters with their marks.
    """

    kind: Kind
    tokens: Sequence[str]
    types: Sequence[int]
    merges: Sequence[Sequence[str]] = ()
    scores: Sequence[float] = ()
    prefix: str = "never"
    start: int | None = None
    is_nfc: bool = False

    def text(self) -> str:
        """The tokenizer.json that means the same."""
        ids = {token: at for at, token in enumerate(self.tokens)}
        as_written = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
        added = [
            {"id": at, "content": self.tokens[at], "special": kind != USER_DEFINED, **as_written}
            for at, kind in enumerate(self.types)
            if kind in (UNKNOWN, CONTROL, USER_DEFINED)
        ]
        model = {
            "type": "BPE",
            "vocab": ids,
            "merges": self._merges_by_score(ids) if self.kind == SENTENCEPIECE else self.merges,
            "byte_fallback": not self.kind.is_byte_level,
            "ignore_merges": self.kind.takes_whole_words,
        }
        opening = None if self.start is None else _opening(self.tokens[self.start], self.start)
        steps = self.kind.steps(self.prefix)
        if self.is_nfc:
            normalizers = filter(None, (_COMPOSING, steps.get("normalizer")))
            steps["normalizer"] = {"type": "Sequence", "normalizers": list(normalizers)}
        whole = {"version": "1.0", "added_tokens": added, **steps, "post_processor": opening, "model": model}
        return json.dumps(whole, ensure_ascii=False)

    def add_to(self, writer: Any) -> None:
        """All but the start and end tokens."""
        writer.add_tokenizer_model(self.kind.model)
        writer.add_token_list(self.tokens)
        writer.add_token_types(self.types)
        if self.kind == SENTENCEPIECE:
            writer.add_token_scores(self.scores)
        else:
            writer.add_token_merges(
                [" ".join(one.replace(" ", _SPACE_IN_A_MERGE) for one in pair) for pair in self.merges]
            )
        if self.kind.is_byte_level:
            writer.add_tokenizer_pre(self.kind.name)
        else:
            writer.add_add_space_prefix(self.prefix != "never")
        if self.prefix == "first":
            writer.add_string(_KEY + _SCHEME, self.prefix)
        if self.is_nfc:
            writer.add_bool(_KEY + _NFC, True)

    def _merges_by_score(self, ids: dict[str, int]) -> list[tuple[str, str]]:
        """SentencePiece joins any two neighbours that make a token, and those of the highest score first."""
        ranked = sorted(range(len(self.tokens)), key=lambda at: -self.scores[at])
        tokens = (self.tokens[at] for at in ranked if self.types[at] == NORMAL)
        pairs = ((one[:cut], one[cut:]) for one in tokens for cut in range(len(one) - 1, 0, -1))
        return [pair for pair in pairs if pair[0] in ids and pair[1] in ids]


def _opening(token: str, number: int) -> Json:
    start = {"SpecialToken": {"id": token, "type_id": 0}}
    first, second = ({"Sequence": {"id": name, "type_id": 0}} for name in "AB")
    return {
        "type": "TemplateProcessing",
        "single": [start, first],
        "pair": [start, first, second],
        "special_tokens": {token: {"id": token, "ids": [number], "tokens": [token]}},
    }


def read_form(path: Path) -> GgufForm:
    """Raises `Untestable`, `NotGguf` and `OSError`."""
    lists = [_KEY + name for name in ("tokens", "token_type", "merges", "scores")]
    own: Json = {key.removeprefix(_KEY): one for key, one in read_header(path, lists).metadata.items()}
    model, pre, tokens = own.get("model"), own.get("pre"), own.get("tokens") or []
    kinds = (one for one in KINDS if one.model == model and (one.name == pre or not one.is_byte_level))
    if (kind := next(kinds, None)) is None:
        what = f"pre-tokenizer `{pre or 'default'}`" if model == "gpt2" else f"tokenizer `{model}`"
        raise Untestable(f"we know no reference for a GGUF's {what}; name its checkpoint instead")
    types, scores = own.get("token_type") or [NORMAL] * len(tokens), own.get("scores") or [0] * len(tokens)
    merges = [(one[: (cut := one.find(" ", 1))], one[cut + 1 :]) for one in own.get("merges") or []]
    start = own.get("bos_token_id") if own.get("add_bos_token", kind == SENTENCEPIECE) else None
    if not (len(tokens) == len(types) == len(scores) > (start or 0)):
        raise Untestable("its lists of tokens, types and scores do not fit each other")
    has_prefix = kind == SENTENCEPIECE and own.get("add_space_prefix", True)
    prefix = own.get(_SCHEME, "always") if has_prefix else "never"
    return GgufForm(kind, tokens, types, merges, scores, prefix, start, own.get(_NFC) is True)


def form_of(reference: Reference, texts: Iterable[str], named: str | None = None) -> GgufForm:
    """The nearest that a GGUF can state. `named` is the kind that it is known to be. Raises `Untestable`."""
    described = reference.described
    model = described["model"]
    if model["type"] != "BPE":
        raise Untestable(f"it is {model['type']}, and we write only BPE and SentencePiece's BPE into a GGUF")
    kind = next((one for one in KINDS if one.name == named), None) or _kind_of(described, list(texts))
    by_id = {at: token for token, at in reference.vocabulary.items()}
    tokens = [by_id.get(at, f"[unused{at}]") for at in range(max(by_id) + 1)]
    by_token = {} if kind.is_byte_level else dict.fromkeys(BYTE_TOKENS, BYTE)
    by_token |= {
        one["content"]: CONTROL if one["special"] else USER_DEFINED for one in described["added_tokens"]
    }
    by_token |= {model["unk_token"]: UNKNOWN} if model["unk_token"] in by_token else {}
    types = [by_token.get(one, NORMAL) if at in by_id else UNUSED for at, one in enumerate(tokens)]
    before = reference.ids("", with_special=True)
    form = GgufForm(kind, tokens, types, model["merges"], start=before[0] if before else None)
    normalizers = dig(described, "normalizer", "normalizers") or [described["normalizer"]]
    form = form._replace(is_nfc=_COMPOSING in normalizers)
    if kind != SENTENCEPIECE:
        return form
    ranks = {"".join(pair): at for at, pair in reversed(list(enumerate(model["merges"])))}
    scores = [-float(ranks.get(one, len(model["merges"]))) for one in tokens]
    is_first = dig(described, "pre_tokenizer", "prepend_scheme") == "first"
    prefix = "first" if is_first else "always" if reference.words("a")[0].startswith(SPACE) else "never"
    return form._replace(merges=(), scores=scores, prefix=prefix)


def _kind_of(described: Json, texts: Sequence[str]) -> Kind:
    """By what it does: any kind that cuts each of the texts in the same places will do."""
    if described["model"]["byte_fallback"]:
        return SENTENCEPIECE
    own, whole = cutter({"pre_tokenizer": described["pre_tokenizer"]}), described["model"]["ignore_merges"]
    words = list(map(own.words, texts))
    for kind in sorted(KINDS, key=lambda one: one.takes_whole_words != whole):
        if kind.is_byte_level and list(map(cutter(kind.steps()).words, texts)) == words:
            return kind
    raise Untestable("it cuts text into words unlike any pre-tokenizer that we can name in a GGUF")
