"""ollama: a daemon of our own, whose private store holds the very file under test and goes when it stops."""

import re
from functools import partial
from pathlib import Path
from typing import Any

from crux_contracts.apis.registry import CHAT as CHAT_API
from crux_contracts.apis.registry import generating
from crux_contracts.digest import digest_data
from crux_contracts.documents.json_values import as_count, as_ids, as_text, dig, last_count
from crux_contracts.engines.arguments import default, filled
from crux_contracts.engines.command import observe_command
from crux_contracts.engines.device import reported_device
from crux_contracts.engines.endpoint import needed
from crux_contracts.engines.job import Job
from crux_contracts.engines.launcher import Launcher
from crux_contracts.engines.ollama_import import IMPORTED, create, import_model
from crux_contracts.engines.projector import projector_for
from crux_contracts.engines.protocol import Bench, Setup, Unavailable
from crux_contracts.engines.routes import (
    CHAT,
    COMPLETIONS,
    OLLAMA_CHAT,
    OLLAMA_GENERATE,
    route_of,
    sampling_options,
)
from crux_contracts.engines.server import LOOPBACK, PORT, Launch, Running, WarmServer
from crux_contracts.engines.serving import serve
from crux_contracts.engines.template import default_system_prompt, render
from crux_contracts.engines.terminal import chat, screen
from crux_contracts.engines.transcripts import OLLAMA_RUN, ollama_reply
from crux_contracts.model.check import CASE
from crux_contracts.model.config import Comparator
from crux_contracts.model.observation import Device, Observation
from crux_contracts.model.request import Lane, Request

_RAW_TEMPLATE = "{{ .Prompt }}"
_PRIVATE = {"OLLAMA_NO_CLOUD": "1", "OLLAMA_NOHISTORY": "1"}
# Nothing can listen on port 0, so a client that has no daemon of ours cannot reach the user's.
_NO_DAEMON = _PRIVATE | {"OLLAMA_HOST": f"{LOOPBACK}:0"}
_DAEMON = _PRIVATE | {
    "OLLAMA_HOST": f"{LOOPBACK}:{PORT}",
    "OLLAMA_KEEP_ALIVE": "-1",
    "OLLAMA_MAX_LOADED_MODELS": "1",
}


class Ollama:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._launcher = Launcher(setup, "ollama")
        self._daemon = WarmServer(self._launcher)
        self._imported_into: Running | None = None
        self._shown: dict[str, object] = {}
        self._is_comparator = isinstance(setup.settings, Comparator)

    def programs(self) -> list[Path]:
        return self._launcher.files()

    def version(self) -> str:
        """The daemon is this same program, so the client's version is the daemon's."""
        output = self._launcher.ask([*self._launcher.words(), "--version"], env=_NO_DAEMON)
        if found := re.search(r"version is (\S+)", output):
            return f"ollama version is {found[1]}"
        raise Unavailable("`ollama --version` printed no version")

    def observe(self, request: Request, bench: Bench) -> Observation:
        job = Job(request, bench)
        if request.action == "command":
            return observe_command(self._launcher, self._launcher.words(), job, _NO_DAEMON)
        if request.action == "greedy":
            raise Unavailable("ollama does not give the ids of the tokens that it generates")
        command, env = [*self._launcher.words(), "serve"], _DAEMON | {"OLLAMA_NUM_PARALLEL": str(job.clients)}
        if self._setup.as_typed_in:  # It then has the user's home, and must keep out of their store.
            env |= {"OLLAMA_MODELS": str(self._setup.workspace / "models")}
        model = (projector_for(job) or job.model, request.model)
        launch = Launch(command, job.placement, model, "/api/version", env)
        return self._daemon.observe(launch, job, partial(self._work, job))

    def release(self) -> None:
        self._daemon.stop()

    def _work(self, job: Job, daemon: Running) -> Observation:
        action, route = job.request.action, route_of(job, self._setup)
        if action == "tok" or job.request.exercise == "tok-server":
            return Observation(status=0, ids=_tokenize(daemon, job, self._variant(daemon, job, raw=True)))
        is_chat = route != COMPLETIONS and generating([dig(job.request.options, CASE, "api") or CHAT_API])
        # A tokenizer's model has no chat format, and ollama's default template is just the prompt.
        is_bare = job.request.exercise == "tokenizer"
        if is_chat and not is_bare and self._needs_our_template(daemon, job):
            action, route = "serve", COMPLETIONS
        # Its completions route applies the template, which a rendered prompt must not get twice.
        name = self._variant(daemon, job, raw=route == COMPLETIONS)
        if action == "tmpl":
            return Observation(status=0, rendered=_rendered(daemon, job, name))
        if action in ("run", "chat"):
            seen = self._on_command_line(daemon, job, name)
        else:
            seen = serve(daemon.endpoint, job, route, name, partial(render, job), **_extras(job, route))
        return seen.but(device=loaded_device(daemon.endpoint.peek("/api/ps"), job.request.lane))

    def _needs_our_template(self, daemon: Running, job: Job) -> bool:
        """ollama takes a template only from its own index, and one from there may know nothing of thinking.

        A comparator is then sent the model's own template, rendered. The subject is not helped.
        """
        name = self._variant(daemon, job, raw=False)
        shown, can_be_helped = self._shown[name], self._is_comparator and job.request.action != "tmpl"
        if lacks_template(shown) and not can_be_helped:
            raise Unavailable(f"ollama found no chat template for {job.model.name}")
        misses_thinking = job.request.thinking and "thinking" not in (dig(shown, "capabilities") or [])
        if misses_thinking and self._is_comparator and not can_be_helped:
            raise Unavailable(f"the chat template that ollama chose for {job.model.name} has no thinking")
        return can_be_helped and bool(lacks_template(shown) or misses_thinking)

    def _on_command_line(self, daemon: Running, job: Job, name: str) -> Observation:
        own = filled(job)
        command = [*self._launcher.words(), "run", name, *default(own, "--nowordwrap")]
        command += default(own, "--verbose")
        if job.thinks is not None:
            command += default(own, f"--think={str(job.thinks).lower()} --think")
        command += own
        if job.request.action == "chat":
            return read_statistics(chat(self._launcher, command, job, OLLAMA_RUN, daemon.env), job)
        seen = self._launcher.observe(command, job, stdin=job.only_turn(), env=daemon.env)
        return read_statistics(seen.but(text=ollama_reply(screen((seen.stdout or "").encode()))), job)

    def _variant(self, daemon: Running, job: Job, *, raw: bool) -> str:
        """A name for the file with this job's parameters: `ollama run` has no flags for them."""
        if self._imported_into is not daemon:
            import_model(daemon, job, joining=self._is_comparator)
            self._imported_into, self._shown = daemon, {}
        parameters = ({} if job.bench.echo else sampling_options(job)) | {
            "num_predict": job.budget,
            "num_ctx": job.context,
            "repeat_penalty": 1,
        }
        parameters |= {"num_gpu": 0} if job.request.lane == "cpu" else {}
        threads = self._setup.settings.threads or (
            job.bench.is_ours and 1
        )  # More only slow so small a model.
        parameters |= {"num_thread": threads} if threads else {}
        recipe: dict[str, Any] = {"from": IMPORTED, "parameters": parameters}
        if raw:
            recipe["template"] = _RAW_TEMPLATE
        elif system := self._system_prompt(job):
            recipe["system"] = system
        name = f"{IMPORTED}-{digest_data(recipe)[:12]}"
        if name not in self._shown:
            create(daemon, job, name, recipe)
            self._shown[name] = daemon.endpoint.call("/api/show", {"model": name}, job.remaining_s)
        return name

    def _system_prompt(self, job: Job) -> str | None:
        """ollama swaps in a template of its own and loses the model's default system prompt.

        A comparator is given that back, so that it answers the same question. The subject is not helped.
        """
        if job.system is not None:
            return job.system
        return default_system_prompt(job) if self._is_comparator else None


def lacks_template(shown: object) -> bool:
    has_renderer = re.search(r"^RENDERER ", as_text(dig(shown, "modelfile")) or "", re.MULTILINE)
    return dig(shown, "template") in (None, _RAW_TEMPLATE) and not has_renderer


def loaded_device(listing: object, asked: Lane) -> Device | None:
    """From `/api/ps`, which lists the one model that the daemon may hold."""
    size, on_gpu = (as_count(dig(listing, "models", 0, key)) for key in ("size", "size_vram"))
    if size is None or on_gpu is None:
        return None
    return reported_device(f"gpu ({on_gpu} of {size} bytes)" if on_gpu else "cpu (size_vram 0)", asked)


def read_statistics(seen: Observation, job: Job) -> Observation:
    """`--verbose` follows each finished reply with its counts. A run of one token is cut with none."""
    log = screen((seen.stderr or "").encode())
    if seen.status != 0 or seen.text is None:
        return seen.but(text=None)
    if len(re.findall(r"total duration:", log)) < len(seen.turns or [seen.text]):
        return seen.but(fault=None if job.request.arguments else "no_finish")
    generated = last_count(r"^eval count: +#", log)
    return seen.but(
        prompt_tokens=last_count(r"^prompt eval count: +#", log),
        completion_tokens=generated,
        finish=job.finish(None, generated),
    )


def _extras(job: Job, route: str) -> dict[str, Any]:
    if route in (OLLAMA_CHAT, OLLAMA_GENERATE):
        return {"truncate": False, "shift": False}  # or it cuts a long prompt and reports success
    if route == CHAT and job.thinks is not None:
        return {"reasoning_effort": "high" if job.thinks else "none"}
    return {}


def _tokenize(daemon: Running, job: Job, name: str) -> list[int]:
    """`context` holds the ids of the prompt and the response together, so the response is made empty."""
    options: dict[str, Any] = {"num_predict": 1, "temperature": 0}
    body = {"model": name, "prompt": job.text, "stream": False, "options": options}
    reply = daemon.endpoint.call(OLLAMA_GENERATE, body, job.remaining_s)
    if first_token := as_text(dig(reply, "response")):
        # ollama's own engine looks for a stop string only while there is budget left.
        options |= {"stop": [first_token], "num_predict": 2}
        reply = daemon.endpoint.call(OLLAMA_GENERATE, body, job.remaining_s)
    return needed(None if dig(reply, "response") else as_ids(dig(reply, "context")))


def _rendered(daemon: Running, job: Job, name: str) -> str:
    body = {"model": name, "messages": job.messages, "stream": False, "_debug_render_only": True}
    body |= {} if job.thinks is None else {"think": job.thinks}
    reply = daemon.endpoint.call(OLLAMA_CHAT, body, job.remaining_s)
    return needed(as_text(dig(reply, "_debug_info", "rendered_template")))
