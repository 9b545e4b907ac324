"""Copies of a real GGUF, each altered in one way."""

import shutil

import gguf


def with_zeroed_tensor(model, folder, name):
    copy = shutil.copyfile(model, folder / f"zeroed-{model.name}")
    reader = gguf.GGUFReader(copy, "r+")
    (tensor,) = [tensor for tensor in reader.tensors if tensor.name == name]
    tensor.data[...] = 0
    reader.data.flush()
    return copy


def with_wrong_pretokenizer(model, folder):
    """`don't` and runs of digits are then split as another family of models splits them."""
    return _patched(model, folder / f"pre-{model.name}", _string("smollm"), _string("falcon"))


def with_forgetful_template(model, folder):
    """The template keeps only the last message."""
    loop = b"{% for message in messages %}{% if loop.first and messages[0]['role'] != 'system' %}"
    last_only = b"{% for message in messages[-1:] %}{% if loop.first".ljust(len(loop) - 2) + b"%}"
    return _patched(model, folder / f"forgetful-{model.name}", loop, last_only)


def with_unk_token(model, folder):
    """Two spare tokens are respelt. `apr serve` loads this vocabulary only if a token is spelt `<unk>`."""
    spare = _string("<repo_name>") + _string("<reponame>")
    return _patched(
        model, folder / f"unk-{model.name}", spare, _string("<unk>") + _string("<reponame______>")
    )


def _string(text):
    return len(text).to_bytes(8, "little") + text.encode()


def _patched(model, copy, old, new):
    content = model.read_bytes()
    assert len(old) == len(new) and old in content
    copy.write_bytes(content.replace(old, new, 1))
    return copy
