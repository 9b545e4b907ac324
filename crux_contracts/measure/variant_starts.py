"""A variant as this machine starts it: the model's file, and the flags with their placeholders filled."""

import os
from dataclasses import replace
from pathlib import Path

from crux_contracts.engines.protocol import Unavailable
from crux_contracts.measure.machine import Task
from crux_contracts.measure.model_files import LocalModel
from crux_contracts.model.placeholders import MODEL, is_a_checkpoint
from crux_contracts.model.variant import DRAFT, LORA
from crux_contracts.project.command_files import read_command


class VariantStarts:
    """Files are written in `folder`, once for each model. Paths in flags start at `root`, if there is one."""

    def __init__(self, folder: Path, root: Path | None, *, takes_a_checkpoint: bool) -> None:
        self._folder, self._root, self._takes_a_checkpoint = folder, root, takes_a_checkpoint
        self._made: dict[tuple[str, str], Path] = {}

    def started(self, task: Task, model: LocalModel | None, file: Path | None) -> tuple[Task, Path | None]:
        """The task with the variant among its arguments, and its model's file. Raises `Unavailable`."""
        file = self._wide(model) if model and _is_an_echo(model) else file
        request = task.request
        arguments = [*request.arguments, *self._arguments(request.variant or [], model, file)]
        return replace(task, request=request.but(arguments=arguments)), file

    def _wide(self, model: LocalModel) -> Path:
        from crux_contracts.echo.companions import WideModel
        from crux_contracts.echo.files import write_model

        assert model.echo
        if (key := (model.entry.sha256, "wide")) not in self._made:
            self._made[key] = write_model(WideModel(model.echo), self._place(*key) / model.echo.title)
        return self._made[key]

    def _arguments(self, words: list[str], model: LocalModel | None, file: Path | None) -> list[str]:
        if self._root and words:
            words = read_command(["{python}", *words], self._root, os.defpath).words[1:]
        for name in (DRAFT, LORA, MODEL):
            if any(name in word for word in words):
                if not (model and file):
                    raise Unavailable(f"{name} in a variant needs the model's file")
                path = str(self._file_for(name, model, file.absolute()))
                words = [word.replace(name, path) for word in words]
        return words

    def _file_for(self, name: str, model: LocalModel, file: Path) -> Path:
        is_folder = is_a_checkpoint(file.name) or (self._takes_a_checkpoint and model.echo is not None)
        if self._takes_a_checkpoint and not is_folder:
            raise Unavailable(
                f"{name} in a variant needs the checkpoint itself among the models, and no GGUF"
            )
        served, key = file.parent if is_folder else file, (model.entry.sha256, name.strip("{}"))
        if name == MODEL or key in self._made:
            return self._made.get(key, served)
        from crux_contracts.measure.variant_files import write_draft, write_lora

        try:
            if name == DRAFT and _is_an_echo(model):
                from crux_contracts.echo.companions import DraftModel
                from crux_contracts.echo.files import write_model

                assert model.echo
                made = write_model(DraftModel(model.echo), self._place(*key))
                made = made.parent if is_folder else made
            else:
                made = (write_draft if name == DRAFT else write_lora)(served, self._place(*key))
        except (OSError, ValueError) as error:
            raise Unavailable(f"{name} could not be written: {error}") from error
        return self._made.setdefault(key, made)

    def _place(self, sha256: str, what: str) -> Path:
        return self._folder / f"{what}-{sha256[:12]}"


def _is_an_echo(model: LocalModel) -> bool:
    """One that we write, and not its template's random model."""
    return model.entry.echo is not None and not (model.entry.echo.is_random or model.entry.served)
