"""Keeps secrets and this machine's paths out of evidence."""

import json
import os
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from crux_contracts.documents.json_values import dig
from crux_contracts.gate.machine_paths import HOME, REPLY_KEYS
from crux_contracts.model.check import ECHO
from crux_contracts.model.observation import Exchange, Observation
from crux_contracts.system.credentials import Secrets

_PROGRAM_VARIABLE = re.compile(r"CRUX_\w+_(BIN|PYTHON)")


class Scrubber:
    """`places` maps paths to the names that stand for them, and the longest that matches counts.

    With None, paths stay as they are. That is for a run of which nothing is stored.
    """

    def __init__(self, places: Mapping[Path, str] | None, environ: Mapping[str, str]) -> None:
        everywhere = {Path(sys.prefix): "{python-prefix}", Path(sys.executable): "{python}"}
        if home := environ.get("HOME"):
            everywhere[Path(home)] = "~"
        self._names = {
            spelt: name
            for path, name in ({} if places is None else everywhere | dict(places)).items()
            for spelling in (path, path.resolve())
            if spelling.is_absolute() and spelling.name
            for spelt in (str(spelling), json.dumps(str(spelling))[1:-1])
        }
        paths = "|".join(map(re.escape, sorted(self._names, key=len, reverse=True)))
        # A colour code or the `\n` of escaped text may end just before a path.
        self._places = re.compile(rf"(?:(?<![\w.}}~-])|(?<=[0-9\[]m)|(?<=\\[nrt]))(?:{paths})(?![\w-])")
        self._secrets = Secrets(environ)

    def version(self, line: str) -> str:
        """A pin or a commit is read from it, and some variable may hold the same text."""
        return self._without_places(Secrets({}).all_hidden_in(line))

    def text(self, text: str) -> str:
        return self._without_places(self._secrets.all_hidden_in(text))

    def _without_places(self, text: str) -> str:
        text = self._renamed(text, lambda found: self._names[found[0]])
        return _storable(HOME.sub("~", text) if self._names else text)

    def reply(self, text: str, spared: str = "", *, only_long: bool = False) -> str:
        """A reply is judged, so only what is surely ours goes: `/app` or `/home/user` may be its answer.

        What `spared` holds, such as the prompt and the expected answer, is public already.
        """

        def name(found: re.Match[str]) -> str:
            is_public = found[0] in spared and self._names[found[0]] not in _NEVER_PUBLIC
            return found[0] if found[0].count("/") < 2 or is_public else self._names[found[0]]

        text = self._secrets.hidden_in(text, spared=spared, only_long=only_long)
        return _storable(self._renamed(text, name))

    def _renamed(self, text: str, name: Callable[[re.Match[str]], str]) -> str:
        """Few texts hold a path, and the pattern is slow to find that out."""
        may_hold_one = "/" in text and any(path in text for path in self._names)
        return self._places.sub(name, text) if may_hold_one else text

    def observation(self, seen: Observation, scratch: Path | None = None, spared: str = "") -> Observation:
        def clean(value: object, field: str) -> object:
            if isinstance(value, str):
                text = value.replace(str(scratch), "{scratch}") if scratch else value
                if field not in REPLY_KEYS:
                    return self.text(text)
                # A short word or a number may matter to a check.
                return self.reply(text, spared, only_long=field in ("samples", "exchanges"))
            if isinstance(value, list):
                return [clean(item, field) for item in value]
            if isinstance(value, dict):
                return {key: clean(item, key if key in _LOGS else field) for key, item in value.items()}
            return value

        spared += _OF_THE_API + "".join(
            part for one in seen.exchanges or () for part in one.sent or () if isinstance(part, str)
        )
        seen = seen.but(exchanges=seen.exchanges and list(map(self._with_clean_error, seen.exchanges)))
        # An echo case is judged again from what its template gave, which comes from no secret and no path.
        kept = {"found": seen.found} if dig(seen.found, ECHO) else {}
        fields = seen.model_dump(exclude_defaults=True, exclude=set(kept))
        return Observation.model_validate(
            {name: one if name in _FIXED_WORDS else clean(one, name) for name, one in fields.items()}
        ).but(**kept)

    def _with_clean_error(self, exchange: Exchange) -> Exchange:
        """Servers quote a key that they refuse, however short it is."""
        if exchange.status == 200:
            return exchange
        return exchange.but(body=self._secrets.hidden_in(exchange.body, spared=exchange.request_body or ""))


_OF_THE_API = " assistant chat.completion.chunk text_completion tool_calls function Shakespeare "
_OF_THE_API += "application/json text/event-stream application/x-ndjson "  # An `Accept` header may hold one.
_NEVER_PUBLIC = ("{model}", "{workspace}", "{hub}")
"""A request holds these only as the name of its model."""
_LOGS = ("command", "error")
_FIXED_WORDS = ("exceeded", "finish", "finish_reason")


def _storable(text: str) -> str:
    return text.encode(errors="replace").decode()  # JSON cannot hold a lone surrogate


def installation_places(programs: Sequence[Path], root: Path, environ: Mapping[str, str]) -> dict[Path, str]:
    """Where engines are installed, also as the environment spells it, which may be through a link."""
    named = [Path(value) for name, value in environ.items() if _PROGRAM_VARIABLE.fullmatch(name)]
    folders = [path if os.path.isdir(path) else path.parent for path in (*programs, *named)]  # noqa: PTH112
    folders += map(Path, environ.get("PATH", "").split(os.pathsep))
    places = {
        folder.parent if folder.name in ("bin", "lib") else folder: "{prefix}"
        for folder in folders
        if not any(folder.is_relative_to(common) for common in (str(root), "/usr", "/bin", "/sbin"))
    }
    hubs = ("HF_HOME", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE")
    cache = environ.get("XDG_CACHE_HOME") or Path(environ.get("HOME", ""), ".cache")
    places[Path(cache, "huggingface")] = "{hub}"
    return places | {Path(environ[name]).expanduser(): "{hub}" for name in hubs if name in environ}
