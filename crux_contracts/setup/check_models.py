"""The models that `check` gives a server: an echo model for each template, and perhaps real weights."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from crux_contracts.echo.model import LONG_DELAY, TITLE, EchoModel, echo_model
from crux_contracts.echo.ollama_formats import ollama_format
from crux_contracts.echo.sources import BUILT_IN, as_files, read_templates
from crux_contracts.echo.template import Template
from crux_contracts.encoder.model import TinyEncoder
from crux_contracts.errors import CannotJudge
from crux_contracts.measure.model_files import find_models
from crux_contracts.model.encoder import EncoderTask
from crux_contracts.model.listing import first_few
from crux_contracts.model.placeholders import MODEL
from crux_contracts.setup.check_tokenizers import Tokenizers
from crux_contracts.setup.draft import Settings, entry_name
from crux_contracts.setup.targets import Target
from crux_contracts.system.cache import cache_file, keep, recall

_FOLDER = "templates"


@dataclass(frozen=True)
class Models:
    """With no `templates`, the server has a real model of its own. `passed_over` says why a file was no use.

    A server that the user started `is_unnamed` if only --template says that it holds an echo model.
    """

    templates: Sequence[Template] = ()
    weights: Path | None = None
    passed_over: Sequence[str] = ()
    is_unnamed: bool = False
    has_random: bool = False
    encoders: Sequence[EncoderTask] = ()
    """The tasks for which the server gets a tiny encoder."""
    tokenizers: Tokenizers = field(default_factory=Tokenizers)

    @property
    def has_real_one(self) -> bool:
        return self.weights is not None or not (self.templates or self.encoders)

    @property
    def title(self) -> str:
        names = [f"echo of {first_few([one.name for one in self.templates], 3)}"]
        names = [*(names if self.templates else ()), *(TinyEncoder(one).name for one in self.encoders)]
        return ", and ".join([*names, *([self.weights.name] if self.weights else [])])

    @property
    def notes(self) -> list[str]:
        """What was not tested."""
        notes = [f"passed over: {why}" for why in self.passed_over]
        notes += self.tokenizers.notes
        for what, case in (("calls", "parse/call"), ("reasoning", "parse/reasoning")):
            names = [
                one.name for one in self.templates if not _is_ours(one) and case not in echo_model(one).writes
            ]
            notes += [f"no case has {what} with {first_few(names, 5)}, whose template writes none"] * bool(
                names
            )
        return notes

    def first(self) -> EchoModel | TinyEncoder | None:
        """The one with which to ask a server what it offers."""
        return (
            echo_model(self.templates[0]) if self.templates else next(map(TinyEncoder, self.encoders), None)
        )

    def selectors(self, target: Target, *, has_long_delay: bool) -> dict[str, Settings]:
        served = {} if target.takes_a_model else {"served": target.model}
        delay = {"delay": LONG_DELAY} if has_long_delay and not served else {}
        named = (one.origin if _is_ours(one) else _FOLDER for one in self.templates)
        found: dict[str, Settings] = {entry_name(one): {**served, "template": one, **delay} for one in named}
        if self.has_random:
            found["random"] = {
                "template": f"{BUILT_IN}/{'xml' if target.is_ollama else 'json'}",
                "random": True,
            }
        found |= {TinyEncoder(one).name: {"encoder": one} for one in self.encoders}
        found |= self.tokenizers.selectors()
        return found | ({"weights": {"file": _model_in(self.weights)}} if self.weights else {})

    def files(self) -> dict[str, bytes]:
        """Copies of the templates, so that a project needs neither their place nor the hub."""
        own = (one for one in self.templates if not _is_ours(one))
        copies = {f"{_FOLDER}/{name}": text for one in own for name, text in as_files(one).items()}
        return copies | self.tokenizers.files()


def chosen_models(
    target: Target, baseline: Target | None, named: Sequence[str], weights: Path | None
) -> Models:
    if baseline and baseline.takes_a_model != target.takes_a_model:
        raise CannotJudge(f"only one of the two commands has {MODEL}, and both must serve the same model")
    if weights and not target.takes_a_model:
        raise CannotJudge(
            f"--weights needs a command with {MODEL} or {{checkpoint}}, which it then stands for"
        )
    if weights:
        _model_in(weights)
    models = read_all(named or _defaults(target), weights)
    if not target.takes_a_model and len(models.templates) > 1:
        hint = f"To try each, give the command that starts the server, with {MODEL}."
        raise CannotJudge(f"this server has one model, and --template names {len(models.templates)}", hint)
    if target.is_ollama:
        formats = {one.name: ollama_format(one.source) for one in models.templates}
        if lacking := [name for name, its in formats.items() if its is None]:
            raise CannotJudge(f"ollama runs no Jinja, and we know no renderer of it for {', '.join(lacking)}")
    return models


def read_all(named: Sequence[str], weights: Path | None = None) -> Models:
    found: dict[str, Template] = {}
    notes = []
    for source in named:
        templates, passed_over = read_templates(source, Path())
        notes += passed_over
        for template in templates:
            if "parse/text" not in echo_model(template).writes:
                why = (
                    f"the template {template.name} writes an earlier reply otherwise than it opens a new one"
                )
                notes.append(f"{why}, so nothing shows what its model would write")
            elif found.setdefault(template.name, template).model_dump() != template.model_dump():
                other = found[template.name].origin
                raise CannotJudge(f"{other} and {template.origin} differ, and have one name", "Rename one.")
    if named and not found:
        raise CannotJudge(notes[-1])
    return Models(list(found.values()), weights, notes)


def recognised(models: Models, target: Target) -> Models:
    """A server that the user started holds an echo model if it says so in the model's name or path."""
    found = TITLE.search(target.described)
    if target.takes_a_model or found is None:
        return replace(models, is_unnamed=bool(models.templates) and not target.takes_a_model)
    kept = recall(_kept_at(found[1]))
    known = [*models.templates, *([Template.model_validate_json(kept)] if kept else ())]
    for template in known or read_templates(BUILT_IN, Path())[0]:
        if echo_model(template, LONG_DELAY).digest.startswith(found[1]):
            return Models([template])
    raise CannotJudge(
        f"the server holds the echo model {found[0]}, which is from another template or another release",
        "Name its template with --template, or write it again with `crux-contracts models echo`.",
    )


def remember_template(model: EchoModel) -> None:
    """So that `check` needs no --template for a server of this model."""
    keep(_kept_at(model.digest[:8]), model.template.model_dump_json().encode())


def _kept_at(digest: str) -> Path:
    return cache_file("echo-templates", digest)


def _defaults(target: Target) -> list[str]:
    """A server of checkpoints has the one parser that its command names, most often that for JSON in tags."""
    if target.is_ollama:
        return [f"{BUILT_IN}/xml"]
    if not target.takes_a_model:
        return []
    return [BUILT_IN if any(MODEL in word for word in target.command) else f"{BUILT_IN}/json"]


def _is_ours(template: Template) -> bool:
    return template.origin == f"{BUILT_IN}/{template.name}"


def _model_in(weights: Path) -> str:
    names = [model.entry.file for model in find_models([weights], Path())] if weights.exists() else []
    if len(names) != 1:
        there = f"holds {len(names)} models" if names else "is no model"
        raise CannotJudge(f"--weights {weights} {there}", "Name one GGUF file, or one checkpoint's folder.")
    return names[0]
