"""Where the cache is, and caches in which a snapshot holds files and not links."""

import json
import os
import subprocess
import sys

import pytest

from crux_contracts.digest import blob_id, digest_bytes
from crux_contracts.engines.hub_cache import verified_snapshot
from crux_contracts.engines.protocol import SourceWeights, Unavailable

SOURCE = SourceWeights("org/model", "a" * 40, "float32")
FILES = {"config.json": b"{}", "model.safetensors": b"weights"}
DIGESTS = {"config.json": blob_id(b"{}"), "model.safetensors": digest_bytes(b"weights")}


def cache(folder, record):
    """`listing` is left by HF_HUB_DISABLE_SYMLINKS, and `blobs` by a copy that follows links."""
    repo = folder / "models--org--model"
    snapshot = repo / "snapshots" / SOURCE.revision
    for made in (snapshot, repo / "blobs", repo / "trees"):
        made.mkdir(parents=True)
    (repo / "blobs" / f"{'b' * 64}.incomplete").write_bytes(b"half")
    for name, content in FILES.items():
        if record == "blobs" or (record, name) == ("one link", "config.json"):
            (repo / "blobs" / DIGESTS[name]).write_bytes(content)
        if (record, name) == ("one link", "config.json"):
            (snapshot / name).symlink_to(f"../../blobs/{DIGESTS[name]}")
        else:
            (snapshot / name).write_bytes(content)
    if record == "listing":
        files = {
            "config.json": {"blob_id": DIGESTS["config.json"]},
            "model.safetensors": {"blob_id": "c" * 40, "lfs_sha256": DIGESTS["model.safetensors"]},
        }
        (repo / "trees" / f"{SOURCE.revision}.json").write_text(json.dumps({"files": files}))
    return snapshot


@pytest.mark.parametrize("record", ["listing", "blobs", "one link", None])
def test_an_intact_cache_needs_no_links(tmp_path, record):
    snapshot = cache(tmp_path, record)
    assert verified_snapshot(tmp_path, SOURCE) == snapshot


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("record", ["listing", "blobs"])
def test_a_changed_file_is_still_refused(tmp_path, record, name):
    (cache(tmp_path, record) / name).write_bytes(FILES[name][::-1])
    with pytest.raises(Unavailable, match=f"{name} of org/model is not what the hub sent"):
        verified_snapshot(tmp_path, SOURCE)


@pytest.mark.parametrize(
    ("settings", "folder"),
    [
        ({}, "/h/.cache/huggingface/hub"),
        ({"XDG_CACHE_HOME": "/x"}, "/x/huggingface/hub"),
        ({"XDG_CACHE_HOME": "/x", "HF_HOME": "~/hf"}, "/h/hf/hub"),
        ({"HF_HOME": "/hf", "HF_HUB_CACHE": "~/c"}, "/h/c"),
    ],
)
def test_the_cache_is_where_the_environment_says(settings, folder):
    program = "import os, crux_contracts.engines.hub_cache as hub; print(hub.cache_folder(os.environ))"
    environ = {"HOME": "/h", "PYTHONPATH": os.pathsep.join(sys.path), **settings}
    assert subprocess.check_output([sys.executable, "-c", program], env=environ, text=True) == f"{folder}\n"


def test_only_that_revision_of_that_repository_will_do(tmp_path):
    refs = cache(tmp_path, None).parents[1] / "refs"
    refs.mkdir()
    (refs / ("b" * 40)).write_text(SOURCE.revision)
    for repo, revision in (("org/model", "b" * 40), ("org/a--b", SOURCE.revision)):
        with pytest.raises(Unavailable, match="not in the Hugging Face cache"):
            verified_snapshot(tmp_path, SourceWeights(repo, revision, "float32"))
