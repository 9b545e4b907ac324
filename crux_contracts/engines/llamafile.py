"""llamafile, always through its server: its command line ignores the token budget and the thinking switch."""

import re
from functools import cached_property
from pathlib import Path

from crux_contracts.engines.arguments import default, filled, offline_switch
from crux_contracts.engines.command import observe_command
from crux_contracts.engines.job import Job
from crux_contracts.engines.launcher import Launcher
from crux_contracts.engines.llama_server import LlamaServer
from crux_contracts.engines.protocol import Bench, Setup, Unavailable
from crux_contracts.engines.server import LOOPBACK, PORT
from crux_contracts.model.observation import Observation
from crux_contracts.model.request import Request

_PORTABLE_EXECUTABLE = b"MZqFpD="


class Llamafile:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._launcher = Launcher(setup, "llamafile")
        self._server = LlamaServer(self._launcher, self._server_command)

    def programs(self) -> list[Path]:
        return self._launcher.files()

    def version(self) -> str:
        if output := self._launcher.ask([*self._program(), "--version"]):
            return output.splitlines()[0].strip()
        raise Unavailable("`llamafile --version` printed nothing")

    def observe(self, request: Request, bench: Bench) -> Observation:
        job = Job(request, bench)
        if request.action == "command":
            return observe_command(self._launcher, self._program(), job)
        return self._server.observe(job)

    def logits(self, request: Request, bench: Bench, generated: list[int]) -> list[float]:
        return self._server.logits(Job(request, bench), generated)

    def release(self) -> None:
        self._server.stop()

    def _program(self) -> list[str]:
        """A kernel cannot load a portable executable, which begins as a shell script for that reason."""
        words = self._launcher.words()
        with Path(words[0]).open("rb") as stream:
            portable = stream.read(len(_PORTABLE_EXECUTABLE)) == _PORTABLE_EXECUTABLE
        return ["/bin/sh", *words] if portable else words

    @cached_property
    def _verbosity(self) -> int | None:
        """The least that says where the weights are. Only from 0.10 on does llama.cpp read the flags."""
        try:
            return None if re.search(r"\bv0\.[0-9]\.", self.version()) else 4
        except Unavailable:
            return 4

    def _server_command(self, job: Job) -> list[str]:
        own, on_gpu = filled(job), job.request.lane == "gpu"
        return [
            *self._program(),
            *offline_switch(self._setup.offline, own),
            *("-m", str(job.model), "--server", "--nologo"),
            *default(own, "-c --ctx-size", job.context),
            *default(own, "-t --threads", self._setup.settings.threads),
            *default(own, "--gpu", "auto" if on_gpu else "disable"),
            *default(own, "-ngl --gpu-layers --n-gpu-layers", 999 if on_gpu else None),
            *default(own, "--verbosity -lv --log-verbosity", self._verbosity),
            *own,
            *("--host", LOOPBACK, "--port", PORT),
        ]
