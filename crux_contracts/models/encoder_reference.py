"""`models reference`: what transformers makes of our texts with a real model that embeds or reranks."""

import json
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from crux_contracts.documents.json_values import dig, loaded
from crux_contracts.encoder.texts import COMPARED, QUERY
from crux_contracts.engines.hf import RUN_WORKER
from crux_contracts.errors import CannotJudge
from crux_contracts.findings import Report
from crux_contracts.model.encoder import EncoderReference, Pooling
from crux_contracts.models.tools import NotMade, Tools
from crux_contracts.system.atomic import write_atomic
from crux_contracts.system.locks import workspace

_WORKER = Path(__file__).with_name("encoder_worker.py")
_SCHEMA = "crux-encoder-reference/v1"


def write_reference(source: str, file: Path, pooling: Pooling | None) -> Report:
    """`source` is a checkpoint's folder or a hub name."""
    if file.exists() and not (file.is_file() and dig(loaded(file.read_bytes()), "schema") == _SCHEMA):
        raise CannotJudge(f"{file} exists, and is no reference", "Name another file.")
    reply = _asked({"source": source, "pooling": pooling, "query": QUERY, "texts": COMPARED})
    if "lacks" in reply:
        hint = "Install the `hf` extra, or set CRUX_HF_PYTHON to a Python that has it."
        raise CannotJudge(f"a reference needs torch and transformers: {reply['lacks']}", hint)
    if "error" in reply:
        raise CannotJudge(f"{source} cannot be used: {' '.join(reply['error'].split())[:300]}")
    name = Path(source).resolve().name if Path(source).is_dir() else source  # The file may be committed.
    try:
        made = EncoderReference.model_validate({"schema": _SCHEMA, "model": name, **reply})
    except ValidationError as error:
        raise CannotJudge(f"transformers gave no usable result: {error.errors()[0]['msg']}") from None
    write_atomic(file, made.model_dump_json(exclude_none=True).encode() + b"\n")
    notes = [f"wrote {file} with {made.made_with}; give it to `check --reference`"]
    return Report([], details={"file": str(file), "task": made.task}, notes=notes)


def _asked(request: dict[str, Any]) -> Any:
    tools, command = Tools(), ["{python}", "-c", RUN_WORKER, str(_WORKER), "{input}", "{output}"]
    with workspace() as folder:
        (given := folder / "request.json").write_text(json.dumps(request))
        try:
            tools.write("run of transformers", command, given, reply := folder / "reply.json", "")
        except NotMade as error:
            raise CannotJudge(str(error)) from None
        finally:
            tools.close()
        return json.loads(reply.read_bytes())
