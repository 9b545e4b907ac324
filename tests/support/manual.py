"""Reads the code blocks of a Markdown page, and runs them in one shell as a reader would.

- `sh`: every command must succeed. A block that starts by installing something is left out.
- `console`: commands follow `$ `, and what each prints must match. A line `...` stands for any lines,
  and `...` at the end of a line for the rest of it.
  A command must exit 1 if it is shown as refused, and else 0.
- Any other block whose first line is `# path/to/file` is saved there.
"""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from tests.support.git import ENVIRONMENT

REPOSITORY = Path(__file__).resolve().parents[2]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
_INSTALLS = re.compile(r"(make|pip|git clone)\b")
_SAVED_AS = re.compile(r"# (\S+/\S+)\n")
_REFUSED = re.compile(r"^(REFUSED|FAILED):", re.MULTILINE)


class Step(NamedTuple):
    command: str
    shown: str | None = None


def sections(page):
    """The text under each `##` heading."""
    parts = re.split(r"^## (.*)\n", (REPOSITORY / page).read_text(), flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def steps_of(markdown):
    steps = []
    for language, text in BLOCK.findall(markdown):
        if language == "sh" and not _INSTALLS.match(text):
            steps.append(Step(text))
        elif language == "console":
            steps += [Step(*part.split("\n", 1)) for part in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]]
        elif saved := _SAVED_AS.match(text):
            path = Path(saved[1])
            steps.append(Step(f"mkdir -p {path.parent} && printf %s {shlex.quote(text)} > {path}"))
    return steps


def matches(shown, printed):
    return re.fullmatch("".join(map(_pattern, shown.splitlines())), printed) is not None


def _pattern(line):
    if line == "...":
        return r"(?:.*\n)*"
    return re.escape(line.removesuffix("...")) + ".*" * line.endswith("...") + "\n"


def follow(steps, folder, **environment):
    """Runs the steps in `folder`, asserts that each does as shown, and gives what each printed."""
    assert steps, "the page shows no command"
    logs = folder.with_name(f"{folder.name}-logs")
    logs.mkdir()
    script = []
    for number, step in enumerate(steps):
        log = shlex.quote(str(logs / str(number)))
        script += ["set -e" if step.shown is None else "set +e", f"{{ {step.command}\n}} > {log} 2>&1"]
        script.append(f"echo $? > {log}.status")
    ours = {name: value for name, value in os.environ.items() if not name.startswith("CRUX_")}
    ours |= {**ENVIRONMENT, "CRUX_CACHE": str(logs / "cache"), "COLUMNS": "100", **environment}
    ours["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), ours["PATH"]])
    subprocess.run(
        ["bash", "-c", "\n".join(script)], cwd=folder, env=ours, stdin=subprocess.DEVNULL, check=False
    )
    outputs = []
    for number, step in enumerate(steps):
        printed, status = (logs / str(number)).read_text(), logs / f"{number}.status"
        wanted = "1\n" if _REFUSED.search(step.shown or "") else "0\n"
        assert status.exists() and status.read_text() == wanted, f"$ {step.command}\n{printed}"
        assert step.shown is None or matches(step.shown, printed), f"$ {step.command}\n{printed}"
        outputs.append(printed)
    return outputs
