import hashlib
import re

import pytest
from huggingface_hub import constants

from crux_contracts.project import paths
from tests.support.hub import hub_double
from tests.support.manifests import Demo, warnings

DIGEST = hashlib.sha256(b"weights").hexdigest()
SOURCE, PUBLISHED = "a1" * 20, "b2" * 20
ADD = ("sources", "add", "m.gguf", "--hf", "org/model")


@pytest.fixture
def hub(monkeypatch):
    with hub_double() as double:
        double.repos["org/model"] = (SOURCE, {"config.json": "c" * 40, "model.safetensors": "d" * 64})
        double.repos["org/model-GGUF"] = (
            PUBLISHED,
            {"m.gguf": DIGEST, "other.gguf": "e" * 64, "small": "f" * 40},
        )
        monkeypatch.setenv("HF_ENDPOINT", double.url)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        yield double


@pytest.fixture
def demo(tmp_path, cli, hub):
    demo = Demo(tmp_path, cli)
    demo.write("m.gguf", b"weights")
    return demo


def test_a_local_conversion_gets_only_a_pinned_hf_block(demo):
    assert demo.run(*ADD).code == 0
    expected = {"hf": {"repo": "org/model", "revision": SOURCE, "dtype": "bfloat16"}}
    assert demo.data(paths.HF_SOURCES)["sources"] == {DIGEST: expected}
    assert demo.run("validate", paths.HF_SOURCES).code == 0
    assert demo.run("sources", "verify").json["verified"] == [
        {"sha256": DIGEST, "block": "hf", "revision": SOURCE}
    ]


def test_what_is_written_is_the_plain_subset_that_aprender_reads(demo):
    assert demo.run(*ADD, "--gguf", "org/model-GGUF").code == 0
    assert demo.run("sources", "add", "E" * 64, "--hf", f"org/model@{SOURCE}", "--dtype", "float32").code == 0
    assert demo.data(paths.HF_SOURCES)["sources"][DIGEST]["gguf"]["revision"] == PUBLISHED
    for line in demo.read(paths.HF_SOURCES).decode().splitlines():
        assert re.fullmatch(r"#.*|(  )*[\w./-]+:( [\w./-]+)?", line)
    assert len(demo.run("sources", "verify").json["verified"]) == 3


def test_adding_keeps_every_byte_of_aprenders_file_and_adding_again_changes_none(demo, samples):
    original = (samples / "aprender" / paths.HF_SOURCES).read_bytes()
    demo.write(paths.HF_SOURCES, original)
    assert demo.run(*ADD, "--dtype", "float32").code == 0
    written = demo.read(paths.HF_SOURCES)
    assert written.startswith(original) and DIGEST.encode() in written
    assert demo.run(*ADD).code == 0
    assert demo.read(paths.HF_SOURCES) == written


@pytest.mark.parametrize(
    ("arguments", "rule"),
    [
        ((*ADD, "--gguf", "org/model-GGUF", "--gguf-file", "other.gguf"), "source-digest-differs"),
        ((*ADD, "--gguf", "org/model-GGUF", "--gguf-file", "absent.gguf"), "source-not-found"),
        ((*ADD[:-1], "org/model@no-such-tag"), "source-not-found"),
        ((*ADD[:-1], "org/model-GGUF"), "source-not-found"),
    ],
)
def test_a_false_source_is_refused_and_not_written(demo, arguments, rule):
    assert demo.run(*arguments).rules == {rule}
    assert not (demo.root / paths.HF_SOURCES).exists()


@pytest.mark.parametrize(
    "arguments",
    [
        ("sources", "verify"),
        ("sources", "add", "absent.gguf", "--hf", "org/model"),
        (*ADD[:-1], "model"),
        (*ADD, "--gguf-file", "m.gguf"),
        (*ADD, "--gguf", "org/model-GGUF", "--gguf-file", "small"),
        ("sources", "add", DIGEST, "--hf", "org/model", "--gguf", "org/model-GGUF"),
    ],
)
def test_what_cannot_be_asked_is_declined(demo, arguments):
    assert demo.run(*arguments).code == 2


def test_verify_does_not_trust_the_recorded_claim(demo, hub):
    demo.run(*ADD, "--gguf", "org/model-GGUF")
    hub.repos["org/model-GGUF"][1]["m.gguf"] = "0" * 64
    assert demo.run("sources", "verify").rules == {"source-digest-differs"}


def test_verify_refuses_a_branch_name_without_asking(demo, hub):
    demo.run(*ADD)
    demo.edit(paths.HF_SOURCES, SOURCE, "main")
    hub.status = 500
    assert demo.run("sources", "verify").rules == {"revision-unpinned"}


@pytest.mark.parametrize("status", [200, 401, 403, 500])
def test_an_answer_that_says_nothing_is_could_not_verify(demo, hub, status):
    demo.run(*ADD)
    hub.status = status
    result = demo.run("sources", "verify")
    assert (result.code, warnings(result)) == (2, {"source-unverified"})


def test_no_network_is_could_not_verify(demo, hub):
    demo.run(*ADD)
    before = demo.files()
    hub.shutdown()
    hub.server_close()
    for arguments in (("sources", "verify"), (*ADD, "--dtype", "float32")):
        result = demo.run(*arguments)
        assert result.code == 2 and "could not verify" in result.stdout
    assert demo.files() == before
