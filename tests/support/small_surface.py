"""A surface with one verb of each kind, small enough to list its cells by hand."""

from crux_contracts.plan.derived import levels_of


def flag(name, **more):
    return {
        "id": name,
        "long": name,
        "role": "mode",
        "value_type": "flag",
        "values": ["true", "false"],
        **more,
    }


def choice(name, *values, **more):
    return flag(name, value_type="enum", values=list(values), takes_value=True, **more)


def knob(name):
    return {"id": name, "long": name.replace("_", "-"), "role": "sampling", "sampling_kind": name}


def verb(key, *args, generates=False):
    return {"key": key, "path": key.split(), "leaf": True, "generates": generates, "args": list(args)}


MODEL = {"id": "model", "long": "model", "role": "model"}
PROMPT = {"id": "prompt", "long": "prompt", "role": "prompt"}


def surface(*commands):
    return {
        "schema": "apr-cli-surface/v1.1",
        "binary": {"name": "apr", "version": "1.2.0", "git_sha": "3f9c2ab41"},
        "global_args": [flag("json")],
        "commands": list(commands)
        or [
            verb("inspect", MODEL),
            verb("list"),
            verb(
                "run",
                MODEL,
                PROMPT,
                flag("chat"),
                *map(knob, ("temperature", "top_k", "seed")),
                generates=True,
            ),
        ],
    }


def level_names(argument):
    """The levels at which the plan sets an argument, by upstream's names."""
    levels = levels_of(argument) if argument.role == "mode" else []
    return ["unset" if level is None else level.value or "true" for level in levels]
