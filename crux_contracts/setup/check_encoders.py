"""What `check` does for a server that embeds or reranks: which APIs it asks, on which model, and how."""

from collections.abc import Sequence
from dataclasses import replace

from crux_contracts import entry_points
from crux_contracts.apis.registry import CHAT, api_named, generating
from crux_contracts.errors import CannotJudge
from crux_contracts.model.check import check_class
from crux_contracts.project.tree import TypedPaths
from crux_contracts.setup.check_choice import Choice
from crux_contracts.setup.check_data import refuse_mistakes
from crux_contracts.setup.check_models import Models
from crux_contracts.setup.check_options import CheckOptions
from crux_contracts.setup.check_tokenizers import Tokenizers
from crux_contracts.setup.encoder_flags import apis_told, options_told
from crux_contracts.setup.targets import Target

_CHECKS = {"embed": "embeddings", "rerank": "rerank"}
"""By task. Each is also the name of that task's first API."""


def with_encoder_apis(given: CheckOptions, target: Target) -> CheckOptions:
    """A server cannot be asked for its APIs before it has a model, so here the flags choose one."""
    if given.apis or not target.takes_a_model:
        return given
    known = entry_points.installed(entry_points.CHECKS)
    named = [name for one in given.only if (name := one.partition("/")[0]) in known]
    wants_text = given.templates or given.cases or given.dataset or given.replay
    if wants_text or any(getattr(check_class(name), "tasks", {"generate"}) == {"generate"} for name in named):
        return given
    apis = [name for name in _CHECKS.values() if name in named] or apis_told(target.command)
    more = ["ollama-embed"] if target.is_ollama and _CHECKS["embed"] in apis else []
    return replace(given, apis=[*apis, *more])


def with_encoders(models: Models, apis: Sequence[str], given: CheckOptions, target: Target) -> Models:
    """With the tiny encoders that these APIs need, and no echo model unless one of them generates."""
    tasks = [task for name in apis if (task := api_named(name).task) != "generate"]
    if not (tasks and target.takes_a_model):
        return models
    if not generating(apis):
        if given.templates:
            raise CannotJudge(f"--template is for the echo model, which {apis[0]} does not use")
        models = replace(models, templates=(), passed_over=(), tokenizers=Tokenizers())
    return replace(models, encoders=list(dict.fromkeys(tasks)))


def usable_apis(
    apis: Sequence[str], given: CheckOptions, models: Models, baseline: Target | None
) -> list[str]:
    """Of those that either server offers."""
    if given.apis:
        return list(apis)
    if models.weights and models.templates:  # Those weights generate, and would owe the encoders' cases too.
        return generating(apis)
    if baseline and not generating(baseline.apis) and generating(apis) == [CHAT]:
        # The chat API stands in for a server that offers nothing, and what it has lost is the baseline's.
        return [name for name in apis if name != CHAT]
    return list(apis)


def with_encoder_options(
    choice: Choice, given: CheckOptions, target: Target, models: Models
) -> tuple[Choice, Models]:
    """The options that the server's flags and ours give to these checks, and the models that those need."""
    if not generating(target.apis):
        note = "no API that generates text was tested; if this server has one, name it with --api"
        choice = choice._replace(notes=[*choice.notes, note])
    if (name := _CHECKS["embed"]) in choice.checks:
        options = options_told(target.command, on_our_models="embed" in models.encoders)
        choice = choice._replace(checks=choice.checks | {name: options})
        models = replace(models, has_random=models.has_random or "decoder" in options)
    # With --only, no check may be left for an API that the server offers.
    tasks = {task for name in choice.checks for task in getattr(check_class(name), "tasks", ())}
    models = replace(models, encoders=[one for one in models.encoders if one in tasks])
    return _for_real_models(choice, given, models), models


def _for_real_models(choice: Choice, given: CheckOptions, models: Models) -> Choice:
    checks = dict(choice.checks)
    used = [one for one in _CHECKS.values() if one in checks and models.has_real_one]
    if not used and (given.reference or given.max_error):
        flag = "--reference" if given.reference else "--max-error"
        hint = "Serve such a model, or add it with --weights. A tiny encoder has its own reference and limit."
        raise CannotJudge(f"{flag} is for a real model that embeds or reranks, and none is checked", hint)
    for name in used if given.max_error else ():
        checks[name] = {**checks[name], "max_error": given.max_error}
    if not given.reference:
        return choice._replace(checks=checks)
    file, content = str(given.reference), TypedPaths().read(str(given.reference))
    held = {name: check_class(name).model_validate({"reference": file}) for name in used}
    mistakes = {name: check.with_files(lambda _: content)[1] for name, check in held.items()}
    name, copy = min(used, key=lambda one: len(mistakes[one])), f"references/{given.reference.name}"
    refuse_mistakes(mistakes[name], file)
    checks[name] = {**checks[name], "reference": copy}
    return choice._replace(checks=checks, files=choice.files | {copy: content})
