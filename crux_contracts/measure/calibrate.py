"""`parity calibrate`: propose a model's threshold from its records, and write it with its basis."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from crux_contracts.check.parity_record import read_comparison
from crux_contracts.check.thresholds_basis import record_digest, unfit_records
from crux_contracts.documents.edit.rewrite import edited, new_document
from crux_contracts.errors import CannotJudge
from crux_contracts.findings import Finding, Report, has_errors
from crux_contracts.judge.calibration import LIMIT_KEYS, Metric, Proposal, propose
from crux_contracts.judge.comparison import Comparison
from crux_contracts.model.parse import Loaded
from crux_contracts.model.thresholds import Thresholds, model_names
from crux_contracts.project.files import Files
from crux_contracts.project.typed_paths import typed_files
from crux_contracts.system.atomic import write_atomic

_HEADER = "Parity thresholds. `validate` recomputes each basis that `parity calibrate` wrote."


def calibrate(
    good_paths: Sequence[str],
    bad_paths: Sequence[str],
    thresholds_path: str,
    *,
    model: str | None = None,
    metrics: Sequence[Metric] = ("cosine",),
    write: bool = False,
) -> Report:
    """A path may be a folder of records. Without `model`, the entry is named for the good records' file."""
    good_files, bad_files = _record_files(good_paths), _record_files(bad_paths)
    files = typed_files(*good_files, *bad_files)
    good = [record for path in good_files if (record := read_comparison(files, path))]
    bad = [record for path in bad_files if (record := read_comparison(files, path))]
    loaded = files.load(thresholds_path, Thresholds)
    if has_errors(files.findings):
        return Report(files.findings)
    name = model_names(model or good[0].model or "")[0]
    if not name:
        raise CannotJudge("the good records name no model")
    if unfit := unfit_records(good, bad, (loaded.value if loaded else Thresholds()).min_positions, name):
        return Report(unfit)
    proposals = {metric: propose(metric, good, bad) for metric in LIMIT_KEYS}
    chosen = {
        metric: one for metric, one in proposals.items() if metric in metrics and not isinstance(one, str)
    }
    if len(chosen) < len(set(metrics)):
        return Report([_refusal(name, metric, proposals) for metric in metrics if metric not in chosen])
    folder = Path(thresholds_path).parent
    entry: dict[str, Any] = {LIMIT_KEYS[metric]: proposal.limit for metric, proposal in chosen.items()}
    entry["basis"] = {metric: proposal.separation.model_dump() for metric, proposal in chosen.items()}
    entry["basis"] |= {"good": _named(files, good, folder), "bad": _named(files, bad, folder)}
    notes = [_summary(name, metric, proposal) for metric, proposal in chosen.items()]
    if write:
        notes.append(f"wrote {_store(files, loaded, thresholds_path, name, entry)}")
    else:
        notes.append(f"nothing was written; --write puts this in {thresholds_path}")
    return Report(details={"model": name, "threshold": entry}, notes=notes)


def _record_files(paths: Sequence[str]) -> list[str]:
    """Each file once, however it is spelt."""
    found: dict[str, str] = {}
    for path in paths:
        inside = sorted(Path(path).glob("[!.]*.json")) if Path(path).is_dir() else [Path(path)]
        if not inside:
            raise CannotJudge(f"{path} holds no .json record")
        found |= {os.path.realpath(file): file.as_posix() for file in inside}
    return list(found.values())


def _named(files: Files, records: Sequence[Comparison], folder: Path) -> list[dict[str, str]]:
    return [
        {
            "file": Path(os.path.relpath(record.file, folder)).as_posix(),
            "sha256": record_digest(files, record.file),
        }
        for record in records
    ]


def _refusal(model: str, metric: Metric, proposals: dict[Metric, Proposal | str]) -> Finding:
    offers = [
        f"{other} separates them, with {LIMIT_KEYS[other]} {proposal.limit}: use --metric {other}"
        for other, proposal in proposals.items()
        if isinstance(proposal, Proposal)
    ]
    message = f"{model}: no {metric} threshold: {proposals[metric]}"
    return Finding("calibration-refused", message, hint=next(iter(offers), None))


def _summary(model: str, metric: Metric, proposal: Proposal) -> str:
    good, bad = proposal.separation.good, proposal.separation.bad
    return (
        f"{model}: {LIMIT_KEYS[metric]} {proposal.limit}, with a margin of {good.margin} to {good.n} good "
        f"records and of {bad.margin} to {bad.n} bad ones"
    )


def _store(
    files: Files, loaded: Loaded[Thresholds] | None, path: str, name: str, entry: dict[str, Any]
) -> str:
    if loaded is None:
        fresh = Thresholds().model_dump(include={"format", "min_positions"})
        write_atomic(Path(path), new_document(_HEADER, fresh | {"models": {name: entry}}))
        return path
    path, data = loaded.document.file, loaded.document.data
    models = data.get("models") or {}
    key = next((key for key in models if model_names(key)[0] == name), name)
    write_atomic(Path(path), edited(path, files.tree.read(path), data | {"models": models | {key: entry}}))
    return path
