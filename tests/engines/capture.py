"""Regenerate `captured/` from the real engines: `python -m tests.engines.capture [ENGINE...]`.

Each file holds what an engine wrote, with this machine's paths replaced. `test_replay.py` reads them.
"""

import json
import re
import sys
import tempfile
from pathlib import Path

from crux_contracts.model.request import Needle
from tests.support.engine_models import with_unk_token
from tests.support.engines import real_engine

CAPTURED = Path(__file__).with_name("captured")
PLANET = "What is the largest planet in the solar system?"
DOG = ("I have a dog named Biscuit.", "What is the name of my dog?")
NEEDLE = Needle(tokens=150, secret="7391")

_ANY = {"run": ("run", [PLANET], {}), "chat": ("chat", DOG, {})}
_CHAT_ROUTE = {
    "serve": ("serve", [PLANET], {}),
    "serve-stream": ("serve", [PLANET], {"stream": True}),
}
CASES = {
    "llama.cpp": _ANY
    | _CHAT_ROUTE
    | {
        "run-gpu": ("run", [PLANET], {"lane": "gpu", "max_tokens": 2}),
        "run-needle": ("run", [], {"needle": NEEDLE}),
        "run-overflow": ("run", [], {"needle": NEEDLE.model_copy(update={"tokens": 400}), "context": 256}),
        "completions-stream": ("serve", [PLANET], {"stream": True, "route": "/v1/completions"}),
    },
    "ollama": _ANY
    | _CHAT_ROUTE
    | {
        "api-chat-stream": ("serve", [PLANET], {"stream": True, "route": "/api/chat"}),
        "api-generate": ("serve", [PLANET], {"route": "/api/generate"}),
    },
    "apr": _ANY
    | {
        "chat-inspect": ("chat", DOG, {"arguments": ["--inspect"], "max_tokens": 8}),
        "run-text": ("run", [PLANET], {"arguments": ["--verbose"]}),
        "run-stream": ("run", [PLANET], {"arguments": ["--stream"]}),
        "run-profile": ("run", [PLANET], {"arguments": ["--json", "--profile"]}),
        "run-benchmark": ("run", [PLANET], {"arguments": ["--benchmark"], "max_tokens": 2}),
        "code": ("code", ["Write a Python function add(a, b) that returns the sum of a and b."], {}),
    },
}


def fields_of(engine, case):
    action, turns, fields = CASES[engine][case]
    return action, turns, {"max_tokens": 32} | fields


def capture(engine, folder):
    with real_engine(engine, folder, subject=engine == "apr") as driven:
        version = driven.engine.version()
        for case in CASES[engine]:
            action, turns, fields = fields_of(engine, case)
            model = with_unk_token(driven.model, folder) if (engine, case) == ("apr", "code") else None
            seen = driven.ask(action, *turns, model=model, **fields)
            record = seen.model_dump(include={"command", "status", "stdout", "stderr"})
            text = json.dumps({"version": version} | record, indent=1, ensure_ascii=False)
            (CAPTURED / f"{engine}.{case}.json").write_text(_without_paths(text) + "\n")
            print(f"{engine}.{case}: {seen.fault or seen.text!r}")


def _without_paths(text):
    """Keeps the last part of each path that exists on this machine."""

    def shortened(found):
        path = Path(found[0])
        return f"…/{path.name}" if len(path.parts) > 2 and Path(*path.parts[:2]).exists() else found[0]

    return re.sub(r"(?<![\w/:.])(?:/[\w.+-]+)+", shortened, text)


if __name__ == "__main__":
    CAPTURED.mkdir(exist_ok=True)
    for name in sys.argv[1:] or CASES:
        with tempfile.TemporaryDirectory() as scratch:
            capture(name, Path(scratch))
