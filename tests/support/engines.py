"""The real engines and models, as `make engines` sets them up, and a short way to ask an engine.

Each finder skips the test where its thing is absent, or fails it if CRUX_TEST_REQUIRE holds `engines`.
"""

import contextlib
import functools
import os
import shutil
import tempfile
from pathlib import Path

from crux_contracts.digest import digest_file
from crux_contracts.engines.environment import variable
from crux_contracts.engines.hub_cache import cache_folder
from crux_contracts.engines.job import Job
from crux_contracts.engines.protocol import Bench, Setup, SourceWeights, Unavailable
from crux_contracts.engines.registry import make_engine
from crux_contracts.model.config import Comparator, Subject
from crux_contracts.model.request import Message, Request
from tests.support.needs import need

SOURCES = {
    "135m": SourceWeights(
        "HuggingFaceTB/SmolLM2-135M-Instruct", "12fd25f77366fa6b3b4b768ec3050bf629380bac", "float32"
    ),
    "360m": SourceWeights(
        "HuggingFaceTB/SmolLM2-360M-Instruct", "a10cc1512eabd3dde888204e902eca88bddb4951", "float32"
    ),
}
_HOW = "run `make engines`, then `. .engines/env`"


def real_model(size="135m", quant="q8_0"):
    path = Path(os.environ.get("CRUX_MODELS", os.devnull)) / f"smollm2-{size}-instruct-{quant}.gguf"
    need(path.is_file(), "engines", f"{path.name} is not in CRUX_MODELS; {_HOW}")
    return path


def real_source(size="135m"):
    source = SOURCES[size]
    cached = any(cache_folder(os.environ).glob(f"*/snapshots/{source.revision}/*.safetensors"))
    need(cached, "engines", f"{source.repo} is not in the Hugging Face cache; {_HOW}")
    return source


def real_thinker():
    """The tiny thinking Qwen3 as a GGUF. Its safetensors are in `checkpoint`, beside it."""
    path = Path(os.environ.get("CRUX_MODELS", os.devnull)).parent / "thinker/thinker-q8_0.gguf"
    need(path.is_file(), "engines", f"the tiny thinking model is not built; {_HOW}")
    return path


def need_engine(name):
    """`llama.cpp`, `ollama`, `hf` or `apr`. apr is required only if CRUX_TEST_REQUIRE holds `apr`."""
    if name == "apr":
        need(os.environ.get("CRUX_APR_BIN") or shutil.which("apr"), "apr", "apr is not on the PATH")
    else:
        setting = variable(name, "PYTHON" if name == "hf" else "BIN")
        need(os.environ.get(setting), "engines", f"{setting} is not set; {_HOW}")


def request(action, *turns, lane="cpu", **fields):
    messages = [turn if isinstance(turn, Message) else Message(role="user", content=turn) for turn in turns]
    return Request(action=action, lane=lane, messages=messages, **fields)


def job(action="serve", *turns, scratch=Path(os.devnull), model=None, **fields):
    return Job(request(action, *(turns or ["?"]), **fields), Bench("box", scratch, 30, model))


class Driven:
    """An engine with a workspace, which gives each request a scratch folder of its own."""

    def __init__(self, name, folder, *, subject=False, environ=None, model=None, source=None, **settings):
        self.folder, self.model, self.source = folder, model, source
        self.workspace = Path(tempfile.mkdtemp(prefix="workspace-", dir=folder))
        made = Subject(name=name, **settings) if subject else Comparator(pin="any", **settings)
        offline = tuple(settings.get("offline", ()))
        environ = dict(os.environ) if environ is None else environ
        self.engine = make_engine(Setup(name, made, folder, self.workspace, environ, offline))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.engine.release()

    def bench(self, timeout_s=300, model=None):
        self.scratch = Path(tempfile.mkdtemp(prefix="cell-", dir=self.folder))
        return Bench("box", self.scratch, timeout_s, model or self.model, self.source)

    def ask(self, action, *turns, timeout_s=300, model=None, **fields):
        bench = self.bench(timeout_s, model)
        digest = _digest(bench.model, bench.model.stat().st_mtime_ns) if bench.model else None
        seen = self.engine.observe(request(action, *turns, model=digest, **fields), bench)
        return type(seen).model_validate_json(seen.model_dump_json())  # it must fit in a receipt

    def refusal(self, *arguments, **fields):
        try:
            seen = self.ask(*arguments, **fields)
        except Unavailable as error:
            return str(error)
        raise AssertionError(f"not refused: {seen}")


def real_engine(name, folder, size="135m", **settings):
    need_engine(name)
    source = real_source(size) if name == "hf" else None
    return Driven(name, folder, model=real_model(size), source=source, **{"threads": 1} | settings)


def thinking_engine(name, folder, **settings):
    """An engine on the tiny thinking model. transformers finds it in a cache of its own."""
    need_engine(name)
    source, cache = SourceWeights("tests/thinker", "0" * 40, "float32"), folder / "hub"
    snapshot = cache / "models--tests--thinker/snapshots" / source.revision
    shutil.copytree(real_thinker().with_name("checkpoint"), snapshot, dirs_exist_ok=True)
    environ = dict(os.environ) | {"HF_HUB_CACHE": str(cache)}
    return Driven(name, folder, environ=environ, model=real_thinker(), source=source, threads=1, **settings)


def is_running(pid):
    """A zombie that nobody has reaped is not running."""
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


@functools.cache
def _digest(path, _changed):
    return digest_file(path)
