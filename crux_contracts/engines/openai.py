"""Any server of the OpenAI API, at the URL that the environment names. We do not start it."""

import re
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from crux_contracts.documents.json_values import as_text, dig
from crux_contracts.engines.endpoint import Endpoint, Failed, route_of
from crux_contracts.engines.environment import variable
from crux_contracts.engines.job import Job
from crux_contracts.engines.protocol import Bench, Setup, Unavailable
from crux_contracts.engines.replies import CHAT, COMPLETIONS
from crux_contracts.engines.serving import serve
from crux_contracts.engines.template import render
from crux_contracts.model.config import Subject
from crux_contracts.model.observation import Observation
from crux_contracts.model.request import Request
from crux_contracts.system.network import is_loopback

_VERSION_ROUTES = (("/version", "version"), ("/api/version", "version"), ("/props", "build_info"))


class OpenAI:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._key = setup.environ.get(variable(setup.name, "KEY"), "").strip()
        self._open: Endpoint | None = None

    def programs(self) -> list[Path]:
        """There are none here, so the version line is all that identifies the build."""
        self._url()
        return []

    def version(self) -> str:
        listed = self._listed(30)
        for path, key in _VERSION_ROUTES:
            if version := as_text(dig(self._endpoint().peek(path), key)):
                return str(self._without_key(version))
        return str(self._without_key(f"serving {', '.join(sorted(listed))}"))

    def observe(self, request: Request, bench: Bench) -> Observation:
        if request.action in ("command", "tok", "tmpl", "greedy", "parity"):
            raise Unavailable(f"the OpenAI API has no way to do `{request.action}`")
        if request.hide_gpus:
            raise Unavailable("a server that is already running cannot be kept from its GPU")
        if request.arguments and isinstance(self._setup.settings, Subject):
            raise Unavailable("a server that is already running takes no arguments")
        job = Job(request, bench)
        route = route_of(job, self._setup, (CHAT, COMPLETIONS))
        seen = serve(self._endpoint(), job, route, self._model_name(job), partial(render, job))
        return Observation.model_validate(self._without_key(seen.model_dump()))

    def release(self) -> None:
        if self._open:
            self._open.close()
            self._open = None

    def _url(self) -> str:
        name = variable(self._setup.name, "URL")
        url = self._setup.environ.get(name, "").strip()
        if not url:
            raise Unavailable(f"{name} is not set")
        try:
            parts = urlsplit(url)
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid or parts.query or parts.username or not re.fullmatch(r"[!-~]+", url):
            raise Unavailable(f"{name} must be an http or https URL with no user and no query")
        if not re.fullmatch(r"[!-~]*", self._key):
            raise Unavailable(f"{variable(self._setup.name, 'KEY')} holds a character that no key can")
        return url.rstrip("/").removesuffix("/v1")

    def _endpoint(self) -> Endpoint:
        if self._open is None:
            url = self._url()
            self._open = Endpoint(url, local=is_loopback(urlsplit(url).hostname or ""), key=self._key)
        return self._open

    def _listed(self, timeout_s: float) -> list[str]:
        try:
            models = dig(self._endpoint().call("/v1/models", None, timeout_s), "data")
        except Failed as failure:
            raise Unavailable(self._without_key(f"GET /v1/models failed: {failure}")) from None
        names = [as_text(dig(model, "id")) for model in models] if isinstance(models, list) else []
        return [name for name in names if name]

    def _model_name(self, job: Job) -> str:
        """It must be listed, since llama-server answers for any name with whatever it has loaded."""
        file = job.model
        if chosen := self._setup.settings.model_name:
            wanted = [chosen.replace("{file}", file.name).replace("{stem}", file.stem)]
        else:
            wanted = [file.name, file.stem, f"{file.stem}:latest"]
        listed = self._listed(job.remaining_s)
        for name in listed:
            if name in wanted or name.rpartition("/")[2] in wanted:
                return name
        served = self._without_key(", ".join(listed[:5]) or "nothing")
        raise Unavailable(f"the server lists {served} and not {wanted[0]}; load it, or set `model_name`")

    def _without_key(self, value: Any) -> Any:
        """Servers quote a key that they refuse."""
        if isinstance(value, dict):
            return {name: self._without_key(item) for name, item in value.items()}
        if isinstance(value, list):
            return [self._without_key(item) for item in value]
        return value.replace(self._key, "[key]") if self._key and isinstance(value, str) else value
