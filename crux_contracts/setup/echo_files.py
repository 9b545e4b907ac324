"""`models echo`: the files of echo models, for a server that the user starts."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from crux_contracts.echo.files import MODELFILE, write_model
from crux_contracts.echo.model import LONG_DELAY, echo_model
from crux_contracts.echo.ollama_formats import ollama_format
from crux_contracts.echo.sources import BUILT_IN
from crux_contracts.errors import CannotJudge
from crux_contracts.findings import Report
from crux_contracts.setup.check_models import read_all, remember_template


def write_echo_models(folder: Path, named: Sequence[str], *, is_short: bool = False) -> Report:
    """Each gets a folder that is named for it, since a server lists a checkpoint under that name."""
    chosen = read_all(named or [f"{BUILT_IN}/xml"])
    notes, written = chosen.notes, []
    for model in (echo_model(one, 0 if is_short else LONG_DELAY) for one in chosen.templates):
        own = folder / model.title
        try:
            gguf = write_model(model, own)
        except OSError as error:
            raise CannotJudge(f"cannot write {error.filename or own}: {error.strerror}") from None
        remember_template(model)
        written.append({"template": model.template.name, "gguf": str(gguf), "checkpoint": str(own)})
        notes += [f"{model.template.name}:", f"  GGUF:        {gguf}", f"  checkpoint:  {own}"]
        if ollama_format(model.template.source):
            notes.append(f"  for ollama:  ollama create {model.title} -f {shlex.quote(str(own / MODELFILE))}")
    then = "send it the request" if is_short else "run `crux-contracts check URL`"
    notes.append(f"start your server with one, and {then}")
    return Report([], details={"models": written}, notes=notes)
