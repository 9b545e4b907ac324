"""A test double: a program with a verb for each job, and under other names the tools of llama.cpp.

The file `bug` beside it plants one fault. Its "logits" are rows of the model's first tensor.
"""

import json
import os
import sys
import time
import urllib.request
from itertools import pairwise
from pathlib import Path

HERE = Path(sys.argv[0]).parent
BUG = (HERE / "bug").read_text() if (HERE / "bug").exists() else ""
CACHE = Path(os.environ.get("HOME", "."), "models")


def tensors_in(path):
    from gguf import GGUFReader, dequantize

    return {one.name: dequantize(one.data, one.tensor_type) for one in GGUFReader(path).tensors}


def write(path, tensors, kind="F32", architecture="llama"):
    from gguf import GGMLQuantizationType, GGUFWriter, quantize

    writer = GGUFWriter(path, architecture)
    writer.add_context_length(2048)
    writer.add_layer_norm_rms_eps(1e-5)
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
        write(
            output, tensors, "F16" if BUG == "type" else kind, "unknown" if BUG == "unloadable" else "llama"
        )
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
    sys.exit({"slow": 5, "fails": 1}.get(BUG, 0))


def pull(repo, name):
    with urllib.request.urlopen(f"{os.environ['HF_ENDPOINT']}/{repo}/resolve/main/{name}") as response:
        content = response.read()
    content = content[:-9] + bytes(9) if BUG == "damages" else content
    CACHE.mkdir()
    (CACHE / (f"{name}.part" if BUG == "abandons" else name)).write_bytes(content)


def rm(name):
    if BUG == "hides":
        (CACHE / name).rename(CACHE / ".trash")
    elif BUG != "keeps":
        (CACHE / name).unlink()


def modelfile(file):
    stops = [line.split()[-1] for line in Path(file).read_text().splitlines() if " stop " in line]
    print(json.dumps({"from": "ferry", "parameters": {"stop": stops[-1] if BUG == "last" else stops}}))


def export(output):
    Path(output).write_text("" if BUG == "empty" else "graph")
    print("not json" if BUG == "prose" else json.dumps({"nodes": "3" if BUG == "text" else 3}))


VERBS = {
    "--version": lambda: print("version: 1.0.0"),
    "list": lambda: print(*([] if BUG == "blind" else [one.name for one in CACHE.glob("*.gguf")]), sep="\n"),
    "devices": lambda: print(json.dumps([{"kind": "CPU", "ready": BUG != "unready"}])),
    "eval": evaluate,
} | {verb.__name__: verb for verb in (quantize, inspect, tensors, bench, pull, rm, modelfile, export)}

if __name__ == "__main__":
    if sys.argv[0].endswith("llama-results"):
        results(*sys.argv[1:])
    else:
        VERBS[sys.argv[1]](*sys.argv[2:])
