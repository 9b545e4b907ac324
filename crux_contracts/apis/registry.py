"""The installed APIs, by name and by route."""

from collections.abc import Iterable
from functools import cache

from crux_contracts import entry_points
from crux_contracts.apis.api import Api
from crux_contracts.errors import CannotJudge

CHAT, COMPLETIONS = "chat", "completions"

_loaded: dict[str, Api] = {}


def api_names() -> list[str]:
    """The chat API comes first, since the others are compared with it."""
    return sorted(entry_points.installed(entry_points.APIS), key=lambda name: name != CHAT)


def api_named(name: str) -> Api:
    """Raises `CannotJudge` unless the API is installed and loads."""
    if name not in _loaded:
        if name not in api_names():
            raise CannotJudge(f"the API `{name}` is not installed", f"Installed: {', '.join(api_names())}.")
        _loaded[name] = entry_points.load(entry_points.APIS, name, Api)()  # type: ignore[type-abstract]
    return _loaded[name]


def generating(names: Iterable[str]) -> list[str]:
    """Without those that embed or rerank."""
    return [name for name in names if api_named(name).task == "generate"]


def api_at(path: str) -> Api | None:
    """One of ours, or a plug-in that has been named: the gate imports no other."""
    known = (*_built_in(), *_loaded.values())
    return next((api for api in known if path == api.path or path in api.other_paths), None)


def route_like(logged: str) -> tuple[str, str] | None:
    """The name of one of our APIs that generate, and its route, for a path with any gateway's prefix."""
    steps = logged.strip("/").split("/")
    apis = zip(entry_points.built_in(entry_points.APIS), _built_in(), strict=True)
    names = {path: name for name, api in apis for path in (api.path, *api.other_paths) if generating([name])}
    ends = (f"{start}/{'/'.join(steps[at:])}" for at in range(len(steps)) for start in ("", "/v1"))
    return next(((names[path], path) for path in ends if path in names), None)


def path_as_sent(path: str, *, is_base: bool, query: str = "") -> str:
    """A URL that `is_base`, such as one that ends in `/v3`, takes the place of `/v1`."""
    path = path.removeprefix("/v1") if is_base and path.startswith("/v1/") else path
    return f"{path}{'&' if '?' in path else '?'}{query}" if query else path


@cache
def _built_in() -> list[Api]:
    return [api_named(name) for name in entry_points.built_in(entry_points.APIS)]
