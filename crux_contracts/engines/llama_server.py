"""The HTTP interface and the log that llama-server and llamafile share."""

import math
import re
from collections.abc import Callable
from typing import Any

from crux_contracts.documents.json_values import as_count, as_ids, as_text, dig
from crux_contracts.engines.endpoint import needed
from crux_contracts.engines.job import Job
from crux_contracts.engines.launcher import Launcher
from crux_contracts.engines.protocol import History, Unavailable
from crux_contracts.engines.routes import CHAT, COMPLETIONS, route_of, thinking_switch
from crux_contracts.engines.server import Launch, Running, WarmServer
from crux_contracts.engines.serving import serve
from crux_contracts.model.check import Failed
from crux_contracts.model.observation import Device, Observation
from crux_contracts.model.request import Lane

_BUFFER = re.compile(r"load_tensors: +(\S+) +(?:model )?buffer size = +([0-9]+\.[0-9]+) MiB")
_HOST_BUFFER = re.compile(r"CPU|AMX|BLAS|.*_Host$")
_OFFLOADED = re.compile(r"offloaded ([0-9]{1,6})/[0-9]+ layers to GPU")
_MAX_VOCABULARY = 1 << 20
_MAX_LOGITS_BYTES = 256 << 20


def logged_device(log: str, asked: Lane) -> Device | None:
    """By where the weights were put. With no GPU, `-ngl 999` only warns, and may still claim its layers."""
    buffers = [(name, size) for name, size in _BUFFER.findall(log) if float(size) > 0]
    offloaded = list(_OFFLOADED.finditer(log))
    if buffers:
        on_gpu = any(not _HOST_BUFFER.match(name) for name, _ in buffers)
        detail = "weights in " + ", ".join(f"{name} ({size} MiB)" for name, size in buffers)
    elif offloaded:
        on_gpu, detail = int(offloaded[-1][1]) > 0, offloaded[-1][0]
    else:
        return None
    lane: Lane = "gpu" if on_gpu else "cpu"
    return Device(lane=lane, known_by="log", detail=detail, fell_back=asked == "gpu" and not on_gpu)


class LlamaServer:
    def __init__(self, launcher: Launcher, command: Callable[[Job], list[str]]) -> None:
        self._setup = launcher.setup
        self._command = command
        self._server = WarmServer(launcher)

    def observe(self, job: Job) -> Observation:
        def work(running: Running) -> Observation:
            seen = self._work(running, job)
            return seen.but(device=logged_device(running.log, job.request.lane))

        return self._server.observe(self._launch(job), job, work)

    def logits(self, job: Job, generated: list[int]) -> list[float]:
        """The log-probability of every token: no tool of llama.cpp gives logits for a list of ids."""
        try:
            running = self._server.ready(self._launch(job), job)
            size = as_count(dig(running.endpoint.peek("/v1/models"), "data", 0, "meta", "n_vocab"))
            if not size or size > _MAX_VOCABULARY:
                raise Unavailable("the server does not state the size of its vocabulary")
            body = _greedy([*_prompt_ids(running, job), *generated], 1) | {"n_probs": size}
            reply = running.endpoint.call("/completion", body, job.remaining_s, _MAX_LOGITS_BYTES)
        except Failed as failure:
            raise Unavailable(f"the server gave no logits: {failure}") from failure
        entries = dig(reply, "completion_probabilities", 0, "top_logprobs")
        by_id = {as_count(dig(entry, "id")): dig(entry, "logprob") for entry in entries or []}
        values = [by_id.get(index) for index in range(size)]
        # A probability that underflows comes back as the lowest float.
        if not all(isinstance(value, int | float) and math.fabs(value) < 1e30 for value in values):
            raise Unavailable("the server's log-probabilities are incomplete or not finite")
        return [float(by_id[index]) for index in range(size)]

    def stop(self) -> None:
        self._server.stop()

    def _launch(self, job: Job) -> Launch:
        return Launch(self._command(job), job.placement, (job.model, job.request.model))

    def _work(self, running: Running, job: Job) -> Observation:
        match job.request.action:
            case "tok":
                return Observation(status=0, ids=_tokenize(running, job, job.text, add_special=False))
            case "tmpl":
                return Observation(status=0, rendered=_render(running, job, job.messages))
            case "greedy":
                prompt = _prompt_ids(running, job)
                reply = running.endpoint.call("/completion", _greedy(prompt, job.budget), job.remaining_s)
                ids, text = needed(as_ids(dig(reply, "tokens"))), as_text(dig(reply, "content"))
                why = as_text(dig(reply, "stop_type"))
                return Observation(status=0, ids=ids, text=text, prompt_tokens=len(prompt), finish_reason=why)
            case _:
                route = route_of(job, self._setup, (CHAT, COMPLETIONS))
                # The prompt cache moves the numbers, which would make a cell depend on the one before it.
                return serve(
                    running.endpoint,
                    job,
                    route,
                    "gguf",
                    lambda history: _render(running, job, history),
                    cache_prompt=False,
                )


def _render(running: Running, job: Job, history: History) -> str:
    body = {"messages": history} | thinking_switch(job)
    return needed(as_text(dig(running.endpoint.call("/apply-template", body, job.remaining_s), "prompt")))


def _tokenize(running: Running, job: Job, text: str, *, add_special: bool) -> list[int]:
    body = {"content": text, "add_special": add_special, "parse_special": True}
    return needed(as_ids(dig(running.endpoint.call("/tokenize", body, job.remaining_s), "tokens")))


def _prompt_ids(running: Running, job: Job) -> list[int]:
    return _tokenize(running, job, _render(running, job, job.messages), add_special=True)


def _greedy(prompt: list[int], steps: int) -> dict[str, Any]:
    return {
        "prompt": prompt,
        "n_predict": steps,
        "temperature": 0,
        "return_tokens": True,
        "cache_prompt": False,
    }
