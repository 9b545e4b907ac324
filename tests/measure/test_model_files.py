import json
import os
import random
import struct
from pathlib import Path

import gguf
import numpy as np
import pytest

from crux_contracts.digest import digest_file
from crux_contracts.errors import CannotJudge
from crux_contracts.measure.model_facts import model_facts
from crux_contracts.measure.model_files import find_models
from crux_contracts.system import cache
from tests.support.engine_models import write_checkpoint
from tests.support.measuring import tiny_gguf


def write_gguf(path, template="", kv_heads=2, **options):
    writer = gguf.GGUFWriter(path, "qwen3", **options)
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q4_K_M)
    writer.add_token_list([f"word{n}" for n in range(2000)])
    writer.add_token_types([1] * 2000)
    writer.add_context_length(4096)
    writer.add_block_count(3)
    writer.add_embedding_length(64)
    writer.add_head_count(4)
    writer.add_head_count_kv(kv_heads)
    writer.add_string("tokenizer.chat_template", template)
    for name, kind in (("a", np.float32), ("b", np.float16), ("c", np.float16)):
        writer.add_tensor(name, np.ones((4, 8), kind))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


@pytest.mark.parametrize("endianess", list(gguf.GGUFEndian))
def test_the_facts_of_a_file_that_the_gguf_library_wrote(tmp_path, endianess):
    assert model_facts([write_gguf(tmp_path / "m.gguf", endianess=endianess)]) == {
        "arch": "qwen3",
        "quant": "Q4_K_M",
        "tensor_types": {"F16": 2, "F32": 1},
        "context_length": 4096,
        "kv_bytes_per_token": 3 * 2 * (16 + 16) * 2,
        "thinking_markers": [],
        "thinking_modes": ["off"],
    }


def test_layers_may_differ_in_their_heads(tmp_path):
    assert model_facts([write_gguf(tmp_path / "m.gguf", kv_heads=[0, 0, 2])])["kv_bytes_per_token"] == 128


@pytest.mark.parametrize(
    ("template", "modes"),
    [
        ("{% if enable_thinking is false %}<think></think>{% endif %}", ["on", "off"]),
        ("{% if add_generation_prompt %}assistant\n<think>\n{% endif %}", ["on"]),
        ("{% if add_generation_prompt %}model\n<|channel>thought\n{% endif %}", ["on"]),
        ("{% if add_generation_prompt %}model\n<|channel>thought\n<channel|>{% endif %}", ["off"]),
        ("{{ m.split('</think>') }}<think>{% if add_generation_prompt %}assistant{% endif %}", ["off"]),
    ],
)
def test_thinking_modes(tmp_path, template, modes):
    assert model_facts([write_gguf(tmp_path / "m.gguf", template)])["thinking_modes"] == modes


@pytest.mark.parametrize(
    ("content", "why"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"<html>", "does not start with GGUF"),
        (tiny_gguf()[:-3], "cut short"),
        (b"GGUF" + struct.pack("<IQQ", 3, 2**63, 2**63), "cut short"),
    ],
)
def test_an_unreadable_file_is_listed_with_the_reason(tmp_path, content, why):
    (tmp_path / "m.gguf").write_bytes(content)
    [model] = find_models([tmp_path], tmp_path)
    assert why in model.entry.unreadable
    assert model.entry.sha256 == digest_file(tmp_path / "m.gguf")


def test_no_damage_to_a_header_is_a_crash(tmp_path):
    whole, chance = write_gguf(tmp_path / "m.gguf").read_bytes(), random.Random(1)
    unreadable = 0
    for _ in range(300):
        damaged = bytearray(whole)
        damaged[chance.choice([chance.randrange(200), -chance.randrange(200, 900)])] = chance.randrange(256)
        (tmp_path / "m.gguf").write_bytes(damaged)
        unreadable += find_models([tmp_path], tmp_path)[0].entry.unreadable is not None
    assert 0 < unreadable < 300


def test_every_kind_of_model_is_found_below_the_folders_of_the_environment(tmp_path, monkeypatch):
    header = json.dumps({"__metadata__": {}, "w": {"dtype": "BF16"}}).encode()
    files = {"one/sub/model.safetensors": struct.pack("<Q", len(header)) + header, "two/X.GGUF": tiny_gguf()}
    for name, content in (files | {"two/y.apr": b"", "two/._X.gguf": b"", "two/notes.txt": b""}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    (tmp_path / "one/sub/loop").symlink_to(tmp_path / "one")
    monkeypatch.setenv("CRUX_MODELS", os.pathsep.join(str(tmp_path / name) for name in ("one", "two")))
    found = {model.entry.file: model.entry.quant for model in find_models([], tmp_path)}
    assert found == {"sub/model.safetensors": "BF16", "X.GGUF": None, "y.apr": None}


def test_a_split_model_is_one_and_changes_with_any_part(tmp_path):
    for part in "12":
        (tmp_path / f"big-0000{part}-of-00002.gguf").write_bytes(tiny_gguf(part))
    [before] = find_models([tmp_path], tmp_path)
    (tmp_path / "big-00002-of-00002.gguf").write_bytes(tiny_gguf("3"))
    [after] = find_models([tmp_path], tmp_path)
    assert before.entry.file == after.entry.file == "big-00001-of-00002.gguf"
    assert before.entry.sha256 != after.entry.sha256


def test_a_missing_folder_a_broken_link_and_two_files_of_one_name_are_named(tmp_path):
    with pytest.raises(CannotJudge, match="cannot look for models"):
        find_models([tmp_path / "absent"], tmp_path)
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "m.gguf").write_bytes(tiny_gguf(name))
    with pytest.raises(CannotJudge, match="both would be listed"):
        find_models([tmp_path / "a", tmp_path / "b"], tmp_path)
    (tmp_path / "a/link.gguf").symlink_to("gone")
    with pytest.raises(CannotJudge, match=r"link\.gguf"):
        find_models([tmp_path / "a"], tmp_path)


def test_a_large_file_is_hashed_once_and_again_after_any_change(tmp_path, monkeypatch):
    file, hashed = tmp_path / "m.gguf", []
    file.write_bytes(bytes(2 << 20))
    monkeypatch.setattr(cache, "digest_file", lambda path: hashed.append(path) or digest_file(path))
    monkeypatch.setattr(cache, "SETTLED_AFTER_S", 3600)
    first = cache.cached_digest(file)
    monkeypatch.setattr(cache, "SETTLED_AFTER_S", -1)
    assert [cache.cached_digest(file), cache.cached_digest(file), len(hashed)] == [first, first, 2]
    old = file.stat()
    while file.stat().st_ctime_ns == old.st_ctime_ns:
        file.write_bytes(b"x" * (2 << 20))
        os.utime(file, ns=(old.st_atime_ns, old.st_mtime_ns))
    assert cache.cached_digest(file) == digest_file(file) != first


def only_model(folder):
    [model] = find_models([folder], folder)
    return model.entry


@pytest.mark.parametrize("cut", [1, 40, 64])
def test_a_file_cut_inside_its_last_tensor_is_unreadable(tmp_path, cut):
    file = write_gguf(tmp_path / "m.gguf")
    os.truncate(file, file.stat().st_size - cut)
    assert only_model(tmp_path).unreadable == "it ends before its tensors do"


def test_so_is_a_cut_safetensors_file(tmp_path):
    [file] = write_checkpoint(tmp_path)
    assert only_model(tmp_path).unreadable is None
    os.truncate(file, file.stat().st_size - 1)
    assert only_model(tmp_path).unreadable == "it ends before its tensors do"


@pytest.mark.parametrize("lost", [0, 1, 2])
@pytest.mark.parametrize("kind", ["gguf", "safetensors"])
def test_a_split_model_that_lacks_a_part_is_unreadable(tmp_path, kind, lost):
    if kind == "gguf":
        write_gguf(tmp_path / "m.gguf", split_max_tensors=1)
    else:
        write_checkpoint(tmp_path, shards=3)
    assert only_model(tmp_path).unreadable is None
    part = sorted(tmp_path.glob(f"*.{kind}"))[lost]
    part.unlink()
    assert only_model(tmp_path).unreadable == f"it lacks 1 of its 3 parts, such as {part.name}"


def test_a_part_under_another_name_is_still_a_part(tmp_path):
    write_gguf(tmp_path / "m.gguf", split_max_tensors=1)
    (tmp_path / "alone").mkdir()
    (tmp_path / "m-00001-of-00003.gguf").rename(tmp_path / "alone/m.gguf")
    assert only_model(tmp_path / "alone").unreadable == "it lacks 2 of its 3 parts"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("chat_template.jinja", "{{ enable_thinking }}"),
        ("chat_template.json", json.dumps({"chat_template": "{{ enable_thinking }}"})),
        ("tokenizer_config.json", json.dumps({"chat_template": "{{ enable_thinking }}"})),
        (
            "tokenizer_config.json",
            json.dumps({"chat_template": [{"name": "default", "template": "enable_thinking"}]}),
        ),
    ],
)
def test_a_checkpoints_thinking_modes_come_from_the_template_beside_it(tmp_path, name, content):
    write_checkpoint(tmp_path)
    assert only_model(tmp_path).thinking_modes == []
    (tmp_path / name).write_text(content)
    assert only_model(tmp_path).thinking_modes == ["on", "off"]


@pytest.mark.parametrize("typed", ["../models", "../models/m.gguf", "../link/../models", None])
def test_a_models_path_holds_no_step_upwards(tmp_path, monkeypatch, typed):
    for name in ("project", "models"):
        (tmp_path / name).mkdir()
    (tmp_path / "link").symlink_to("project")
    (tmp_path / "blob").write_bytes(tiny_gguf())
    (tmp_path / "models/m.gguf").symlink_to("../blob")
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.delenv("CRUX_MODELS", raising=False)
    [model] = find_models([Path(typed)] if typed else [], Path("../models"))
    assert model.parts == [tmp_path.resolve() / "models/m.gguf"]
