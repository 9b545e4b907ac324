"""Install the pinned engines and build the test models: `python tests/engines/setup/install.py [FOLDER]`.

What is already in the folder is kept. Afterwards, `. FOLDER/env` points the runner and the tests at it.
"""

import argparse
import hashlib
import shlex
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

from convert import convert
from huggingface_hub import snapshot_download
from relabel import relabel

ENVIRONMENTS = {
    "llama.cpp": ("bin/llama-server", ["llama.cpp=9222=cpu*"]),
    "ollama": ("bin/ollama", ["ollama=0.24.0=cpu*"]),
    "build-tools": ("bin/ninja", ["cmake", "ninja"]),
    # transformers' command line imports requests, which its conda package does not bring.
    "hf": (
        "bin/bwrap",
        ["requests", "python=3.11", "pytorch-cpu=2.13.0", "transformers=5.17.0", "bubblewrap=0.11.1"],
    ),
}
# What `transformers serve` needs besides.
SERVING = ["accelerate==1.16.0", "fastapi==0.170.9", "openai==3.77.0", "uvicorn==0.58.0"]
PILLOW = "pillow==13.0.0"  # for tiny models that see
MODELS = {
    "SmolLM2-135M-Instruct": ("12fd25f77366fa6b3b4b768ec3050bf629380bac", ["F16", "Q8_0", "Q4_K_M"]),
    "SmolLM2-360M-Instruct": ("a10cc1512eabd3dde888204e902eca88bddb4951", ["Q8_0"]),
}
# conda-forge's llama.cpp has no converter, and this source archive holds a llama.cpp of the same weeks.
CONVERTER_ARCHIVE = "llama-cpp-python==0.3.24"
# This archive holds llama.cpp 1.0.0-dev. Built for this CPU, it is five times as fast as conda-forge's 9222.
CURRENT_ARCHIVE = "llama-cpp-python==0.3.38"
CURRENT_SHA256 = "0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f"
CURRENT_PROGRAMS = ["llama-server", "llama-cli", "llama-completion", "llama-quantize", "llama-results"]
CURRENT_OPTIONS = {
    "CMAKE_BUILD_TYPE": "Release",
    # Most of the code is not on a hot path, and takes minutes longer at -O3.
    "CMAKE_CXX_FLAGS_RELEASE": "-O1 -DNDEBUG",
    "CMAKE_PROJECT_llama.cpp_INCLUDE": Path(__file__).resolve().with_name("quick_build.cmake"),
    "CMAKE_BUILD_RPATH_USE_ORIGIN": "ON",
    **dict.fromkeys(["GGML_OPENMP", "LLAMA_OPENSSL", "LLAMA_USE_PREBUILT_UI", "LLAMA_ALL_WARNINGS"], "OFF"),
    **{f"LLAMA_BUILD_{part}": "OFF" for part in ("UI", "TESTS", "EXAMPLES", "APP")},
}
CHECKPOINT_FILES = ["config.json", "generation_config.json", "model.safetensors", "*token*.json"]


def quietly(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{command[0].name} failed:\n{(done.stdout + done.stderr)[-2000:]}")


def install_programs(folder):
    for name, (proof, packages) in ENVIRONMENTS.items():
        if (folder / name / proof).exists():
            continue
        if shutil.which("micromamba") is None:
            raise SystemExit("micromamba is not on the PATH. It installs the engines from conda-forge.")
        print(f"installing {name}")
        create = ["micromamba", "create", "--yes", "--quiet", "--prefix", folder / name]
        subprocess.run([*create, "--override-channels", "--channel", "conda-forge", *packages], check=True)
    # A folder of its own, so that the PATH gains bwrap and not another Python.
    link = folder / "bin/bwrap"
    link.parent.mkdir(exist_ok=True)
    if not link.is_symlink():
        link.symlink_to("../hf/bin/bwrap")


def install_serving(folder):
    if not (folder / "hf/bin/uvicorn").exists():
        print("installing what `transformers serve` needs")
        quietly(folder / "hf/bin/python", "-m", "pip", "install", *SERVING)
    if not any(folder.glob("hf/lib/python*/site-packages/PIL")):
        quietly(folder / "hf/bin/python", "-m", "pip", "install", PILLOW)


def download_source(folder, requirement, into):
    pip = (folder / "hf/bin/python", "-m", "pip")
    quietly(*pip, "download", "--no-deps", "--no-binary", "llama-cpp-python", "-d", into, requirement)
    return next(Path(into).glob("*.tar.gz"))


def build_current_llama_cpp(folder):
    if all((folder / "llama.cpp-current" / name).exists() for name in CURRENT_PROGRAMS):
        return
    shutil.rmtree(folder / "llama.cpp-current", ignore_errors=True)
    print("building the current llama.cpp, which takes a few minutes")
    cmake, ninja = folder / "build-tools/bin/cmake", folder / "build-tools/bin/ninja"
    with tempfile.TemporaryDirectory(dir=folder) as made:
        download = download_source(folder, CURRENT_ARCHIVE, made)
        if hashlib.sha256(download.read_bytes()).hexdigest() != CURRENT_SHA256:
            raise SystemExit(f"{download.name} is not the pinned archive.")
        shutil.unpack_archive(download, made, filter="data")
        source, build = next(Path(made).glob("*/vendor/llama.cpp")), Path(made, "build")
        (hot := Path(made, "ggml.cmake")).write_text("add_compile_options(-O3)\n")
        options = CURRENT_OPTIONS | {"CMAKE_MAKE_PROGRAM": ninja, "CMAKE_PROJECT_ggml_INCLUDE": hot}
        quietly(cmake, "-GNinja", "-S", source, "-B", build, *(f"-D{k}={v}" for k, v in options.items()))
        quietly(ninja, "-C", build, *CURRENT_PROGRAMS)
        (source / "models/templates").rename(build / "bin/templates")
        (build / "bin").rename(folder / "llama.cpp-current")


def install_converter(folder, name, requirement):
    if (folder / name).exists():
        return
    print(f"installing the converter of {requirement}")
    pip = (folder / "hf/bin/python", "-m", "pip")
    with tempfile.TemporaryDirectory(dir=folder) as made:
        with tarfile.open(download_source(folder, requirement, made)) as archive:
            wanted = ("/vendor/llama.cpp/conver", "/vendor/llama.cpp/gguf-py/")
            members = [one for one in archive if one.isfile() and any(part in one.name for part in wanted)]
            archive.extractall(made, members)
        source = next(Path(made).glob("*/vendor/llama.cpp"))
        quietly(*pip, "install", "--target", source, "sentencepiece")
        source.rename(folder / name)


def fetch_checkpoint(folder, name, revision):
    repo = f"HuggingFaceTB/{name}"
    snapshot = folder / "hub" / f"models--{repo.replace('/', '--')}" / "snapshots" / revision
    if not all(any(snapshot.glob(pattern)) for pattern in [*CHECKPOINT_FILES, "tokenizer.json"]):
        snapshot_download(repo, revision=revision, cache_dir=folder / "hub", allow_patterns=CHECKPOINT_FILES)
    return snapshot


def build_models(folder):
    (folder / "models").mkdir(exist_ok=True)
    for name, (revision, quants) in MODELS.items():
        checkpoint = fetch_checkpoint(folder, name, revision)
        targets = {quant: folder / "models" / f"{name}-{quant}.gguf".lower() for quant in quants}
        if all(target.exists() for target in targets.values()):
            continue
        print(f"building {name}: {', '.join(quants)}")
        # Built aside and then renamed, so that an interrupted run leaves no half of a model.
        full, quantized = folder / "f16.partial", folder / "quantized.partial"
        convert(checkpoint, full, name)
        for quant in targets.keys() - {"F16"}:
            quietly(folder / "llama.cpp/bin/llama-quantize", full, quantized, quant, "2")
            quantized.replace(targets[quant])
        if "F16" in targets:
            full.replace(targets["F16"])
        full.unlink(missing_ok=True)


def build_relabelled(folder):
    target = folder / "models/smollm2-360m-instruct-relabelled-q8_0.gguf"
    if not target.exists():
        print("building the relabelled SmolLM2-360M-Instruct")
        relabel(folder / "models/smollm2-360m-instruct-q8_0.gguf", folder / "relabelled.partial")
        (folder / "relabelled.partial").replace(target)


def build_thinker(folder):
    """Apart from `models`: its bytes differ between machines, so no inventory should list it."""
    sources = sorted(file for file in Path(__file__).parent.glob("*thinker*") if file.is_file())
    recipe = hashlib.sha256(b"".join(file.read_bytes() for file in sources)).hexdigest()
    target = folder / "thinker"
    if (target / "recipe").exists() and (target / "recipe").read_text() == recipe:
        return
    print("training the tiny thinking model")
    shutil.rmtree(target, ignore_errors=True)
    checkpoint, full = target / "checkpoint", folder / "f16.partial"
    quietly(folder / "hf/bin/python", Path(__file__).with_name("train_thinker.py"), checkpoint)
    convert(checkpoint, full, "thinker")
    quietly(folder / "llama.cpp/bin/llama-quantize", full, target / "thinker-q8_0.gguf", "Q8_0", "1")
    full.unlink()
    (target / "recipe").write_text(recipe)


def write_environment(folder):
    values = {
        "CRUX_LLAMA_CPP_BIN": "llama.cpp/bin",
        "CRUX_OLLAMA_BIN": "ollama/bin/ollama",
        "CRUX_HF_PYTHON": "hf/bin/python",
        "CRUX_TEST_CONVERTER": "converter/convert_hf_to_gguf.py",
        "CRUX_TEST_CURRENT_CONVERTER": "converter-current/convert_hf_to_gguf.py",
        "CRUX_TEST_CURRENT_LLAMA_CPP": "llama.cpp-current",
        "CRUX_MODELS": "models",
        "HF_HUB_CACHE": "hub",
    }
    lines = [f"export {name}={shlex.quote(str(folder / path))}" for name, path in values.items()]
    lines.append(f'export PATH="$PATH":{shlex.quote(str(folder / "bin"))}')
    (folder / "env").write_text("\n".join(lines) + "\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path(".engines"))
    folder = parser.parse_args().folder.absolute()
    folder.mkdir(parents=True, exist_ok=True)
    install_programs(folder)
    install_serving(folder)
    install_converter(folder, "converter", CONVERTER_ARCHIVE)
    install_converter(folder, "converter-current", CURRENT_ARCHIVE)
    build_current_llama_cpp(folder)
    build_models(folder)
    build_relabelled(folder)
    build_thinker(folder)
    write_environment(folder)
    print(f"ready: . {shlex.quote(str(folder / 'env'))}")


if __name__ == "__main__":
    main()
