"""`parity judge` and `parity calibrate`, which need records and a thresholds file but no project.

The first holds records to the thresholds. The second proposes a threshold, and writes it with its basis.
"""

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from crux_contracts.documents.edit.rewrite import edited, new_document
from crux_contracts.documents.reader import JSON_LINES_SUFFIXES
from crux_contracts.errors import CannotJudge
from crux_contracts.findings import Finding, Report, has_errors
from crux_contracts.model.parse import Loaded
from crux_contracts.parity import thresholds_check as thresholds_rules
from crux_contracts.parity.calibration import (
    LIMIT_KEYS,
    Metric,
    Proposal,
    propose,
    record_digest,
    unfit_records,
)
from crux_contracts.parity.logits import summary_of
from crux_contracts.parity.records import (
    Comparison,
    check_agreement,
    check_parity,
    lowest_of,
    read_comparison,
)
from crux_contracts.parity.thresholds import Place, Threshold, Thresholds, model_names
from crux_contracts.project.files import Files, typed_files
from crux_contracts.system.atomic import write_atomic

_HEADER = "Parity thresholds. `validate` recomputes each basis that `parity calibrate` wrote."


def judge_parity(paths: Sequence[str], thresholds_path: str, model: str | None = None) -> Report:
    files = typed_files(*paths, thresholds_path)
    records = [record for path in dict.fromkeys(paths) if (record := read_comparison(files, path))]
    loaded = files.load(thresholds_path, Thresholds)
    if loaded is None:
        return Report(files.findings)
    findings = thresholds_rules.check(loaded, files, gate=False)
    figures = []
    for record in records:
        against = check_parity(record, loaded.value, model)
        findings += against
        figures.append(_record_figures(record, loaded.value) | {"verdict": "RED" if against else "GREEN"})
    findings += check_agreement(map(lowest_of, records), loaded.value)
    notes = [f"{record.file}: {summary_of(record.rows)}" for record in records]
    return Report([*files.findings, *findings], details={"records": figures}, notes=notes)


def _record_figures(record: Comparison, thresholds: Thresholds) -> dict[str, object]:
    place, threshold = thresholds.for_model(record.model or "", record.reference) or (None, Threshold())
    worst, name = record.worst, place.path[-1] if place else None
    return {
        "file": record.file,
        "model": record.model and model_names(record.model)[0],
        "reference": record.reference,
        "positions": len({row.position for row in record.rows}),
        "min_cosine": record.min_cosine,
        "worst_position": worst and worst.position,
        "worst_token": worst and worst.token,
        "mean_kl": record.mean_kl,
        "same_top1": sum(row.same_top1 is True for row in record.rows),
        "threshold": {"name": name, "min_cosine": threshold.min_cosine, "max_mean_kl": threshold.max_mean_kl},
    }


def calibrate(
    good_paths: Sequence[str],
    bad_paths: Sequence[str],
    thresholds_path: str,
    *,
    model: str | None = None,
    metrics: Sequence[Metric] = (),
    write: bool = False,
) -> Report:
    """A path may be a folder of records. Without `model`, the entry is named for the good records' file.

    A limit that the entry already has is calibrated again, whatever `metrics` says.
    """
    if thresholds_path.lower().endswith(JSON_LINES_SUFFIXES):
        raise CannotJudge(f"{thresholds_path} is named as JSON Lines, and thresholds are YAML or JSON")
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
    thresholds, reference = loaded.value if loaded else Thresholds(), good[0].reference
    if unfit := unfit_records(good, bad, thresholds.min_positions, Place(name, reference)):
        return Report(unfit)
    entries = thresholds.references.get(reference, {})
    key = next((key for key in entries if model_names(key)[0] == name), name)
    old = entries.get(key, Threshold())
    metrics = [metric for metric in LIMIT_KEYS if metric in (*metrics, *_limited(old))] or ["cosine"]
    proposals = {metric: propose(metric, good, bad) for metric in LIMIT_KEYS}
    chosen = {
        metric: one for metric, one in proposals.items() if metric in metrics and not isinstance(one, str)
    }
    if len(chosen) < len(metrics):
        return Report([_refusal(name, one, proposals, old) for one in metrics if one not in chosen])
    folder = Path(thresholds_path).parent
    entry: dict[str, Any] = {LIMIT_KEYS[metric]: proposal.limit for metric, proposal in chosen.items()}
    entry["basis"] = {"reference": reference}
    entry["basis"] |= {metric: proposal.separation.model_dump() for metric, proposal in chosen.items()}
    entry["basis"] |= {"good": _named(files, good, folder), "bad": _named(files, bad, folder)}
    notes = [_summary(name, metric, proposal) for metric, proposal in chosen.items()]
    if in_force := thresholds.for_model(name, reference):
        notes += [
            f"it overrides {'.'.join(in_force[0].path)}, whose {LIMIT_KEYS[metric]} no longer applies"
            for metric in _limited(in_force[1])
            if metric not in chosen
        ]
    if write:
        noted = entry | (old.model_extra or {})
        notes.append(f"wrote {_store(files, loaded, thresholds_path, reference, key, noted)}")
    else:
        notes.append(f"nothing was written; --write puts this in {thresholds_path}")
    return Report(details={"model": name, "threshold": entry}, notes=notes)


def _limited(entry: Threshold) -> list[Metric]:
    return [metric for metric, key in LIMIT_KEYS.items() if getattr(entry, key) is not None]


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


def _refusal(model: str, metric: Metric, proposals: dict[Metric, Proposal | str], old: Threshold) -> Finding:
    offers = [
        f"{other} separates them, with {LIMIT_KEYS[other]} {proposal.limit}: use --metric {other}"
        for other, proposal in proposals.items()
        if isinstance(proposal, Proposal)
    ]
    if metric in _limited(old):
        offers = [f"To do without the entry's {LIMIT_KEYS[metric]}, delete it first."]
    message = f"{model}: no {metric} threshold: {proposals[metric]}"
    return Finding("calibration-refused", message, hint=next(iter(offers), None))


def _summary(model: str, metric: Metric, proposal: Proposal) -> str:
    good, bad = proposal.separation.good, proposal.separation.bad
    return (
        f"{model}: {LIMIT_KEYS[metric]} {proposal.limit}, with a margin of {good.margin} to {good.n} good "
        f"records and of {bad.margin} to {bad.n} bad ones"
    )


def _store(
    files: Files,
    loaded: Loaded[Thresholds] | None,
    path: str,
    reference: str,
    key: str,
    entry: dict[str, Any],
) -> str:
    path = loaded.document.file if loaded else path
    data = loaded.document.data if loaded else Thresholds().model_dump(include={"format", "min_positions"})
    references = data.get("references", {})
    wanted = data | {"references": references | {reference: references.get(reference, {}) | {key: entry}}}
    if path.lower().endswith(".json"):
        content = f"{json.dumps(wanted, indent=2)}\n".encode()
    else:
        content = edited(path, files.tree.read(path), wanted) if loaded else new_document(_HEADER, wanted)
    write_atomic(Path(path), content)
    return path
