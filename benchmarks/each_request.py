"""Our CPU time for one request to llama-server with the echo model, beside that of the `openai` client."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median

import openai

from benchmarks.metered import outcome
from crux_contracts.echo.model import EchoModel, echo_model
from crux_contracts.echo.sources import read_templates
from crux_contracts.echo.turns import tail_of
from crux_contracts.echo.vocabulary import END
from crux_contracts.engines.endpoint import Endpoint
from crux_contracts.engines.job import Job
from crux_contracts.engines.protocol import Bench
from crux_contracts.engines.routes import CHAT
from crux_contracts.engines.serving import LiveServer
from crux_contracts.judge.http_reply import Reply
from crux_contracts.measure.scrub import Scrubber
from crux_contracts.model.check import Call
from crux_contracts.model.observation import Observation
from crux_contracts.model.request import Request
from tests.support.servers import serving

_ROUNDS, _REQUESTS = 21, 30
_SENTENCE = "Reply {} is as long as most."

Ask = Callable[[dict], str]


def lines(work: Path) -> Iterator[str]:
    if "CRUX_TEST_CURRENT_LLAMA_CPP" not in os.environ:
        yield "| Each request | | `openai` | needs `. .engines/env` | | |"
        return
    model = echo_model(read_templates("built-in/json", work)[0][0])
    server = Path(os.environ["CRUX_TEST_CURRENT_LLAMA_CPP"]) / "llama-server"
    command = [str(server), "-m", str(model.write(work / "echo")), "--port", "{port}", "-t", "1"]
    direct = openai.DefaultHttpxClient(trust_env=False)
    with (
        serving(command) as url,
        openai.OpenAI(base_url=f"{url}/v1", api_key="-", http_client=direct) as peer,
    ):
        job = Job(Request(action="serve", lane="cpu"), Bench("local", work, 3600, echo=model))
        live = LiveServer(Endpoint(url, local=True), job, CHAT, model.title, str, {})
        ours = partial(_ours, live, Scrubber({work: "{workspace}"}, os.environ))
        for label, is_stream in (("whole", False), ("streamed", True)):
            sides = (ours, partial(_theirs, peer, model.title))
            rounds = [
                [_milliseconds(ask, model, number, is_stream) for ask in sides]
                for number in range(_ROUNDS + 1)
            ]
            own, theirs = map(median, zip(*rounds[1:], strict=True))  # The first imports and builds classes.
            costs = f"{own:.2f} ms | `openai` {openai.__version__} | {theirs:.2f} ms"
            yield f"| One request, {label} | {costs} | {own / theirs:.2f} | 1.0: {outcome(own <= theirs)} |"


def _ours(server: LiveServer, scrubber: Scrubber, body: dict) -> str:
    [exchange] = server.send([Call(CHAT, body, budget=body["max_tokens"])])
    scrubber.observation(Observation(exchanges=[exchange])).model_dump_json(exclude_defaults=True)
    return Reply(0, exchange).text


def _theirs(client: openai.OpenAI, model: str, body: dict) -> str:
    reply = client.chat.completions.create(model=model, **body)
    if body["stream"]:
        return "".join(choice.delta.content or "" for chunk in reply for choice in chunk.choices)
    return reply.choices[0].message.content


def _milliseconds(ask: Ask, model: EchoModel, number: int, is_stream: bool) -> float:
    """No two replies of a side are alike, so none is decoded from memory."""
    texts = [_SENTENCE.format(number * _REQUESTS + at) for at in range(_REQUESTS)]
    bodies = [_dictation(model, text) | {"stream": is_stream} for text in texts]
    started = time.process_time()
    replies = list(map(ask, bodies))
    spent = time.process_time() - started
    if replies != texts:
        sys.exit(f"the echo model was to say {texts}, and said {replies}")
    return 1000 * spent / _REQUESTS


def _dictation(model: EchoModel, text: str) -> dict:
    """The script starts just as far before the reply as the model looks back."""
    script = model.script(text, "words") + END
    room = model.delay + 1 - model.count(tail_of(model.template, False))
    messages = [{"role": "user", "content": script.ljust(room, END)}]
    return {"messages": messages, "temperature": 0, "max_tokens": len(script) + 4}
