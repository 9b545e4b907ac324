"""The echo models that the templates in crux.yaml stand for."""

from pathlib import Path

from crux_contracts.digest import digest_data
from crux_contracts.echo.model import CONTEXT, LONG_DELAY, EchoModel, echo_model
from crux_contracts.echo.random_model import random_model
from crux_contracts.echo.sources import read_templates
from crux_contracts.echo.tokenizing.library import Untestable
from crux_contracts.echo.tokenizing.model import tokenizer_model
from crux_contracts.echo.tokenizing.sources import not_tested, read_tokenizers
from crux_contracts.errors import CannotJudge
from crux_contracts.measure.model_files import LocalModel
from crux_contracts.model.config import Config
from crux_contracts.model.inventory import EchoFacts, ModelFile
from crux_contracts.project.templates import templates_digest, tokenizers_digest
from crux_contracts.project.tree import FolderTree


def echo_models(config: Config, root: Path) -> list[LocalModel]:
    """A file that is no usable template would owe nothing, so it raises `CannotJudge`."""
    subject, found = config.subject, []
    named = dict.fromkeys(
        (one.template, one.served, one.delay, one.random)
        for one in config.models.values()
        if one.template and not one.tokenizer
    )
    for source, served, delay, is_random in named:
        templates, passed_over = read_templates(source, root)
        if passed_over:
            raise CannotJudge(passed_over[0], f"Mend it, or move it out of {source}.")
        if served and len(templates) > 1:
            raise CannotJudge(
                f"the served model `{served}` has one template, and {source} holds {len(templates)}"
            )
        facts = EchoFacts(template=source, files=templates_digest(FolderTree(root), source))
        least = max(delay or 0, LONG_DELAY if served or subject.adapter_as(subject.name) == "ollama" else 0)
        models = (random_model(one) if is_random else echo_model(one, least) for one in templates)
        for model in models:
            its = facts.but(is_random=True) if is_random else facts.but(generated=model.generated)
            found.append(_listed(model, its, served))
    for source in dict.fromkeys(
        one.template for one in config.models.values() if one.tokenizer and one.template
    ):
        found += _of_tokenizers(source, root, is_for_gguf=not subject.takes_a_checkpoint_as(subject.name))
    digests: dict[str, str] = {}
    for entry in (one.entry for one in found):
        if digests.setdefault(entry.file, entry.sha256) != entry.sha256:
            raise CannotJudge(f"two templates differ, and both are called {entry.file}", "Rename one.")
    return found


def _of_tokenizers(named: str, root: Path, *, is_for_gguf: bool) -> list[LocalModel]:
    sources, reasons = read_tokenizers(named, root)
    models = []
    for source in sources.values():
        try:
            models.append(tokenizer_model(source, is_for_gguf=is_for_gguf))
        except Untestable as error:
            reasons.append(not_tested(source.name, error))
    if reasons or not models:
        why = reasons[0] if reasons else f"no tokenizer comes with {named}"
        raise CannotJudge(why, "With `tokenizer: true`, name a GGUF, a checkpoint, a hub name or `built-in`.")
    facts = EchoFacts(template=named, files=tokenizers_digest(FolderTree(root), named), is_tokenizer=True)
    return [_listed(one, facts, None) for one in models]


def _listed(model: EchoModel, facts: EchoFacts, served: str | None) -> LocalModel:
    entry = ModelFile(
        file=model.name,
        sha256=digest_data([model.digest, served]) if served else model.digest,
        bytes=0,
        context_length=CONTEXT,
        served=served,
        echo=facts.but(writes=model.writes, rank=model.rank),
    )
    return LocalModel(entry, [], {}, model)
