"""Keeps secrets and this machine's paths out of evidence."""

import os
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from crux_contracts.gate.machine_paths import HOME, REPLY_KEYS
from crux_contracts.model.observation import Observation

SECRET = "{secret}"

_SECRET_NAME = re.compile(r"(?i)(^|_)(API_?)?(KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?)(_|$)")
_OUR_KEY = re.compile(r"CRUX_\w+_KEY")
_SHORTEST_SECRET = 8
"""Shorter values, such as `true` or `4096`, are settings. Hiding them would spoil honest output."""

_LOOKS_SECRET = re.compile(
    r"(?<=://)[^/\s@:]{1,200}:[^/\s@]{1,200}(?=@)|(?<=[Bb]earer )[\w.~+/=-]{8,}"
    r"|\b(?:hf_[A-Za-z0-9]{30,}|gh[pousr]_[A-Za-z0-9]{30,}|sk-[\w-]{20,})"
)
_PROGRAM_VARIABLE = re.compile(r"CRUX_\w+_(BIN|PYTHON)")


class Scrubber:
    """`places` maps paths to the names that stand for them. The longest that matches counts."""

    def __init__(self, places: Mapping[Path, str], environ: Mapping[str, str]) -> None:
        everywhere = {Path(sys.prefix): "{python-prefix}", Path(sys.executable): "{python}"}
        if home := environ.get("HOME"):
            everywhere[Path(home)] = "~"
        self._names = {
            str(spelling): name
            for path, name in (everywhere | dict(places)).items()
            for spelling in (path, path.resolve())
            if spelling.is_absolute() and spelling.name
        }
        paths = "|".join(map(re.escape, sorted(self._names, key=len, reverse=True)))
        # A colour code or the `\n` of escaped text may end just before a path.
        self._places = re.compile(rf"(?:(?<![\w.}}~-])|(?<=[0-9\[]m)|(?<=\\[nrt]))(?:{paths})(?![\w-])")
        secrets = {value.strip() for name, value in environ.items() if is_secret(name, value.strip())}
        self._secrets = sorted(secrets, key=len, reverse=True)

    def text(self, text: str) -> str:
        text = self._places.sub(lambda found: self._names[found[0]], self._without_secrets(text))
        return HOME.sub("~", _LOOKS_SECRET.sub(SECRET, text))

    def reply(self, text: str, shortest_secret: int = 0) -> str:
        """A reply is judged, so only what is surely ours goes: `/app` or `/home/user` may be its answer."""
        return self._places.sub(
            lambda found: self._names[found[0]] if found[0].count("/") > 1 else found[0],
            self._without_secrets(text, shortest_secret),
        )

    def observation(self, observation: Observation, scratch: Path | None = None) -> Observation:
        def clean(value: object, field: str) -> object:
            if isinstance(value, str):
                text = value.replace(str(scratch), "{scratch}") if scratch else value
                # An exchange is raw JSON, which a short key such as `text` would break.
                shortest = _SHORTEST_SECRET if field in ("exchanges", "samples") else 0
                return self.reply(text, shortest) if field in REPLY_KEYS else self.text(text)
            if isinstance(value, list):
                return [clean(item, field) for item in value]
            if isinstance(value, dict):
                return {key: clean(item, key if key == "command" else field) for key, item in value.items()}
            return value

        fields = observation.model_dump(exclude_defaults=True)
        return Observation.model_validate({name: clean(fields[name], name) for name in fields})

    def _without_secrets(self, text: str, shortest: int = 0) -> str:
        for secret in self._secrets:
            text = text.replace(secret, SECRET) if len(secret) >= shortest else text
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
    return places | {Path(environ[name]): "{hub}" for name in hubs if name in environ}


def is_secret(name: str, value: str) -> bool:
    if _OUR_KEY.fullmatch(name):
        return len(value) >= _SHORTEST_SECRET // 2
    return len(value) >= _SHORTEST_SECRET and bool(_SECRET_NAME.search(name)) and "GIT_CONFIG_" not in name
