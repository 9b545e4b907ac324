"""What the Hugging Face hub says of a file. Nothing is downloaded."""

import os
from typing import NamedTuple

from crux_contracts.errors import CannotJudge
from crux_contracts.model.hf_sources import is_commit

_TIMEOUT_S = 30
_WEIGHTS = ("model.safetensors", "model.safetensors.index.json")


class NotOnHub(Exception):
    """The hub answered that there is no such thing."""


class NoAnswer(CannotJudge):
    """The hub could not be reached, or would not say."""

    def __init__(self, what: str, why: str) -> None:
        super().__init__(
            f"could not verify {what}: {why}",
            "Check the name and the network. A private or gated repository needs `hf auth login`.",
        )


class Published(NamedTuple):
    """`digest` is the SHA-256 of a file kept in LFS, and the git id of any other."""

    commit: str
    digest: str | None


def published(repo: str, revision: str, file: str) -> Published:
    """Raises `NotOnHub` or `NoAnswer`."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url

    what = f"{file} of {repo} at {revision}"
    endpoint = os.environ.get("HF_ENDPOINT", "").rstrip("/") or None
    try:
        found = get_hf_file_metadata(
            hf_hub_url(repo, file, revision=revision, endpoint=endpoint), timeout=_TIMEOUT_S
        )
    except Exception as error:  # Each major version of the client lets out another HTTP library's errors.
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status == 404:
            raise NotOnHub(f"the hub has no {what}") from error
        said = str(error).strip().partition("\n")[0] or type(error).__name__
        raise NoAnswer(what, f"the hub answered {status}" if status else said) from error
    commit = (found.commit_hash or "").lower()
    if not is_commit(commit):
        raise NoAnswer(what, "the answer names no commit, so it is not the hub's")
    if is_commit(revision) and commit != revision.lower():
        raise NoAnswer(what, f"the answer is about another commit, {commit}")
    return Published(commit, found.etag and found.etag.lower())


def weights_commit(repo: str, revision: str) -> str:
    """The commit that `revision` names, if it holds weights that the hf engine can load."""
    commit = published(repo, revision, "config.json").commit
    for file in _WEIGHTS:
        try:
            return published(repo, commit, file).commit
        except NotOnHub:
            continue
    raise NotOnHub(f"{repo} has no safetensors weights at {revision}")
