"""A finding of `fuzz` as Markdown for the engine's makers. It names nothing of the machine that found it."""

import json
import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from crux_contracts import __version__
from crux_contracts.documents.json_values import dig
from crux_contracts.echo.model import echo_model
from crux_contracts.echo.sources import BUILT_IN, read_templates
from crux_contracts.echo.template import Template
from crux_contracts.fuzz.found import Found
from crux_contracts.fuzz.saving import case_to_keep, yaml_lines
from crux_contracts.model.observation import Exchange
from crux_contracts.model.placeholders import MODEL
from crux_contracts.report.check import evidence
from crux_contracts.report.exchange import curl, start_command
from crux_contracts.report.fuzz import entry_of, where_it_showed
from crux_contracts.report.markdown import as_text, fenced
from crux_contracts.setup.check_plan import CheckPlan
from crux_contracts.setup.targets import Target
from crux_contracts.system.credentials import Secrets

_ADDRESS = "http://localhost:8080"
_MODELS = "echo"
_PATH = re.compile(r"(?:(?<![\w.:/<}~-])|(?<=\\[nrt]))~?(?:/[\w.@+-]+)+/([\w.@+-]+)")
_OF_THE_DEPLOYMENT = ("headers", "ca_file")


def bug_report(found: Found, plan: CheckPlan) -> str:
    case = case_to_keep(found)
    public = json.dumps(case, ensure_ascii=False)
    public += " ".join(one.path for one in found.result.seen.exchanges or ())
    secrets = Secrets({**os.environ, **plan.target.secrets})

    def shown(text: str) -> str:
        return _without_paths(secrets.all_hidden_in(text), public)

    plan = _elsewhere(plan)
    flags = found.variant and shlex.join(map(_without_its_folder, found.variant.words))
    found = replace(found, variant=found.variant and found.variant.but(flags=flags, name=None))
    entry, version = entry_of(found, plan, None), plan.target.version
    version = "" if version in plan.target.command else version  # A command may state only its own name.
    facts = {"server": version, "API": found.api, "template": entry.template, "seen": where_it_showed(found)}
    blocks = [
        f"# {as_text(shown(entry.why or found.cause))}",
        "\n".join(f"- **{label}:** {as_text(shown(text))}" for label, text in facts.items() if text),
        f"crux-contracts {__version__} found this with a tiny model whose right reply is known. The case:",
        fenced(f"{found.section}:", *yaml_lines(case)),
        fenced(*(f"{label:<10}{shown(text)}" for label, text in evidence(entry))),
        "## Repeat it",
        "This needs `pip install crux-contracts`, and exits 1 when the bug shows.",
        fenced(entry.command or ""),
        *_by_hand(found, plan),
    ]
    return "\n\n".join(blocks) + "\n"


def _by_hand(found: Found, plan: CheckPlan) -> Iterator[str]:
    """A request holds text for one model, so the reader needs that model."""
    target, exchange, model = plan.target, found.result.exchange, None
    if exchange is None:
        return
    template = next((one for one in plan.models.templates if one.name == found.result.template), None)
    if template and not found.variant:
        lines = [
            shlex.join(["crux-contracts", "models", "echo", _MODELS, "--template", _source_of(template)])
        ]
        if target.takes_a_model and not target.is_ollama:
            title = echo_model(template).title
            model = f"{_MODELS}/{title}" + f"/{title}.gguf" * any(MODEL in word for word in target.command)
            lines = [f"{lines[0]} --short", start_command(target.command, model) or ""]
        yield from ("Or write the model, and start the server with it:", fenced(*lines))
        said = "Then send this request."
    else:
        said = "This is the request, for a model that `check` writes."
    yield said + " It is one of several that `check` sends." * (len(found.result.seen.exchanges or ()) > 1)
    yield fenced(curl(_asking_for(model, exchange), target.address, target.key_variable))


def _source_of(template: Template) -> str:
    """One that was recognised on a running server has no origin."""
    ours = (one.origin for one in read_templates(BUILT_IN, Path())[0] if one.source == template.source)
    return template.origin or next(ours, f"{template.name}.jinja")


def _asking_for(model: str | None, exchange: Exchange) -> Exchange:
    """Many servers name their model by its path."""
    asked = dig(json.loads(exchange.request_body or "{}"), "model")
    if not (isinstance(asked, str) and Path(asked).is_absolute() and exchange.sent):
        return exchange
    parts = [
        one.replace(json.dumps(asked, ensure_ascii=False), json.dumps(model or Path(asked).name))
        if isinstance(one, str)
        else one
        for one in exchange.sent
    ]
    return exchange.but(sent=parts)


def _elsewhere(plan: CheckPlan) -> CheckPlan:
    """With each file by its name alone, and a deployed server as a local one."""
    templates = [one.but(origin=_without_its_folder(one.origin)) for one in plan.models.templates]
    baseline = plan.baseline and _local(plan.baseline, "http://localhost:8081")
    models = replace(plan.models, templates=templates)
    return replace(plan, target=_local(plan.target, _ADDRESS), baseline=baseline, models=models)


def _local(target: Target, address: str) -> Target:
    return replace(
        target,
        url=target.url and address,
        is_base=False,
        command=list(map(_without_its_folder, target.command)),
        model=_without_its_folder(target.model),
        ca_file=None,
        deployment={key: one for key, one in target.deployment.items() if key not in _OF_THE_DEPLOYMENT},
    )


def _without_its_folder(word: str) -> str:
    return Path(word).name if "/" in word and os.path.lexists(word) else _without_paths(word, "")


def _without_paths(text: str, public: str) -> str:
    """A server's error may name its model, its source or its log. A case or a route may look like a path."""
    return _PATH.sub(lambda path: path[0] if path[0] in public else path[1], text)
