"""`measure` and `derive` under kill -9 and on a full disk. CRUX_TEST_KILLS=100 is the full count."""

import json
import os
import random
import resource
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support.measuring import stored_receipts
from tests.support.needs import need

KILLS = int(os.environ.get("CRUX_TEST_KILLS", "3"))
# Every cell prints enough for a blob, and leaves a process that would outlive it.
NOISY = """
import subprocess, sys
if sys.argv[1] not in ("surface", "--version"):
    subprocess.Popen([sys.executable, "-Sc", "import time; time.sleep(600)", __file__])
    print(sys.argv[1] * 1000, file=sys.stderr)
"""


@pytest.fixture
def example(tmp_path, cli, monkeypatch):
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.delenv("CRUX_DEBUG")
    folder = tmp_path / "example"
    assert cli("init", "--example", folder).code == 0
    program = folder / "toy.py"
    program.write_text(program.read_text().replace("import random\n", f"import random{NOISY}"))
    return folder


def command(folder, *arguments):
    return [sys.executable, "-m", "crux_contracts", "-C", str(folder), *arguments]


def timed(words):
    started = time.monotonic()
    subprocess.run(words, check=True, capture_output=True)
    return time.monotonic() - started


def processes_of(folder):
    def runs_it(process):
        try:
            return os.fsencode(folder / "toy.py") in (process / "cmdline").read_bytes()
        except OSError:
            return False

    return [process.name for process in Path("/proc").glob("[0-9]*") if runs_it(process)]


def assert_none_stays(folder):
    deadline = time.monotonic() + 30
    while left := processes_of(folder):
        assert time.monotonic() < deadline, left
        time.sleep(0.02)


def documents(folder):
    files = (file for file in (folder / "evidence").rglob("[!.]*") if file.is_file())
    return {file.relative_to(folder): file.read_bytes() for file in files if file.suffix != ".jsonl"}


def add_verb(folder):
    program = folder / "toy.py"
    program.write_text(
        program.read_text().replace(
            "cli.add_command(", 'cli.add_command(click.Command("x"))\ncli.add_command('
        )
    )


def test_measure_killed_at_any_moment_loses_no_receipt_and_the_next_run_completes(example, cli, tmp_path):
    chance, whole_run = random.Random(1), timed(command(example, "measure"))
    whole = documents(example)
    for _ in range(KILLS):
        for made in ("receipts", "hosts"):
            shutil.rmtree(example / "evidence" / made)
        with subprocess.Popen(command(example, "measure"), stderr=subprocess.PIPE, text=True) as run:
            time.sleep(chance.uniform(0.3, 1) * whole_run)
            run.kill()
            announced = run.stderr.read().count("GREEN")
        kept = stored_receipts(example / "evidence")
        assert len(kept) >= announced
        assert documents(example).items() <= whole.items()
        assert_none_stays(example)
        resumed = subprocess.run(
            command(example, "measure", "--format", "json"), capture_output=True, check=True
        )
        assert json.loads(resumed.stdout)["measured"] == 4 - len(kept)
        assert stored_receipts(example / "evidence")[: len(kept)] == kept
        assert list((tmp_path / "tmp").glob("crux-work-*")) == []
        assert cli("-C", example, "gate").code == 0


def test_derive_killed_at_any_moment_leaves_each_file_old_or_new(example, cli):
    old, chance = documents(example), random.Random(2)
    add_verb(example)
    whole_run = timed(command(example, "derive"))
    new = documents(example)
    assert new != old
    for _ in range(KILLS):
        for name, content in old.items():
            (example / name).write_bytes(content)
        with subprocess.Popen(command(example, "derive"), stdout=subprocess.DEVNULL) as run:
            time.sleep(chance.uniform(0.5, 1) * whole_run)
            run.kill()
        assert all(content in (old[name], new[name]) for name, content in documents(example).items())
        assert_none_stays(example)
        assert cli("-C", example, "derive").code == 0
        assert documents(example) == new


@pytest.mark.parametrize("room", [4000, 7000])
def test_a_write_that_fails_part_way_tears_nothing(example, cli, room):
    """A limit on file size fails a write in its middle, as a full disk does, and needs no privilege."""

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    cramped = subprocess.run(command(example, "measure"), preexec_fn=limit, capture_output=True, text=True)
    assert (cramped.returncode, "cannot write" in cramped.stderr) == (2, True)
    assert all(file.read_bytes().endswith(b"}\n") for file in example.rglob("*.jsonl"))
    assert len(stored_receipts(example / "evidence")) == cramped.stderr.count("GREEN")
    assert [cli("-C", example, verb).code for verb in ("measure", "gate")] == [0, 0]


ON_A_SMALL_DISK = """
mount -t tmpfs -o size=1m tmpfs "$DISK" || exit 77
cp -r "$EXAMPLE" "$DISK/p"
for verb in derive measure; do
    head -c "$((4096 * $ROOM))" /dev/zero > "$DISK/room"
    cat /dev/zero > "$DISK/filler" 2> /dev/null
    rm "$DISK/room"
    "$@" -C "$DISK/p" $verb > /dev/null; echo "full $?"
    rm "$DISK/filler"
    "$@" -C "$DISK/p" $verb > /dev/null; echo "roomy $?"
done
"$@" -C "$DISK/p" gate > /dev/null; echo "gate $?"
"""


@pytest.mark.parametrize("room", range(1, 3 if KILLS < 100 else 8, 1 + (KILLS < 100)))
def test_a_disk_that_is_really_full(example, tmp_path, room):
    """In a mount namespace of its own, so that the machine's disks are left alone."""
    own_mounts = ["unshare", "--map-root-user", "--mount"]
    need(
        shutil.which("unshare") and not subprocess.call([*own_mounts, "true"]), "mounts", "no user namespaces"
    )
    add_verb(example)
    (tmp_path / "disk").mkdir()
    env = os.environ | {"DISK": str(tmp_path / "disk"), "EXAMPLE": str(example), "ROOM": str(room)}
    script = [*own_mounts, "sh", "-c", ON_A_SMALL_DISK, "sh", sys.executable, "-m", "crux_contracts"]
    done = subprocess.run(script, env=env, capture_output=True, text=True)
    need(done.returncode != 77, "mounts", "tmpfs cannot be mounted here")
    assert done.stdout.splitlines()[1:] == ["roomy 0", "full 2", "roomy 0", "gate 0"], done.stderr
    assert done.stderr.count("No space left on device") == done.stdout.count("full 2")
