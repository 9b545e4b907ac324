import shutil

from crux_contracts.project.tree import FolderTree
from crux_contracts.report.parity import recorded_series

GOOD = "aprender/evidence/parity/l0-1/lambda/qwen2.5-coder-7b-instruct-q4_k_m.json"


def test_a_record_that_cannot_be_judged_is_shown_as_failing(samples, tmp_path):
    folder = tmp_path / "evidence/parity"
    folder.mkdir(parents=True)
    shutil.copy(samples / GOOD, folder / "good.json")
    (folder / "cut.json").write_text('{"metrics": [')
    (folder / "unrelated.json").write_text('{"lanes": []}')

    def verdicts():
        return {
            series.source.rpartition("/")[2]: series.passed
            for series in recorded_series(FolderTree(tmp_path))
        }

    assert verdicts() == {"cut.json": False, "good.json": False}
    shutil.copy(samples / "aprender/evidence/parity/thresholds.yaml", folder)
    assert verdicts() == {"cut.json": False, "good.json": True}
