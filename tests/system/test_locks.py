import tempfile

import pytest

from crux_contracts.system.locks import Busy, file_lock, workspace


def test_a_held_lock_is_waited_for_only_so_long(tmp_path):
    with (
        file_lock(tmp_path / "gpu", 0),
        pytest.raises(Busy, match="still held"),
        file_lock(tmp_path / "gpu", 0),
    ):
        pass
    with file_lock(tmp_path / "gpu", 0):
        pass


def test_a_killed_runs_workspace_is_swept_and_a_live_one_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    (tmp_path / "crux-work-abandoned/ollama").mkdir(parents=True)
    with workspace() as first, workspace() as second:
        assert set(tmp_path.iterdir()) == {first, second}
    assert list(tmp_path.iterdir()) == []
