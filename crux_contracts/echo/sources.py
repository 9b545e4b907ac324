"""Reads templates, with the special tokens of their own tokenizers where they have one."""

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from crux_contracts.documents.chat_template import read_template
from crux_contracts.documents.gguf_header import TOKENS, NotGguf, read_header
from crux_contracts.documents.jinja import NotRendered
from crux_contracts.documents.json_values import dig
from crux_contracts.documents.model_layout import json_object
from crux_contracts.echo.guessing import guessed
from crux_contracts.echo.template import Template
from crux_contracts.echo.turns import sample_texts
from crux_contracts.errors import CannotJudge

BUILT_IN = "built-in"
SUFFIXES = (".jinja", ".jinja2", ".j2")

_OURS = Path(__file__).with_name("templates")
_HUB_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:@([\w./-]+))?")
_CONFIG = "tokenizer_config.json"
_HUB_FILES = (
    _CONFIG,
    "tokenizer.json",
    "generation_config.json",
    "chat_template.jinja",
    "chat_template.json",
)
_TYPES = "tokenizer.ggml.token_type"
_CONTROL, _USER_DEFINED = 3, 4
_KINDS = "Give a Jinja file, a folder of them, a GGUF, a checkpoint, or a hub name such as Qwen/Qwen3-8B."


class NoTemplate(CannotJudge):
    """One file holds no template that can be used."""


def read_templates(named: str, folder: Path) -> tuple[list[Template], list[str]]:
    """`named` may be a path from `folder`. Also gives why each file of a folder was passed over."""
    path = folder / Path(named).expanduser()
    if named.partition("/")[0] == BUILT_IN and not path.exists():
        return _built_in(named), []
    if path.is_dir() and not (path / _CONFIG).is_file():
        return _below(path, named)
    if path.exists():
        return [_one(path).but(origin=named)], []
    if hub := hub_folder(named):
        return [_of_a_checkpoint(*hub).but(origin=named)], []
    raise CannotJudge(f"there is no template at {named}", _KINDS)


def hub_folder(named: str) -> tuple[Path, str] | None:
    """The tokenizer's files and the model's name, if that is a name on the hub."""
    if (hub := _HUB_NAME.fullmatch(named)) and not named.lower().endswith((*SUFFIXES, ".gguf", ".json")):
        return _downloaded(hub[1], hub[2]), hub[1].rpartition("/")[2]
    return None


def plain_name(name: str) -> str:
    """Fit for the id of a cell."""
    return re.sub(r"[^A-Za-z0-9._+-]+", "-", name).strip("._+-") or "template"


def as_files(template: Template) -> dict[str, bytes]:
    """By their paths, the files from which the same template is read again."""
    if template.is_guessed:
        return {f"{template.name}.jinja": template.source.encode()}
    added = [{"content": one, "special": one in template.hidden} for one in template.special]
    config = {
        "bos_token": template.start,
        "eos_token": template.end,
        "add_bos_token": template.adds_start,
        "added_tokens_decoder": dict(enumerate(added)),
    }
    ends = {"eos_token_id": [template.special.index(one) for one in (template.end, *template.other_ends)]}
    texts = {_CONFIG: config, "generation_config.json": ends}
    files = {name: json.dumps(one, ensure_ascii=False, indent=1) + "\n" for name, one in texts.items()}
    return {
        f"{template.name}/{name}": text.encode()
        for name, text in (files | {"chat_template.jinja": template.source}).items()
    }


def _built_in(named: str) -> list[Template]:
    ours = [one.but(origin=f"{BUILT_IN}/{one.name}") for one in _below(_OURS, BUILT_IN)[0]]
    if chosen := [one for one in ours if named.rstrip("/") in (BUILT_IN, one.origin)]:
        return chosen
    names = ", ".join(one.origin for one in ours)
    raise CannotJudge(f"there is no template {named}", f"Ours are {names}.")


def _below(folder: Path, named: str) -> tuple[list[Template], list[str]]:
    found, passed_over = [], []
    for path in sorted(one for one in folder.iterdir() if not one.name.startswith(".")):
        if path.suffix.lower() in (*SUFFIXES, ".gguf") or (path / _CONFIG).is_file():
            try:
                found.append(_one(path).but(origin=f"{named.rstrip('/')}/{path.name}"))
            except NoTemplate as error:
                passed_over.append(error.message)
    if not found:
        raise CannotJudge(
            f"{named} holds no template" + "".join(f"; {one}" for one in passed_over[:1]), _KINDS
        )
    return found, passed_over


def _one(path: Path) -> Template:
    try:
        if path.is_dir() or path.suffix.lower() in (".json", ".safetensors"):
            return _of_a_checkpoint(folder := path if path.is_dir() else path.parent, folder.resolve().name)
        if path.suffix.lower() == ".gguf":
            return _of_a_gguf(path)
        if path.name == "chat_template.jinja" and path.with_name(_CONFIG).is_file():
            return _one(path.parent)
        return _guessed(path.stem, path.read_text(encoding="utf-8-sig"))
    except (OSError, UnicodeError, NotGguf) as error:
        why = getattr(error, "strerror", None) or error
        raise NoTemplate(f"the template {path.name} cannot be read: {why}", _KINDS) from None


def _guessed(name: str, source: str | None) -> Template:
    if not source:
        raise NoTemplate(f"{name} has no chat template", f"{_KINDS} `--only tokenizer` needs none.")
    try:
        return guessed(plain_name(name), source)
    except NotRendered as error:
        raise NoTemplate(f"the template {name} does not render one user message: {error}") from None


def _with_tokens(
    guess: Template, special: Mapping[str, bool], start: str | None, ends: Iterable[str | None], adds: bool
) -> Template:
    """`special` says of each added token whether a reply hides it. Unused ones are dropped."""
    named = [one for one in dict.fromkeys(ends) if one]
    if not (special and named):
        return guess
    bare = Template(name=guess.name, source=guess.source, start=start or guess.start, end=named[0])
    written = "\n".join([guess.source, *sample_texts(bare)])
    # A base model's end token may be named first, while the template ends a turn with another.
    end = guess.end if guess.end in special and "eos_token" not in guess.source else named[0]
    others = [one for one in dict.fromkeys([*named, *guess.other_ends]) if one != end and one in special]
    used = [one for one in special if one in written and one.strip() and len(one.encode()) > 1]
    return bare.but(
        end=end,
        other_ends=others,
        control=[one for one in used if special[one]],
        tags=[one for one in used if not special[one]],
        adds_start=adds and bool(start),
    )


def _of_a_gguf(path: Path) -> Template:
    guess, metadata = _guessed(path.stem, read_template(path)), read_header(path, [TOKENS, _TYPES]).metadata
    tokens: Any = metadata.get(TOKENS) or []
    kinds: Any = metadata.get(_TYPES) or []
    own = zip(tokens, kinds, strict=False)
    special = {token: kind == _CONTROL for token, kind in own if kind in (_CONTROL, _USER_DEFINED)}
    ids = (metadata.get(f"tokenizer.ggml.{name}_token_id") for name in ("bos", "eos", "eot", "eom"))
    start, *ends = (dig(tokens, one) if isinstance(one, int) else None for one in ids)
    return _with_tokens(guess, special, start, ends, metadata.get("tokenizer.ggml.add_bos_token") is True)


def _of_a_checkpoint(folder: Path, name: str) -> Template:
    guess, config = _guessed(name, read_template(folder / _CONFIG)), json_object(folder / _CONFIG)
    tokenizer, listed = json_object(folder / "tokenizer.json"), config.get("added_tokens_decoder")
    by_id = {str(dig(one, "id")): one for one in tokenizer.get("added_tokens") or []}
    by_id |= listed if isinstance(listed, dict) else {}
    special = {str(dig(one, "content")): bool(dig(one, "special")) for one in by_id.values()}
    start, end = (dig(config, key, "content") or config.get(key) for key in ("bos_token", "eos_token"))
    ids = json_object(folder / "generation_config.json").get("eos_token_id")
    ends = [dig(by_id, str(one), "content") for one in (ids if isinstance(ids, list) else [ids])]
    adds = config.get("add_bos_token", json.dumps(start) in json.dumps(tokenizer.get("post_processor")))
    texts = [one if isinstance(one, str) else None for one in (start, end, *ends)]
    return _with_tokens(guess, special, texts[0], texts[1:], bool(adds))


def _downloaded(repo: str, revision: str | None) -> Path:
    """The tokenizer's files alone, into the hub's own cache."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import EntryNotFoundError

    files = []
    for name in _HUB_FILES:
        try:
            files.append(Path(hf_hub_download(repo, name, revision=revision)))
        except Exception as error:  # Each major version of the client lets out another HTTP library's errors.
            if name == _CONFIG or not isinstance(error, EntryNotFoundError):
                said = str(error).strip().partition("\n")[0]
                hint = f"{_KINDS} A private or gated repository needs `hf auth login`."
                raise CannotJudge(
                    f"{repo} is no file here, and the hub gave no {name}: {said}", hint
                ) from None
    return files[0].parent
