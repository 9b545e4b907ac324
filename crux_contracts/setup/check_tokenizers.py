"""The tokenizers that `check` tests: those that come with `--template`, or our own small ones."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from crux_contracts.echo.sources import BUILT_IN
from crux_contracts.echo.tokenizing.kinds import COMMON
from crux_contracts.echo.tokenizing.library import Untestable
from crux_contracts.echo.tokenizing.model import TokenizerModel, tokenizer_model
from crux_contracts.echo.tokenizing.sources import not_tested, read_tokenizers
from crux_contracts.errors import CannotJudge
from crux_contracts.model.placeholders import MODEL
from crux_contracts.setup.check_choice import Choice
from crux_contracts.setup.draft import Settings, entry_name
from crux_contracts.setup.targets import Target

CHECK, _FOLDER = "tokenizer", "tokenizers"
_BY_DEFAULT = ("gpt-2", "smollm", "llama-bpe", "qwen2", "gpt-4o", "sentencepiece")
"""Each costs a start of the server, so the rest run only if the check is named."""
_KINDS = f"Give --template a GGUF, a checkpoint, a hub name, or `{BUILT_IN}`."


class Tokenizers(NamedTuple):
    """`models` are by how `--template` would name each. `notes` say what was not tested."""

    models: Mapping[str, TokenizerModel] = {}
    notes: Sequence[str] = ()

    def selectors(self) -> dict[str, Settings]:
        named = [one if _is_ours(one) else _FOLDER for one in self.models]
        if sum(map(_is_ours, named)) == len(COMMON):
            named = [BUILT_IN if _is_ours(one) else one for one in named]
        return {entry_name(f"{CHECK} {one}"): {"template": one, CHECK: True} for one in named}

    def files(self) -> dict[str, bytes]:
        """Copies, so that a project needs neither their place nor the hub."""
        own = (model.source for origin, model in self.models.items() if not _is_ours(origin))
        return {f"{_FOLDER}/{name}": text for one in own for name, text in one.files().items()}

    def fitted(self, choice: Choice) -> Choice:
        checks = {name: one for name, one in choice.checks.items() if self.models or name != CHECK}
        return choice._replace(checks=checks)


def templates_beside(named: Sequence[str], only: Sequence[str], target: Target) -> Sequence[str]:
    """If only tokenizers are tested, they need no chat template. One of ours shows that the server works."""
    if list(only) != [CHECK] or not target.takes_a_model:
        return named
    return [f"{BUILT_IN}/{'xml' if target.is_ollama else 'json'}"]


def chosen_tokenizers(named: Sequence[str], only: Sequence[str], target: Target) -> Tokenizers:
    """One that cannot be tested is a note, unless `only` names the check."""
    if only and CHECK not in only:
        return Tokenizers()
    if not target.takes_a_model:
        if only:
            hint = f"Give the command that starts the server, with {MODEL} for its model."
            raise CannotJudge(f"`{CHECK}` needs to give the server models of its own", hint)
        return Tokenizers()
    is_for_gguf = target.is_ollama or any(MODEL in word for word in target.command)
    if not (named or only) and (target.is_ollama or not is_for_gguf):
        return Tokenizers(notes=[f"`{CHECK}` is slow on this server, so it runs only with --only {CHECK}"])
    models, notes = dict[str, TokenizerModel](), list[str]()
    for one in _sources(named, is_asked_for=bool(only)):
        sources, reasons = read_tokenizers(one, Path())
        notes += reasons
        for origin, source in sources.items():
            try:
                model = tokenizer_model(source, is_for_gguf=is_for_gguf)
            except Untestable as error:
                notes.append(not_tested(source.name, error))
                continue
            twin = next((at for at, its in models.items() if its.name == model.name), origin)
            if models.setdefault(twin, model).digest != model.digest:
                raise CannotJudge(
                    f"the tokenizers of {twin} and {origin} differ, and have one name", "Rename one."
                )
    if only and (notes or not models):
        raise CannotJudge(notes[0] if notes else f"no tokenizer comes with {', '.join(named)}", _KINDS)
    for model in models.values():
        if lost := ", ".join(model.lost_cases):
            notes.append(f"not tested on {model.name}, since no text of ours suits it: {lost}")
    return Tokenizers(models, notes)


def _sources(named: Sequence[str], *, is_asked_for: bool) -> Iterator[str]:
    for one in named or [BUILT_IN]:
        is_default = one.rstrip("/") == BUILT_IN and not (is_asked_for or Path(one).exists())
        yield from (f"{BUILT_IN}/{name}" for name in _BY_DEFAULT) if is_default else [one]


def _is_ours(origin: str) -> bool:
    return origin.startswith(f"{BUILT_IN}/") and not Path(origin).exists()
