"""Run a model's Python with no network, none of the user's files, and limits on time and memory.

Bubblewrap is tried first, then `unshare`. Either way the program sees a new root that holds the system's
programs and our interpreter, read-only, and one small folder in memory. Without both tools nothing is run.
"""

import json
import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from crux_contracts.system.process import CannotStart, Child

Outcome = Literal["passed", "tests_failed", "tests_timeout", "entry_not_defined", "sandbox_unavailable"]

_START_S = 60
_SYSTEM = ("/usr", "/bin", "/lib", "/lib64", "/etc/ld.so.cache", "/nix/store", "/gnu/store")
_SYSTEM_PATH = "/usr/bin:/bin:/usr/sbin:/sbin"
_FOLDER_BYTES = 64 << 20

# Its last word is written only after the last test, so a program that exits early has not passed.
_HARNESS = """
import json, os, resource, sys, types
job = json.loads(sys.stdin.read())
report = os.fdopen(os.dup(1), "w", encoding="utf-8", errors="replace", buffering=1)
limits = ("CPU", job["seconds"] + 1), ("AS", 1 << 30), ("FSIZE", 16 << 20), ("NPROC", 64), ("CORE", 0)
for name, most in limits:
    limit = getattr(resource, "RLIMIT_" + name)
    hard = resource.getrlimit(limit)[1]
    resource.setrlimit(limit, (most if hard < 0 else min(most, hard),) * 2)
for stream in (0, 1, 2):
    os.dup2(os.open(os.devnull, os.O_RDWR), stream)

def outcome():
    module = sys.modules["reply"] = types.ModuleType("reply")
    try:
        exec(compile(job["code"], "reply", "exec"), vars(module))
        if job["entry"] not in vars(module):
            return "entry_not_defined", "the last code block does not define " + job["entry"]
        exec(compile(job["tests"], "tests", "exec"), vars(module))
    except BaseException as error:
        trace, where = error.__traceback__, ""
        while trace:
            if trace.tb_frame.f_code.co_filename == "tests":
                where = " at `%s`" % job["tests"].split("\\n")[trace.tb_lineno - 1].strip()
            trace = trace.tb_next
        return "tests_failed", ("%s: %s" % (type(error).__name__, error)).removesuffix(": ")[:200] + where
    return "passed", ""

print("started", file=report)
print(job["marker"], *outcome(), file=report)
os._exit(0)
"""

# What bubblewrap does, with util-linux. The last step gives up the power to undo the others.
_NEW_ROOT = f"""
set -e
root=$1; shift
mount -t tmpfs -o size={_FOLDER_BYTES} tmpfs "$root"
mkdir "$root/tmp" "$root/dev"
for device in null urandom; do : > "$root/dev/$device"; mount --bind "/dev/$device" "$root/dev/$device"; done
while [ "$1" != -- ]; do
    if [ -d "$1" ]; then mkdir -p "$root$1"; else mkdir -p "$root${{1%/*}}"; : > "$root$1"; fi
    mount --bind "$1" "$root$1"
    mount -o remount,bind,ro "$root$1"
    shift
done
exec unshare --root="$root" --wd=/tmp setpriv --no-new-privs --bounding-set=-all --inh-caps=-all "$@"
"""


class Tested(NamedTuple):
    outcome: Outcome
    detail: str | None = None


def run_tests(code: str, entry: str, tests: str, timeout_s: int) -> Tested:
    """Run `code`, which must define `entry`, and then `tests`. The sandbox tools are sought on the PATH."""
    marker = secrets.token_hex(16)
    job = {"code": code, "entry": entry, "tests": tests, "seconds": timeout_s, "marker": marker}
    obstacles = []
    with tempfile.TemporaryDirectory(prefix="crux-sandbox-") as root:
        for command in _sandboxes(root):
            tested = _attempt(command, json.dumps(job).encode(), marker, timeout_s)
            if tested.outcome != "sandbox_unavailable":
                return tested
            obstacles.append(f"{Path(command[0]).name} cannot make a sandbox here")
    return Tested("sandbox_unavailable", "; ".join(obstacles) or "neither bwrap nor unshare is on the PATH")


def _sandboxes(root: str) -> Iterator[list[str]]:
    python = Path(sys.executable).resolve()
    shown = [Path(path) for path in _SYSTEM if Path(path).exists()]
    for path in (Path(sys.base_prefix).resolve(), python):
        if not any(path.is_relative_to(folder) for folder in shown):
            shown.append(path)
    harness = ["--", str(python), "-I", "-S", "-B", "-c", _HARNESS]
    if bwrap := shutil.which("bwrap"):
        apart = ["--unshare-all", "--die-with-parent", "--cap-drop", "ALL", "--dev", "/dev"]
        folder = ["--size", str(_FOLDER_BYTES), "--tmpfs", "/tmp", "--chdir", "/tmp"]
        binds = [word for path in shown for word in ("--ro-bind", str(path), str(path))]
        yield [os.fspath(Path(bwrap).absolute()), *apart, *folder, *binds, "--remount-ro", "/", *harness]
    if unshare := shutil.which("unshare"):
        apart = ["--user", "--map-root-user", "--net", "--mount", "--ipc", "--pid", "--kill-child"]
        script = ["/bin/sh", "-c", _NEW_ROOT, "sh", root, *map(str, shown)]
        yield [os.fspath(Path(unshare).absolute()), *apart, *script, *harness]


def _attempt(command: list[str], job: bytes, marker: str, timeout_s: int) -> Tested:
    try:
        child = Child(command, cwd=Path("/"), env={"PATH": _SYSTEM_PATH, "HOME": "/tmp"}, limit=1 << 20)
    except CannotStart:
        return Tested("sandbox_unavailable")
    with child:
        child.send(job, close=True)
        child.wait(_START_S, until=lambda stdout: b"\n" in stdout)
        completed = child.finish(timeout_s)
    started, ended, result = completed.stdout.decode(errors="replace").partition(marker + " ")
    if not started.startswith("started\n"):
        return Tested("sandbox_unavailable")
    word, _, detail = result.strip().partition(" ")
    if ended and word == "passed":
        return Tested("passed")
    if ended:
        return Tested("entry_not_defined" if word == "entry_not_defined" else "tests_failed", detail)
    if completed.exceeded == "time":
        return Tested("tests_timeout", f"still running after {timeout_s} s")
    return Tested("tests_failed", "the program ended before the last test")
