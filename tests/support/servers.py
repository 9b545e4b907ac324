"""A real llama-server or ollama, and the proxy of ../shared/regressions that gives it one fault."""

import contextlib
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx

from tests.support.engines import need_engine, real_model

REGRESSIONS = Path(__file__).resolve().parents[3] / "shared/regressions"
OUR_FAULTS = Path(__file__).with_name("server_faults.py")
WITH_TOOLS = ("-c", "8192", "--jinja", "--chat-template-file", str(REGRESSIONS / "tools.jinja"))


def llama_server(size="135m", flags=WITH_TOOLS, *, pinned=False):
    """The words of its command, with `{port}`. The `pinned` build 9222 takes five times as long.

    It has one thread, since two servers that each spin on every core slow each other many times over.
    """
    need_engine("llama.cpp")
    named = Path(os.environ["CRUX_LLAMA_CPP_BIN" if pinned else "CRUX_TEST_CURRENT_LLAMA_CPP"])
    program = (named if named.is_dir() else named.parent) / "llama-server"
    return [str(program), "-m", str(real_model(size)), "--port", "{port}", "--threads", "1", *flags]


def proxy(upstream, fault, file=OUR_FAULTS):
    """With no `fault`, it changes nothing."""
    files = [word for one in (REGRESSIONS / "faults.py", file) for word in ("--faults-file", str(one))]
    script = [sys.executable, "-B", str(REGRESSIONS / "faulty_server.py")]
    return [
        *script,
        *files,
        "--upstream",
        upstream,
        "--port",
        "{port}",
        *(["--fault", fault] if fault else []),
    ]


def faults(file):
    """Each fault's kind, by name."""
    listing = [sys.executable, "-B", REGRESSIONS / "faulty_server.py", "--list", "--faults-file", file]
    lines = [line.split(maxsplit=1) for line in subprocess.check_output(listing, text=True).splitlines()]
    return {name: said.partition(":")[0] for name, said in lines}


@contextlib.contextmanager
def serving(words):
    """Gives the URL once the server answers."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = str(probe.getsockname()[1])
    url, command = f"http://127.0.0.1:{port}", [word.replace("{port}", port) for word in words]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while not _is_ready(url):
                assert server.poll() is None, f"{command} ended"
                time.sleep(0.05)
            yield url
        finally:
            server.terminate()  # so that ollama ends the process that runs its model
            with contextlib.suppress(subprocess.TimeoutExpired):
                server.wait(5)
            server.kill()


@contextlib.contextmanager
def ollama_serving(name, home):
    """A daemon of its own, which has the small model under `name`."""
    need_engine("ollama")
    program, recipe = os.environ["CRUX_OLLAMA_BIN"], home / "Modelfile"
    recipe.write_text(f"FROM {real_model()}\nPARAMETER num_thread 1\n")
    private = ["env", f"HOME={home}", f"OLLAMA_MODELS={home / 'models'}", "OLLAMA_NO_CLOUD=1"]
    with serving([*private, "OLLAMA_HOST=127.0.0.1:{port}", program, "serve"]) as url:
        create = [*private, f"OLLAMA_HOST={url}", program, "create", name, "-f", recipe]
        subprocess.run(create, check=True, capture_output=True)
        yield url


def _is_ready(url):
    with contextlib.suppress(httpx.HTTPError):
        return httpx.get(f"{url}/v1/models", trust_env=False).is_success
    return False
