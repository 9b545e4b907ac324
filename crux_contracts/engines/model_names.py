"""The models that a server of the OpenAI API lists, and the name by which to ask it for one."""

from collections.abc import Callable
from pathlib import Path

from crux_contracts.documents.json_values import as_text, dig, loaded
from crux_contracts.engines.base_url import FINDING_S, MODELS
from crux_contracts.engines.endpoint import Endpoint, Response
from crux_contracts.engines.job import Job
from crux_contracts.engines.launcher import Launcher
from crux_contracts.engines.protocol import Setup, Unavailable
from crux_contracts.engines.routes import CHAT
from crux_contracts.engines.serving import SHORT_REQUEST
from crux_contracts.model.check import Failed
from crux_contracts.model.placeholders import takes_a_model


class ModelNames:
    """`launcher` is that of a server of ours. `given` says which file or folder it gets for a job.

    `hidden` takes our key out of what the server says.
    """

    def __init__(
        self,
        setup: Setup,
        launcher: Launcher | None,
        given: Callable[[Job], Path],
        hidden: Callable[[str], str],
    ) -> None:
        self._setup = setup
        self._launcher = launcher
        self._given = given
        self._hidden = hidden
        self._names: dict[str, str] = {}

    def listed(self, endpoint: Endpoint, timeout_s: float) -> list[str]:
        """Empty for a server that has no such route."""
        response = endpoint.patiently(MODELS, None, timeout_s)
        if response.is_absent or (response.status == 403 and _takes_our_key(endpoint)):
            return []
        if response.broken:
            raise Unlisted(self._hidden(f"GET {MODELS} failed: {Failed(response.broken)}"), response)
        models = dig(loaded(response.body), "data")
        names = [as_text(dig(model, "id")) for model in models] if isinstance(models, list) else []
        return [name for name in names if name]

    def for_job(self, endpoint: Endpoint, job: Job) -> str:
        """It must be listed, since llama-server answers for any name with whatever it has loaded."""
        chosen, served = self._setup.settings.model_name, job.bench.served
        if not (served or chosen) and self._launcher and (job.bench.is_ours or self._setup.as_typed_in):
            return self.of_its_one_model(endpoint, job)
        if served:
            wanted = [chosen] if chosen else [served, f"{served}:latest"]
        elif chosen:
            wanted = [chosen.replace("{file}", job.model.name).replace("{stem}", job.model.stem)]
        elif self._launcher and self._given(job) not in (job.model, job.model.parent):
            wanted = [str(self._given(job))]  # A listed name that is like the GGUF's is another model.
        else:
            wanted = [job.model.name, job.model.stem, f"{job.model.stem}:latest", job.model.parent.name]
        # A server that has hung may not list its models either, and must not cost another wait.
        if served and served in self._names:
            return self._names[served]
        listed = self.listed(endpoint, min(job.remaining_s, 30))
        matching = [name for name in wanted if name in listed] or [
            name for name in listed if name.rstrip("/").rpartition("/")[2] in wanted
        ]
        if served and (matching or not listed):
            return self._names.setdefault(served, (matching or wanted)[0])
        if matching:
            return matching[0]
        if not (served or chosen) and self._launcher and takes_a_model(self._launcher.words()):
            return self._that_it_takes(endpoint, job, listed)
        has = self._hidden(", ".join(listed[:5]) or "nothing")
        raise Unavailable(f"the server lists {has} and not {wanted[0]}; load it, or set `model_name`")

    def of_its_one_model(self, endpoint: Endpoint, job: Job) -> str:
        """Of a server that was started with the model. It may list an alias, or models that it has not
        loaded.
        """
        if endpoint.start not in self._names:
            path = str(self._given(job))
            listed = self.listed(endpoint, min(job.remaining_s, 30))
            names = [one for one in listed if bare_name(one) == bare_name(path)] or [*listed[:1], path]
            asked = (
                (one, endpoint.exchange(CHAT, {"model": one, **SHORT_REQUEST}, job.remaining_s))
                for one in names[:-1]
            )
            taken = (one for one, response in asked if not 400 <= (response.status or 0) < 500)
            self._names[endpoint.start or ""] = next(taken, names[-1])
        return self._names[endpoint.start or ""]

    def _that_it_takes(self, endpoint: Endpoint, job: Job, listed: list[str]) -> str:
        """The path comes first, since a server may list other models and load whichever is asked for."""
        start, path = endpoint.start or "", str(self._given(job))
        if path in listed or not listed:
            return path
        if start not in self._names:
            response = endpoint.exchange(CHAT, {"model": path, **SHORT_REQUEST}, job.remaining_s)
            if not 400 <= (response.status or 0) < 500:
                alias = as_text(dig(loaded(response.body), "model"))
                self._names[start] = alias if alias and alias in listed else path
            elif len(listed) == 1:
                self._names[start] = listed[0]
            else:
                has = self._hidden(", ".join(listed[:5]))
                raise Unavailable(f"the server lists {has}, and refuses the model's path; set `model_name`")
        return self._names[start]


class Unlisted(Unavailable):
    """The server would not list its models. `response` is what came instead."""

    def __init__(self, message: str, response: Response) -> None:
        super().__init__(message)
        self.response = response

    @property
    def is_the_servers_fault(self) -> bool:
        """A 5xx or a hang, and not a wrong address or key."""
        return self.response.broke in ("hung", "flooded") or (self.response.status or 0) >= 500


def _takes_our_key(endpoint: Endpoint) -> bool:
    """A gateway may forbid every route but that of the chat API."""
    return endpoint.exchange(CHAT, "{}", FINDING_S).status not in (None, 401, 403)


def bare_name(name: str) -> str:
    return name.rpartition("/")[2].removesuffix(":latest").removesuffix(".gguf").lower()
