"""From an adapter's name to an engine."""

import importlib
from importlib.metadata import entry_points

from crux_contracts.engines.plugin import Plugin
from crux_contracts.engines.protocol import Engine, EngineFactory, Setup, Unavailable

ENTRY_POINT_GROUP = "crux_contracts.engines"

_BUILT_IN = {
    "apr": ("apr", "Apr"),
    "command": ("program", "Command"),
    "hf": ("hf", "Transformers"),
    "llama.cpp": ("llama_cpp", "LlamaCpp"),
    "llamafile": ("llamafile", "Llamafile"),
    "ollama": ("ollama", "Ollama"),
    "openai": ("openai", "OpenAI"),
    "script": ("script", "Script"),
}


def make_engine(setup: Setup, *, commands_only: bool = False) -> Engine:
    """Starts nothing. Raises `Unavailable` for an unknown adapter, or a plug-in that does not load."""
    adapter = setup.settings.adapter_as(setup.name)
    if commands_only and adapter in ("apr", "command"):
        from crux_contracts.engines.command import CommandsOnly

        return CommandsOnly(setup, "apr" if adapter == "apr" else setup.name)
    if adapter in _BUILT_IN:
        module, name = _BUILT_IN[adapter]
        factory: EngineFactory = getattr(importlib.import_module(f"{__package__}.{module}"), name)
        return factory(setup)
    plugins = entry_points(group=ENTRY_POINT_GROUP)
    if adapter not in plugins.names:
        known = ", ".join(sorted({*_BUILT_IN, *plugins.names}))
        raise Unavailable(f"there is no adapter named {adapter}; set `adapter` to one of {known}")
    try:
        factory = plugins[adapter].load()
        return Plugin(adapter, factory(setup))
    except Exception as error:
        raise Unavailable(f"the plug-in {adapter} did not load: {error!r}") from error
