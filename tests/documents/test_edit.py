import pytest

from crux_contracts.documents.edit.rewrite import edited, new_document
from tests.support.manifests import data_of


def edit(text, wanted):
    return edited("file.yaml", text.encode(), wanted, lambda item: item.get("key")).decode()


@pytest.mark.parametrize(
    ("before", "wanted", "after"),
    [
        ("a:   'x'  # why\nb: 1\n", {"a": "x", "b": 2}, "a:   'x'  # why\nb: 2\n"),
        ("a: 1 # why\n", {"a": "on"}, 'a: "on" # why\n'),
        ("a:\nb: 1", {"a": "x", "b": 1, "c": [1]}, "a: x\nb: 1\nc:\n- 1"),
        ("a: []  # none yet\n", {"a": [{"key": "k"}]}, "a:  # none yet\n- key: k\n"),
        ("a:\n- x  # gone\nb: 1\n", {"a": [], "b": 1}, "a: []  # gone\nb: 1\n"),
        ("a: [x, k, z]\n", {"a": ["w", "k"]}, "a: [w, k]\n"),
        ("a: {x: 1, k: 2}\n", {"a": {"k": 2, "z": "p, q"}}, 'a: {k: 2, z: "p, q"}\n'),
        ("a:\n  # about k\n  - k\n", {"a": ["x", "k"]}, "a:\n  - x\n  # about k\n  - k\n"),
        (
            "a:\n- key: x\n  # of x\n# of z\n- key: z\n",
            {"a": [{"key": "x"}, {"key": "k"}, {"key": "z"}]},
            "a:\n- key: x\n  # of x\n- key: k\n# of z\n- key: z\n",
        ),
        ("a:\n- b: 1 # why\n  key: x\n", {"a": [{"key": "x"}]}, "a:\n-\n  # why\n  key: x\n"),
        ("a: 'x # text'  # note\nb: 1\n", {"b": 1}, "# note\nb: 1\n"),
        ("a: >- # note\n  x # text\n\nb: 1\n", {"b": 1}, "# note\n\nb: 1\n"),
        (
            "a: é🙂\r\nb: 1\nc: 2\r\n",
            {"a": "é🙂", "b": 3, "c": 2, "d": 4},
            "a: é🙂\r\nb: 3\nc: 2\r\nd: 4\r\n",
        ),
        (
            "a: {m: qwen2.5:1.5b}\nb: 1\n",
            {"a": {"m": "qwen2.5:1.5b"}, "b": 2},
            "a: {m: qwen2.5:1.5b}\nb: 2\n",
        ),
        ("a: &r why\nb: *r\nc: *r\n", {"b": "why", "c": "why"}, "b: &r why\nc: *r\n"),
        (
            "a: &m\n  x: 1\nb: *m\n",
            {"a": {"x": 1, "k": 2}, "b": {"x": 1, "k": 2}},
            "a: &m\n  x: 1\n  k: 2\nb: *m\n",
        ),
        ("a: &m {x: 1}\nb: *m\n", {"a": {"x": 2}, "b": {"x": 1}}, "a: &m {x: 2}\nb:\n  x: 1\n"),
        (
            "a: &m {x: 1, k: 2}\nb:\n  <<: *m\n",
            {"a": {"x": 1, "k": 2}, "b": {"k": 2}},
            "a: &m {x: 1, k: 2}\nb:\n  k: 2\n",
        ),
        ('a: ""  # TODO: fill this in\n', {"a": "done"}, "a: done\n"),
        ("---\na: 1\n...\n", {"a": 1, "b": 2}, "---\na: 1\nb: 2\n...\n"),
    ],
)
def test_only_what_differs_is_touched(before, wanted, after):
    assert edit(before, wanted) == after


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_the_encoding_is_kept(encoding):
    assert edited("f.yaml", "a: é\r\n".encode(encoding), {"a": "é", "b": 1}) == "a: é\r\nb: 1\r\n".encode(
        encoding
    )


@pytest.mark.parametrize(
    "text",
    [
        "on",
        "No",
        "1.10",
        "0456789",
        "12345e67",
        "2026-09-08",
        "1:30",
        "0b11",
        "~",
        "",
        " x",
        "a: b",
        "a #b",
        "x\ny",
    ],
)
def test_text_that_some_loader_would_misread_is_quoted(text):
    content = new_document("header", {"a": text})
    assert content.startswith(b'# header\na: "')
    assert data_of(content) == {"a": text}
