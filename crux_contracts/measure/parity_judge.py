"""`parity judge`: records against a thresholds file, with no project around them."""

from collections.abc import Sequence

from crux_contracts.check.parity_record import read_comparison
from crux_contracts.findings import Report
from crux_contracts.judge.comparison import Comparison
from crux_contracts.parity import thresholds_check as thresholds_rules
from crux_contracts.parity.logits import summary_of
from crux_contracts.parity.records import check_agreement, check_parity, lowest_of
from crux_contracts.parity.thresholds import Threshold, Thresholds, model_names
from crux_contracts.project.typed_paths import typed_files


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
        figures.append(_figures(record, loaded.value) | {"verdict": "RED" if against else "GREEN"})
    findings += check_agreement(map(lowest_of, records), loaded.value)
    notes = [f"{record.file}: {summary_of(record.rows)}" for record in records]
    return Report([*files.findings, *findings], details={"records": figures}, notes=notes)


def _figures(record: Comparison, thresholds: Thresholds) -> dict[str, object]:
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
