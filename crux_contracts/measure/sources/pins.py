"""`sources add` and `sources verify`: pin the weights that a GGUF was made from, and check the pins."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from crux_contracts.documents.edit.rewrite import edited, new_document
from crux_contracts.errors import CannotJudge
from crux_contracts.findings import Finding, Location, Report, has_errors
from crux_contracts.manifests.hf_sources import check, is_repo
from crux_contracts.measure.project_file import write_inside
from crux_contracts.measure.sources.hub import NoAnswer, NotOnHub, published, weights_commit
from crux_contracts.model.hf_sources import HfSources
from crux_contracts.project import paths
from crux_contracts.project.files import Files
from crux_contracts.project.tree import FolderTree
from crux_contracts.system.cache import cached_digest

_HEADER = """For each GGUF, by its SHA-256: the unquantised weights that the hf engine runs in its place.
`crux-contracts sources add` writes an entry, and `sources verify` checks each against the hub."""


class _Repo(NamedTuple):
    name: str
    revision: str


class _OtherFile(Exception):
    """The hub publishes another digest."""


def add_source(
    root: Path, model: str, hf: str, *, dtype: str | None, gguf: str | None, gguf_file: str | None
) -> Report:
    """`model` is a file or its digest, and `hf` and `gguf` are `OWNER/NAME[@REVISION]`."""
    weights, publisher = _repo(hf), _repo(gguf) if gguf else None
    digest, file_name = _identify(root, model)
    if gguf_file and not publisher:
        raise CannotJudge("--gguf-file goes with --gguf")
    if publisher and not (gguf_file or file_name):
        raise CannotJudge("a digest has no file name to look for", "Give it with --gguf-file.")
    files = Files(FolderTree(root))
    loaded = files.load(paths.HF_SOURCES, HfSources)
    if files.findings:
        return Report(files.findings)
    path = loaded.document.file if loaded else paths.HF_SOURCES
    old: Any = loaded.document.data if loaded else {"schema": "crux-hf-sources/v1", "sources": {}}
    key = next((written for written in old["sources"] if written.lower() == digest), digest)
    entry: dict[str, Any] = dict(old["sources"].get(key, {}))
    try:
        if publisher:
            name = gguf_file or file_name
            commit = _commit_of_match(publisher.name, publisher.revision, name, digest)
            pinned = {"repo": publisher.name, "revision": commit, "file": name, "lfs_sha256_matches": True}
            entry["gguf"] = (entry.get("gguf") or {}) | pinned
        before = entry.get("hf") or {}
        commit = weights_commit(*weights)
        dtype = dtype or before.get("dtype", "bfloat16")
        entry["hf"] = before | {"repo": weights.name, "revision": commit, "dtype": dtype}
    except (NotOnHub, _OtherFile) as error:
        return Report([_refusal(error, None)])
    wanted = old | {"sources": old["sources"] | {key: entry}}
    write_inside(
        root, path, edited(path, files.tree.read(path), wanted) if loaded else new_document(_HEADER, wanted)
    )
    note = f"{path}: {digest[:12]} is made from {weights.name} at {commit}"
    return Report(details={"sources": {digest: entry}}, notes=[note])


def verify_sources(root: Path) -> Report:
    """A refusal outweighs a source that could not be verified, which alone declines the verdict."""
    files = Files(FolderTree(root))
    loaded = files.load(paths.HF_SOURCES, HfSources)
    findings = [*files.findings, *(check(loaded, files, gate=False) if loaded else [])]
    if has_errors(findings):
        return Report(findings)
    if loaded is None or not loaded.value.sources:
        raise CannotJudge(f"{paths.HF_SOURCES} has no source to verify", "Run `crux-contracts sources add`.")
    verified, unanswered = [], []
    for key in loaded.document.data["sources"]:
        for block, ask in _questions(loaded.value, key.lower()).items():
            location = loaded.at("sources", key, block, key=True)
            if ask is None:
                message = (
                    f"{key[:12]}: without `repo`, `revision` and `file` the gguf block cannot be verified"
                )
                findings.append(Finding("source-unverified", message, location, "warning"))
                continue
            try:
                verified.append({"sha256": key.lower(), "block": block, "revision": ask()})
            except (NotOnHub, _OtherFile) as error:
                findings.append(_refusal(error, location))
            except NoAnswer as error:
                unanswered.append(error.message)
                findings.append(
                    Finding("source-unverified", error.message, location, "warning", hint=error.hint)
                )
    declined = unanswered[0] if unanswered and not has_errors(findings) else None
    notes = [
        f"{one['sha256'][:12]}: the {one['block']} block is true at {one['revision']}" for one in verified
    ]
    return Report(findings, declined=declined, details={"verified": verified}, notes=notes)


def _questions(sources: HfSources, digest: str) -> dict[str, Callable[[], str] | None]:
    """For each block of an entry, how to ask the hub about it, if it says enough."""
    questions: dict[str, Callable[[], str] | None] = {}
    if pinned := sources.pinned(digest):
        questions["hf"] = partial(weights_commit, *pinned[:2])
    if gguf := sources.sources[digest].gguf:
        questions["gguf"] = None
        if gguf.repo and gguf.revision and gguf.file:
            questions["gguf"] = partial(_commit_of_match, gguf.repo, gguf.revision, gguf.file, digest)
    return questions


def _commit_of_match(repo: str, revision: str, file: str, digest: str) -> str:
    found = published(repo, revision, file)
    if not _is_digest(found.digest or ""):
        raise NoAnswer(f"{file} of {repo}", "the hub publishes no SHA-256 for it")
    if found.digest != digest:
        raise _OtherFile(f"{file} of {repo} at {revision} has the digest {found.digest}, not {digest}")
    return found.commit


def _refusal(error: NotOnHub | _OtherFile, location: Location | None) -> Finding:
    return Finding(
        "source-not-found" if isinstance(error, NotOnHub) else "source-digest-differs", str(error), location
    )


def _repo(written: str) -> _Repo:
    name, _, revision = written.partition("@")
    if not is_repo(name):
        raise CannotJudge(f"`{written}` is not OWNER/NAME or OWNER/NAME@REVISION")
    return _Repo(name, revision or "main")


def _is_digest(text: str) -> bool:
    return re.fullmatch(r"[0-9a-fA-F]{64}", text) is not None


def _identify(root: Path, model: str) -> tuple[str, str]:
    """The model's digest, and its file name if it was given as a file."""
    file = root / model
    if file.is_file():
        return cached_digest(file), file.name
    if _is_digest(model):
        return model.lower(), ""
    raise CannotJudge(f"{model} is neither a file nor a SHA-256 digest")
