"""Any server of the OpenAI API: at a URL, or started by us from a `command` that holds `{port}`."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from urllib.parse import urlsplit

from crux_contracts.apis.api import Api
from crux_contracts.apis.content import Json
from crux_contracts.digest import digest_data
from crux_contracts.documents.json_values import as_text, dig
from crux_contracts.engines.access import Access, access_of
from crux_contracts.engines.base_url import MODELS, api_root, is_base, query_of
from crux_contracts.engines.endpoint import Endpoint, Response
from crux_contracts.engines.environment import passed_names, variable
from crux_contracts.engines.hub_cache import source_folder
from crux_contracts.engines.job import Job
from crux_contracts.engines.launcher import Launcher
from crux_contracts.engines.model_names import ModelNames, Unlisted, bare_name
from crux_contracts.engines.patience import Patience
from crux_contracts.engines.projector import with_its_projector
from crux_contracts.engines.protocol import Bench, Setup, Unavailable
from crux_contracts.engines.routes import CHAT, COMPLETIONS, route_of
from crux_contracts.engines.server import PORT, Launch, WarmServer
from crux_contracts.engines.serving import SHORT_REQUEST, serve
from crux_contracts.engines.template import render
from crux_contracts.judge.run_errors import last_words
from crux_contracts.model.check import Failed
from crux_contracts.model.config import Comparator, Subject
from crux_contracts.model.observation import Break, Observation
from crux_contracts.model.placeholders import CHECKPOINT, MODEL, is_a_checkpoint, takes_a_model
from crux_contracts.model.request import Request
from crux_contracts.model.version_lines import version_line
from crux_contracts.project.command_files import INTERPRETER, read_command
from crux_contracts.system.credentials import Secrets, expanded, referenced, remember
from crux_contracts.system.gpu import may_be_in_use_unseen
from crux_contracts.system.network import is_loopback

_VERSION_ROUTES = (("/version", "version"), ("/api/version", "version"), ("/props", "build_info"))
_OF_A_MODEL = ("root", "parent", "meta", "max_model_len", "digest", "size")
_OF_A_SERVER = ("build_info", "model_path", "chat_template")
_HUB_PLACES = {"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_HOME", "XDG_CACHE_HOME"}


def _asked_version(launcher: Launcher, arguments: list[str]) -> str:
    """They take the place of the program's own. A wrapper such as `env` stays, as it may choose the build."""
    command, name = launcher.command, launcher.setup.name
    if command.program_at is None:
        raise Unavailable("`version` needs a `command` that starts one program, and not a shell's script")
    words = [*command.words[: command.program_at + 1], *arguments]
    if output := launcher.ask(read_command(words, launcher.setup.root, launcher.search_path).words):
        return version_line(output, name)
    raise Unavailable(f"{name} printed nothing for `{' '.join(arguments)}`")


class OpenAI:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._key_variable = variable(setup.name, "KEY")
        self._key = setup.environ.get(self._key_variable, "").strip()
        self._open: Endpoint | None = None
        self._patience = Patience()
        self._may_use_gpu = False
        self._server_version: str | None = None
        is_ours = any(PORT in word for word in setup.settings.command or ())
        self._launcher = Launcher(setup, setup.name) if is_ours else None
        self._server = WarmServer(self._launcher) if self._launcher else None
        self._names = ModelNames(setup, self._launcher, self._given, self._hidden)

    def programs(self) -> list[Path]:
        """A URL has none, so its version line is all that identifies the build."""
        if self._launcher is None:
            self._url()
            return []
        files = self._launcher.files()
        if not self._setup.as_typed_in:
            return files
        # Nothing is stored of a command that is run as typed, so only its program or script is hashed.
        has_script = INTERPRETER.fullmatch(files[0].name) and not set(files[1:2]) & set(
            self._launcher.command.weights
        )
        return files[: 2 if has_script else 1]

    def version(self) -> str:
        """A server that we start is known by its files, so it is not started to ask."""
        settings = self._setup.settings
        if self._launcher and isinstance(settings, Comparator) and settings.version:
            return _asked_version(self._launcher, settings.version)
        if self._launcher:
            return Path(self._launcher.words()[0]).name
        try:
            listed = self._names.listed(self._endpoint(), 30)
        except Unlisted as error:
            if not (self._setup.as_typed_in and error.is_the_servers_fault):
                raise
            return "unknown"
        return self._stated_version(self._endpoint()) or self._hidden(f"serving {', '.join(sorted(listed))}")

    def _stated_version(self, endpoint: Endpoint) -> str:
        stated = (as_text(dig(endpoint.peek(path), key)) for path, key in _VERSION_ROUTES)
        return self._hidden(next(filter(None, stated), ""))

    @property
    def address(self) -> str:
        """Equal for two engines that reach the same server. A gateway may route by the query or a header."""
        parts = urlsplit(api_root(self._url()))
        host = (
            "localhost"
            if is_loopback(parts.hostname or "") or parts.hostname == "0.0.0.0"
            else parts.hostname
        )
        routing = digest_data([query_of(self._url()), self._access.headers])
        return f"{host}:{parts.port or parts.scheme}{parts.path} {routing}"

    @property
    def is_base(self) -> bool:
        """Its URL takes the place of `/v1`."""
        return self._server is None and self._endpoint().is_base

    def describe(self, models: Sequence[str]) -> str | None:
        """A digest of what a server at a URL says about these models, besides their names.

        It is empty if the server says nothing more, and None if there is no such server to ask.
        """
        if self._launcher or (listing := self._endpoint().peek(MODELS)) is None:
            return None
        wanted = {bare_name(name) for name in (*models, self._setup.settings.model_name or "")}
        # ollama has its digests on a route of its own.
        lists = (dig(listing, "data"), dig(self._endpoint().peek("/api/tags"), "models"))
        said = [
            {key: entry[key] for key in _OF_A_MODEL if dig(entry, key)}
            for entries in lists
            for entry in (entries if isinstance(entries, list) else ())
            if bare_name(str(dig(entry, "id") or dig(entry, "name"))) in wanted
        ]
        properties = self._endpoint().peek("/props")
        said.append({key: value for key in _OF_A_SERVER if (value := dig(properties, key))})
        return digest_data(sorted(map(digest_data, filter(None, said)))) if any(said) else ""

    def models(self, bench: Bench) -> list[str]:
        """What the server lists. Raises `Unavailable`."""
        if self._server is None:
            return self._names.listed(self._endpoint(), bench.timeout_s)
        job = Job(Request(action="serve", lane="cpu"), bench)
        try:
            return self._names.listed(self._server.ready(self._launch(job), job).endpoint, job.remaining_s)
        except Failed as failure:
            seen = failure.seen
            how = (
                f"was not ready in {bench.timeout_s:.0f} s"
                if seen.exceeded
                else f"ended with status {seen.status}"
            )
            raise Unavailable(f"it {how}{last_words(seen)}") from None

    def model_path(self, bench: Bench, model: str) -> str:
        """The file behind a listed name, as llama-server and vLLM state it."""
        job = Job(Request(action="serve", lane="cpu"), bench)
        endpoint = self._server.ready(self._launch(job), job).endpoint if self._server else self._endpoint()
        listed = dig(endpoint.peek(MODELS), "data")
        own = [one for one in listed if dig(one, "id") == model] if isinstance(listed, list) else []
        is_llama_cpp = dig(own, 0, "owned_by") == "llamacpp"
        return (
            as_text(dig(endpoint.peek("/props"), "model_path") if is_llama_cpp else dig(own, 0, "root")) or ""
        )

    def listening_files(self, bench: Bench) -> list[Path]:
        """Of a server that `models` has started."""
        job = Job(Request(action="serve", lane="cpu"), bench)
        return self._server.ready(self._launch(job), job).listening_files() if self._server else []

    def post(self, bench: Bench, model: str, timeout_s: float, path: str, body: Json) -> Response:
        """To a server at a URL, or to one that `models` has started."""
        job = Job(Request(action="serve", lane="cpu"), bench)
        try:
            endpoint = (
                self._server.ready(self._launch(job), job).endpoint if self._server else self._endpoint()
            )
        except Failed:
            return Response(["POST", path], [], status=None, broke="unreachable")
        return endpoint.exchange(path, {"model": model, **body}, timeout_s)

    def silence(self, api: Api, model: str, timeout_s: float) -> Break | None:
        """Why a server at a URL does not answer one short request."""
        response = self._endpoint().exchange(
            api.path, {"model": model, **api.encode(SHORT_REQUEST)}, timeout_s
        )
        if (response.status or 0) >= 500 and not response.is_absent:  # A proxy may answer for it.
            return "hung" if response.status in (503, 504) else "dropped"
        return response.broke

    def is_gone(self) -> bool:
        """Of a server at a URL."""
        return not self._server and self._endpoint().exchange(MODELS, None, 5).broke in (
            "unreachable",
            "dropped",
        )

    def observe(self, request: Request, bench: Bench) -> Observation:
        if request.action in ("command", "tok", "tmpl", "greedy", "parity"):
            raise Unavailable(f"the OpenAI API has no way to do `{request.action}`")
        if request.hide_gpus and self._server is None:
            raise Unavailable("a server that is already running cannot be kept from its GPU")
        takes_them = self._server and request.variant
        if request.arguments and not takes_them and isinstance(self._setup.settings, Subject):
            raise Unavailable("a server that is already running takes no arguments")
        job = Job(request, bench)
        if self._server is None:
            try:
                seen = self._ask(self._endpoint(), job)
            except Failed as failure:
                seen = failure.seen
        else:
            seen = self._server.observe(
                self._launch(job), job, lambda running: self._ask(running.endpoint, job)
            )
        if self._launcher is None or not self._setup.as_typed_in:
            return seen
        is_listed = seen.device is not None and seen.device.lane == "gpu"
        self._may_use_gpu = self._may_use_gpu or is_listed or may_be_in_use_unseen(self._typed_environ)
        return seen.but(device=None, may_use_gpu=self._may_use_gpu)

    def release(self) -> None:
        if self._server:
            self._server.stop()
        self._open = None

    def _ask(self, endpoint: Endpoint, job: Job) -> Observation:
        route = route_of(job, self._setup, (CHAT, COMPLETIONS))
        try:
            model = self._names.for_job(endpoint, job)
        except Unlisted as error:
            if not (self._setup.as_typed_in and error.is_the_servers_fault):
                raise
            return Observation(status=0, fault=str(error))
        is_compared = self._server and job.request.exercise and isinstance(self._setup.settings, Comparator)
        if is_compared and self._server_version is None:
            self._server_version = self._stated_version(endpoint)
        seen = serve(endpoint, job, route, model, partial(render, job))
        seen = seen.but(server_version=self._server_version) if self._server_version else seen
        lacks_its_end = seen.failure.kind == "stream_truncated" and seen.finish_reason
        if lacks_its_end and isinstance(self._setup.settings, Comparator) and not job.request.exercise:
            # Only a comparator's answer counts, and `transformers serve` sends no `[DONE]`.
            whole = Job(job.request.but(stream=False), replace(job.bench, timeout_s=job.remaining_s))
            return serve(endpoint, whole, route, model, partial(render, whole))
        return seen

    def _launch(self, job: Job) -> Launch:
        assert self._launcher is not None
        words = with_its_projector(self._launcher.words(), job)
        if takes_a_model(words):
            path = str(self._given(job))
            words = [word.replace(MODEL, str(job.model)).replace(CHECKPOINT, path) for word in words]
        words += job.request.arguments if job.request.variant else []
        model = (job.bench.model, job.request.model if job.bench.model else None)
        env = self._empty_hub()
        key = self._checked_key()
        return Launch(words, job.placement, model, MODELS, env, any_answer=True, key=key, access=self._access)

    @cached_property
    def _typed_environ(self) -> dict[str, str]:
        assert self._launcher is not None
        return {**self._setup.environ, **self._launcher.command.variables}

    @cached_property
    def _access(self) -> Access:
        return access_of(self._setup)

    def _empty_hub(self) -> dict[str, str]:
        """A new home has no Hugging Face cache, and without one `transformers serve` cannot list models."""
        assert self._launcher is not None
        setup = self._setup
        chosen = {*self._launcher.command.variables, *setup.environ.keys() & passed_names(setup.environ)}
        if setup.as_typed_in or chosen & _HUB_PLACES or not setup.settings.takes_a_checkpoint_as(setup.name):
            return {}
        (folder := setup.workspace / "hub").mkdir(parents=True, exist_ok=True)
        return {"HF_HUB_CACHE": str(folder)}

    def _given(self, job: Job) -> Path:
        """The file or the folder that the command is given. Only our own models are written in both forms."""
        if not self._setup.settings.takes_a_checkpoint_as(self._setup.name):
            return job.model
        if job.bench.is_ours or is_a_checkpoint(job.model.name):
            return job.model.parent
        if self._setup.as_typed_in:
            raise Unavailable(f"{job.model.name} is no checkpoint; give {CHECKPOINT} a folder of safetensors")
        return source_folder(self._setup.environ, job.bench.source)

    def _url(self) -> str:
        name = variable(self._setup.name, "URL")
        url = "" if self._setup.as_typed_in else self._setup.environ.get(name, "").strip()
        if self._setup.settings.url and not url:
            name, url = "the URL", self._setup.settings.url
        if not url:
            raise Unavailable(f"{name} is not set")
        remember([url], self._setup.environ)
        try:
            parts = urlsplit(url := self._with_secrets(url))
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid or "#" in url or not re.fullmatch(r"[!-~]+", url):
            raise Unavailable(f"{name} must be an http or https URL, with no space and no `#`")
        self._checked_key()
        return url

    def _with_secrets(self, url: str) -> str:
        if absent := [name for name in referenced([url]) if name not in self._setup.environ]:
            raise Unavailable(f"the URL needs {absent[0]}, which is not set")
        return expanded(url, self._setup.environ)

    def _checked_key(self) -> str:
        if not re.fullmatch(r"[!-~]*", self._key):
            raise Unavailable(f"{self._key_variable} holds a character that no key can")
        return self._key

    def _endpoint(self) -> Endpoint:
        if self._open is None:
            url = self._url()
            is_local = is_loopback(urlsplit(url).hostname or "")
            root = f"{api_root(url)}?{query_of(url)}"
            endpoint = Endpoint(
                root, local=is_local, key=self._key, patience=self._patience, access=self._access
            )
            endpoint.is_base = is_base(endpoint, url)
            self._open = endpoint
        return self._open

    def name_of_its_model(self, bench: Bench) -> str:
        """Of a server that `models` has started with the bench's model."""
        assert self._server is not None
        job = Job(Request(action="serve", lane="cpu"), bench)
        return self._names.of_its_one_model(self._server.ready(self._launch(job), job).endpoint, job)

    def _hidden(self, text: str) -> str:
        """Servers quote a key that they refuse."""
        return Secrets({self._key_variable: self._key}).all_hidden_in(text)
