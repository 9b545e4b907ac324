import json

import pytest

from tests.support.reading import checked, place, receipt_line


def homes(folder, content):
    return [finding for finding in checked(folder, "box.jsonl", content) if finding.rule == "machine-path"]


@pytest.mark.parametrize(
    "text",
    [
        "/home/ada/models/a.gguf",
        "--model=/Users/ada/a.gguf",
        "loading '/root/.cache/a'",
        "C:\\Users\\ada\\a.gguf",
        "/mnt/c/Users/ada",
        "PATH=/usr/bin:/var/home/ada/bin",
        "file:///home/ada/a",
    ],
)
def test_a_home_directory_in_our_evidence_is_one_error_at_its_first_place(tmp_path, text):
    line = receipt_line(command=["tool", text])
    (finding,) = homes(tmp_path, receipt_line() + line + line)
    assert place(finding) == ("machine-path", 2, line.index('"tool", "') + 9)
    assert finding.severity == "error"


@pytest.mark.parametrize(
    "text",
    [
        "~/models",
        "https://example.org/home/page",
        "docs/home/a.md",
        "{scratch}/home/a",
        "/rootfs/a",
        "/home/",
    ],
)
def test_what_names_no_home_passes(tmp_path, text):
    assert homes(tmp_path, receipt_line(stderr=text)) == []


def test_a_reply_may_name_any_path_but_excuses_no_other_value(tmp_path):
    said = {"text": "Try /home/ada/a", "stdout": "> Try /home/ada/a"}
    assert homes(tmp_path, receipt_line(**said)) == []
    assert len(homes(tmp_path, receipt_line(**said, stderr="opened /home/ada/a"))) == 1


def test_in_aprenders_formats_it_is_a_warning(tmp_path):
    ratchet = {"schema": "apr-release-surface-ratchet/v1", "unknown_args": 0, "stdin_undeclared": 0}
    text = json.dumps(ratchet | {"_doc": "/home/ada/a"}).replace("/", "\\/")
    (tmp_path / "a.json").write_bytes(text.encode("utf-16"))
    assert [(f.rule, f.severity) for f in checked(tmp_path, "a.json")] == [("machine-path", "warning")]
