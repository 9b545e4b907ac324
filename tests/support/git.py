"""Real git repositories for tests, cut off from the user's own configuration."""

import os
import subprocess

import pytest

ENVIRONMENT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_AUTHOR_NAME": "test",
    "GIT_AUTHOR_EMAIL": "test@example.invalid",
    "GIT_COMMITTER_NAME": "test",
    "GIT_COMMITTER_EMAIL": "test@example.invalid",
}


@pytest.fixture(autouse=True, scope="module")
def plain_git():
    """Import this into a test module."""
    with pytest.MonkeyPatch.context() as patch:
        for name, value in ENVIRONMENT.items():
            patch.setenv(name, value)
        yield


def attempt(folder, *arguments):
    command = ["git", "-C", folder, "-c", "init.defaultBranch=main", "-c", "protocol.file.allow=always"]
    return subprocess.run([*command, *arguments], capture_output=True, text=True, check=False)


def git(folder, *arguments):
    done = attempt(folder, *arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def write(folder, files):
    for name, content in files.items():
        file = folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def commit(folder, message="change"):
    """Commits everything, making the repository if there is none."""
    if not (folder / ".git").exists():
        git(folder, "init", "-q", "--template=")
    git(folder, "add", "-A")
    git(folder, "commit", "-q", "--allow-empty", "-m", message)
    return git(folder, "rev-parse", "HEAD")
