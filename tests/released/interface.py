"""Run as a script, this prints the public interface of whichever crux_contracts is importable."""

import dataclasses
import inspect
import json
from importlib import import_module

PUBLIC = {
    "api": None,
    "click_surface": None,
    "engines.protocol": None,
    "errors": ["CannotJudge"],
    "findings": ["CellResult", "Finding", "Location", "Report"],
    "judge.drift": ["ScoredToken"],
    "model.config": ["Comparator", "EngineSettings", "Subject"],
    "model.observation": ["Device", "Observation", "ReplyDrift", "TestRun", "TokenDrift", "ToolCall"],
    "model.parity": ["Position"],
    "model.request": ["CodeTests", "Message", "Needle", "Request", "Sampling", "Tool"],
    "project.options": ["UpstreamOptions"],
}


def parameters(function):
    return [
        f"{one.name}{'' if one.default is one.empty else '='}{'*' * (one.kind is one.KEYWORD_ONLY)}"
        for one in inspect.signature(function).parameters.values()
    ]


def described(value):
    """`tuple` is what unpacking gives, `takes` the parameters in order, and `has` the other members."""
    if not inspect.isclass(value):
        return {"takes": parameters(value)}
    own = [name for name in vars(value) if not name.startswith(("_", "model_"))]
    if hasattr(value, "model_fields"):
        required = [name for name, field in value.model_fields.items() if field.is_required()]
        return {"has": sorted([*own, *value.model_fields]), "required": required}
    if dataclasses.is_dataclass(value):
        return {"takes": parameters(value), "has": own}
    return {"has": own} | ({"tuple": list(value._fields)} if hasattr(value, "_fields") else {})


def interface():
    found = {}
    for path, names in PUBLIC.items():
        module = import_module(f"crux_contracts.{path}")
        defined = [
            name
            for name, value in vars(module).items()
            if getattr(value, "__module__", None) == module.__name__ and not name.startswith("_")
        ]
        for name in names or getattr(module, "__all__", defined):
            found[f"{path}.{name}"] = described(getattr(module, name))
    return found


if __name__ == "__main__":
    print(json.dumps(interface(), indent=1))
