"""A test double: a program with a verb for each job, and under other names the tools of llama.cpp.

The file `bug` beside it plants one fault, which may be `after VERB: CODE` or `metadata JSON`. Its "logits"
are rows of the model's first tensor.
"""

import json
import os
import sys
import time
from itertools import pairwise
from pathlib import Path

HERE = Path(sys.argv[0]).parent
BUG = (HERE / "bug").read_text() if (HERE / "bug").exists() else ""
CACHE = Path(os.environ.get("HOME", "."), "models")
METADATA = {
    "llama.context_length": 2048,
    "llama.attention.layer_norm_rms_epsilon": 1e-5,
    "tokenizer.chat_template": "{{ messages[0].content }}",
    "tokenizer.ggml.eos_token_id": 2,
}


def tensors_in(path):
    from gguf import GGUFReader, dequantize

    return {one.name: dequantize(one.data, one.tensor_type) for one in GGUFReader(path).tensors}


def write(path, tensors, kind="F32", architecture="llama", metadata=METADATA):
    from gguf import GGMLQuantizationType, GGUFValueType, GGUFWriter, quantize

    writer = GGUFWriter(path, architecture)
    for key, value in metadata.items():
        if value is not None:
            writer.add_key_value(key, value, GGUFValueType.get_type(value))
    for name, values in tensors.items():
        if values.dtype.kind == "f" and values.ndim > 1:
            packed = GGMLQuantizationType[kind]
            writer.add_tensor(name, quantize(values, packed), raw_dtype=packed)
        else:
            writer.add_tensor(name, values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def logits_of(model, text):
    import numpy as np

    ids = np.array([len(word) for word in text.split()], np.int32)
    return ids, tensors_in(model)["token_embd.weight"][ids].astype(np.float32)


def results(*words):
    given = dict(pairwise(words))
    if b"unknown" in Path(given["--model"]).read_bytes()[:100]:
        sys.exit("error loading model: unknown architecture")
    ids, logits = logits_of(given["--model"], Path(given["-f"]).read_text())
    write(given["-o"], {"tokens": ids, "logits": logits})


def quantize(model, output, kind):
    tensors = tensors_in(model)
    if BUG == "drops":
        del tensors["output_norm.weight"]
    if BUG == "zeroes":
        tensors["blk.0.ffn_up.weight"] = tensors["blk.0.ffn_up.weight"] * 0
    if BUG == "drifts":
        tensors["token_embd.weight"] = tensors["token_embd.weight"] * 0.6
    if BUG == "transposes":
        tensors["blk.0.ffn_up.weight"] = tensors["blk.0.ffn_up.weight"].T.copy()
    if BUG != "nothing":
        metadata = METADATA | (json.loads(BUG.partition(" ")[2]) if BUG.startswith("metadata ") else {})
        architecture = "unknown" if BUG == "unloadable" else "llama"
        write(output, tensors, "F16" if BUG == "type" else kind, architecture, metadata)
    if BUG == "truncates":
        os.truncate(output, 1000)


def inspect(model):
    metadata = {"llama.context_length": "2049" if BUG == "metadata" else "2048", "its.own": "1"}
    metadata["llama.attention.layer_norm_rms_epsilon"] = "0.00001"
    said = {"architecture": "LLaMA", "tensor_count": 4 if BUG == "count" else 3, "metadata": metadata}
    print("[info] reading\n" + json.dumps({} if BUG == "silent" else said, indent=1) + "\n[1] done")


def tensors(model):
    for number, (name, values) in enumerate(tensors_in(model).items()):
        shape = values.shape[::-1] if BUG == "shape" and number == 1 else values.shape
        if not (BUG == "short" and number == 2):
            print(name, "x".join(map(str, shape)), "f32", f"{values.std() * (2 if BUG == 'std' else 1):.3f}")


def evaluate(model, file):
    import numpy as np

    ids, logits = logits_of(model, Path(file).read_text())
    logprobs = logits - np.log(np.exp(logits).sum(1, keepdims=True))
    targets = ids[:-1] if BUG == "shifted" else ids[1:]
    print(f"PPL = {np.exp(-logprobs[np.arange(len(ids) - 1), targets].mean()):.4f}", file=sys.stderr)


def bench(_model, tokens):
    started = time.monotonic()
    time.sleep(int(tokens) * (0.2 if BUG in ("timed", "boasts") else 0.001))
    seconds = (time.monotonic() - started) * {"boasts": 0.1, "modest": 5000}.get(BUG, 1)
    rate = {"infinite": float("inf"), "inconsistent": 1e6}.get(BUG, int(tokens) / seconds)
    print(json.dumps({"tokens_per_second": rate, "tokens": int(tokens), "total_ms": seconds * 1000}))
    if status := {"slow": 5, "fails": 1}.get(BUG):
        sys.exit(status)


def pull(repo, name):
    import urllib.request

    with urllib.request.urlopen(f"{os.environ['HF_ENDPOINT']}/{repo}/resolve/main/{name}") as response:
        content = response.read()
    content = content[:-9] + bytes(9) if BUG == "damages" else content
    CACHE.mkdir(exist_ok=True)
    (CACHE / (f"{name}.part" if BUG == "abandons" else name)).write_bytes(content)


def rm(name):
    if BUG == "hides":
        (CACHE / name).rename(CACHE / ".trash")
    elif BUG != "keeps":
        (CACHE / name).unlink()


def flip(file):
    """Changes the last byte, and neither the size nor the time."""
    status, content = Path(file).stat(), Path(file).read_bytes()
    Path(file).write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))


def modelfile(file):
    stops = [line.split()[-1] for line in Path(file).read_text().splitlines() if " stop " in line]
    print(json.dumps({"from": "ferry", "parameters": {"stop": stops[-1] if BUG == "last" else stops}}))


def export(output, *_):
    Path(output).write_text("" if BUG == "empty" else "graph")
    print("not json" if BUG == "prose" else json.dumps({"nodes": "3" if BUG == "text" else 3}))


def rows(_count, *paths):
    """Counts the lines of files and folders, and refuses a tab."""
    named = [Path(one.rpartition("=")[2]) for one in paths]
    text = "".join(file.read_text() for one in named for file in [one, *one.rglob("*")] if file.is_file())
    if "\t" in text and BUG != "lenient":
        print("broken rule: no-tabs", file=sys.stderr, flush=True)
        if BUG == "raises":
            raise ValueError("a tab")
        if BUG == "killed":
            os.kill(os.getpid(), 9)
        sys.exit(2 if BUG == "usage" else 1)
    print(len(text.splitlines()), "rows")


VERBS = {
    "--version": lambda: print("version: 1.0.0"),
    "list": lambda: print(*([] if BUG == "blind" else [one.name for one in CACHE.glob("*.gguf")]), sep="\n"),
    "devices": lambda: print(json.dumps([{"kind": "CPU", "ready": BUG != "unready"}])),
    "eval": evaluate,
} | {verb.__name__: verb for verb in (quantize, inspect, tensors, bench, pull, rm, modelfile, export, rows)}

if __name__ == "__main__":
    if sys.argv[0].endswith("llama-results"):
        results(*sys.argv[1:])
    else:
        VERBS[sys.argv[1]](*sys.argv[2:])
        when, _, code = BUG.partition(": ")
        if when == f"after {sys.argv[1]}":
            exec(code, globals() | {"words": sys.argv[2:]})
