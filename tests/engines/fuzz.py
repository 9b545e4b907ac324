"""Fuzz the readers of transcripts and event streams with atheris.

    python -m tests.engines.fuzz streams|transcripts -max_total_time=60

`test_fuzz.py` runs the same checks on the seeds and on past finds.
"""

import json
import sys
import tempfile
from pathlib import Path

from crux_contracts.apis.content import Chunk
from crux_contracts.engines import apr_output, llama_cpp, ollama
from crux_contracts.engines.routes import ROUTES, read_reply
from crux_contracts.engines.terminal import echoes, screen
from crux_contracts.engines.transcripts import LLAMA_CLI, OLLAMA_RUN
from crux_contracts.model.observation import Observation
from tests.engines.capture import CAPTURED, PLANET
from tests.support.engines import job

JOB = job("run", PLANET, lane="gpu")


def streams(content):
    middle = len(content) // 2
    for route in ROUTES:
        for stream in (False, True):
            seen = read_reply(JOB, route, stream, [Chunk(1, content[:middle]), Chunk(2, content[middle:])])
            assert seen.fault or (seen.finish and (seen.text.strip() or seen.reasoning))
            _fits_a_receipt(seen)


def transcripts(content):
    text, shown = content.decode(errors="replace"), screen(content)
    echoes(shown, PLANET)
    for dialect in (LLAMA_CLI, OLLAMA_RUN):
        dialect.answered.search(shown)
        assert "\x1b" not in (dialect.reply(shown) or "")
    seen = Observation(status=0, stdout=text, stderr=text)
    readers = [apr_output.read_run, apr_output.read_chat, apr_output.read_code]
    for read in (*readers, llama_cpp.read_single_turn, llama_cpp.read_log, ollama.read_statistics):
        _fits_a_receipt(read(seen.but(text=shown), JOB))
    _fits_a_receipt(seen.but(rendered=(apr_output.logged_prompt(text) or [None])[0]))


def seeds():
    for file in sorted(CAPTURED.iterdir()):
        record = json.loads(file.read_text())
        yield from (record[stream].encode() for stream in ("stdout", "stderr") if record[stream])


def _fits_a_receipt(seen):
    Observation.model_validate_json(seen.model_dump_json())


if __name__ == "__main__":
    import atheris

    target = {"streams": streams, "transcripts": transcripts}[sys.argv[1]]
    for module in [
        module for name, module in sys.modules.items() if name.startswith("crux_contracts.engines")
    ]:
        for function in vars(module).values():
            if getattr(function, "__module__", None) == module.__name__ and hasattr(function, "__code__"):
                atheris.instrument_func(function)
    with tempfile.TemporaryDirectory() as corpus:
        for number, seed in enumerate(seeds()):
            Path(corpus, str(number)).write_bytes(seed[-2000:])
        atheris.Setup([sys.argv[0], corpus, "-max_len=2000", "-timeout=10", *sys.argv[2:]], target)
        atheris.Fuzz()
