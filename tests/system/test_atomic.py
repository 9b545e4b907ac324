import os
import resource
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from crux_contracts.system.atomic import DRAFT, CannotWrite, write_atomic


def test_makes_folders_keeps_the_mode_and_leaves_no_draft(tmp_path):
    file = tmp_path / "a/b/hook"
    write_atomic(file, b"old")
    file.chmod(0o750)
    write_atomic(file, b"new")
    assert (file.read_bytes(), stat.S_IMODE(file.stat().st_mode)) == (b"new", 0o750)
    assert list(file.parent.iterdir()) == [file]


def test_equal_bytes_are_not_written_again(tmp_path):
    write_atomic(tmp_path / "f", b"same")
    before = (tmp_path / "f").stat().st_ino
    write_atomic(tmp_path / "f", b"same")
    assert (tmp_path / "f").stat().st_ino == before


def test_a_write_that_runs_out_of_room_keeps_the_old_bytes(tmp_path):
    write_atomic(tmp_path / "f", b"old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10, limits[1]))
    try:
        with pytest.raises(CannotWrite):
            write_atomic(tmp_path / "f", b"far more than ten bytes")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == {"f": b"old"}


def test_the_draft_of_a_killed_writer_is_taken_over(tmp_path):
    (tmp_path / DRAFT).write_bytes(b"half of something long")
    write_atomic(tmp_path / "f", b"new")
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == {"f": b"new"}


def test_writers_in_one_folder_do_not_mix(tmp_path):
    contents = {f"file-{n}": bytes([n]) * 50_000 for n in range(24)}
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: write_atomic(tmp_path / name, contents[name]), contents))
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == contents


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    write_atomic(tmp_path / "pipe", b"through")
    assert (os.read(reader, 20), (tmp_path / "pipe").is_fifo()) == (b"through", True)
    os.close(reader)
