"""A test double of a GitHub runner, for the recipes of docs/ci.md and the action that they use.

It runs `run` steps with bash, as a runner does, and stands in for the other people's actions.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from ruamel.yaml import YAML

from tests.support.git import git
from tests.support.manual import BLOCK, REPOSITORY

OUR_ACTION = "OWNER/crux-contracts@REV"
ACTION = YAML(typ="safe").load(REPOSITORY / "action.yml")
RECIPES = {
    Path(text.split()[1]).stem: text
    for language, text in BLOCK.findall((REPOSITORY / "docs/ci.md").read_text())
    if language == "yaml"
}
_TOKEN = re.compile(r"'[^']*'|[!=]=|&&|!|cancelled\(\)|[\w.-]+")
_IN_PYTHON = {"&&": "and", "!": "not", "cancelled()": "False", "==": "==", "!=": "!="}


def job_of(recipe):
    (job,) = YAML(typ="safe").load(RECIPES[recipe])["jobs"].values()
    return job


def evaluate(expression, context):
    tokens = _TOKEN.findall(expression)
    assert "".join(tokens) == "".join(expression.split()), f"this double cannot read {expression}"
    words = [_IN_PYTHON.get(one) or (one if one[0] == "'" else repr(context.get(one, ""))) for one in tokens]
    return eval(" ".join(words))


def filled(value, context):
    text = json.dumps(value) if isinstance(value, bool | int) else value
    return re.sub(r"\$\{\{(.*?)\}\}", lambda found: evaluate(found[1], context), text)


class Job:
    """One run. `source` is the repository to check out, and the cache outlasts the run in `folder`."""

    def __init__(self, folder, source, environment, *, really_installs=False):
        self.cache, self.source, self.really_installs = folder / "cache", source, really_installs
        self.temp = Path(tempfile.mkdtemp(dir=folder))
        self.workspace = Path(tempfile.mkdtemp(dir=folder))
        self.summary = self.temp / "step-summary"
        self.log = ""
        ours = {"RUNNER_TEMP": str(self.temp), "GITHUB_STEP_SUMMARY": str(self.summary)}
        self.environment = os.environ | ours | environment

    def run(self, job, **context):
        """Whether it succeeds."""
        context = {"runner.temp": str(self.temp), "github.token": "the-token", **context}
        self.environment |= {name: filled(value, context) for name, value in job.get("env", {}).items()}
        return self._steps(job["steps"], context, {})

    def _steps(self, steps, context, environment):
        succeeded = True
        for step in steps:
            condition = step.get("if", "'always'").removeprefix("${{").removesuffix("}}")
            if not ((succeeded or "cancelled()" in condition) and evaluate(condition, context)):
                continue
            own = environment | {name: filled(value, context) for name, value in step.get("env", {}).items()}
            inputs = {name: filled(value, context) for name, value in step.get("with", {}).items()}
            if step.get("uses") == OUR_ACTION:
                passed, outputs = self._our_action(inputs, context, own), {}
            elif "uses" in step:
                passed, outputs = True, self._other_action(step["uses"].partition("@")[0], inputs)
            else:
                passed, outputs = self._shell(step, own)
            context |= {f"steps.{step.get('id')}.outputs.{name}": value for name, value in outputs.items()}
            succeeded &= passed
        return succeeded

    def _our_action(self, inputs, context, environment):
        assert inputs.keys() <= ACTION["inputs"].keys()
        own = {f"inputs.{name}": inputs.get(name, one["default"]) for name, one in ACTION["inputs"].items()}
        shared = {name: value for name, value in context.items() if name.startswith(("github.", "runner."))}
        path = {"GITHUB_ACTION_PATH": str(REPOSITORY)}
        return self._steps(ACTION["runs"]["steps"], shared | own, environment | path)

    def _other_action(self, name, inputs):
        if name == "actions/checkout":
            depth = [f"--depth={inputs['fetch-depth']}"] if inputs["fetch-depth"] != "0" else []
            git(self.workspace, "clone", "-q", *depth, self.source.as_uri(), ".")
        elif name == "actions/setup-python":
            return {"python-path": sys.executable}
        elif name == "actions/cache/save":
            shutil.copytree(inputs["path"], self.cache / inputs["key"])
        elif name == "actions/cache/restore" and (self.cache / inputs["key"]).exists():
            shutil.copytree(self.cache / inputs["key"], inputs["path"])
            return {"cache-hit": "true"}
        else:
            assert name in ("actions/cache/restore", "sigstore/cosign-installer")
        return {}

    def _shell(self, step, environment):
        if step.get("name") == "Install crux-contracts" and not self.really_installs:
            (self.temp / "crux-venv").symlink_to(sys.prefix)
            return True, {}
        files = {name: self.temp / name for name in ("GITHUB_OUTPUT", "GITHUB_ENV", "GITHUB_PATH")}
        for file in files.values():
            file.write_text("")
        done = subprocess.run(
            ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]],
            cwd=self.workspace,
            env=self.environment | environment | files,
            capture_output=True,
            text=True,
        )
        self.log += done.stdout + done.stderr
        outputs, variables, folders = (file.read_text().splitlines() for file in files.values())
        self.environment |= dict(line.split("=", 1) for line in variables)
        self.environment["PATH"] = os.pathsep.join([*folders, self.environment["PATH"]])
        return done.returncode == 0, dict(line.split("=", 1) for line in outputs)


class Services(HTTPServer):
    """A test double of the hub's downloads, and of GitHub's comments, which it lists one to a page."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.model, self.downloads, self.comments, self.may_write = b"weights", 0, [], True

    @property
    def environment(self):
        return {"HF_ENDPOINT": self.url, "GITHUB_API_URL": self.url, "GITHUB_REPOSITORY": "us/engine"}


class _Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self._send(self.server.model, {"X-Repo-Commit": "1" * 40, "ETag": '"e"'})

    def do_GET(self):
        if "/resolve/" in self.path:
            self.server.downloads += 1
            return self._send(self.server.model)
        if not self.path.startswith("/repos/us/engine/issues/7/comments"):
            return self._send(b"{}", status=404)
        thread, _, page = self.path.partition("?page=")
        comments, at = self.server.comments, int(page or 0)
        more = {"Link": f'<{self.server.url}{thread}?page={at + 1}>; rel="next"'}
        return self._send(json.dumps(comments[at : at + 1]).encode(), more if comments[at + 1 :] else {})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        comments, route = self.server.comments, self.path.removeprefix("/repos/us/engine/issues/")
        if not self.server.may_write or self.headers["Authorization"] != "Bearer the-token":
            return self._send(b"{}", status=403)
        if (self.command, route) == ("POST", "7/comments"):
            comments.append({"id": len(comments), "user": {"type": "Bot"}, **body})
        elif self.command == "PATCH":
            comments[int(route.removeprefix("comments/"))] |= body
        return self._send(b"{}")

    do_PATCH = do_POST

    def _send(self, body, headers=None, status=200):
        self.send_response(status)
        for name, value in {"Content-Length": str(len(body)), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def log_message(self, *_):
        pass


@contextmanager
def services_double():
    with Services() as services:
        threading.Thread(target=services.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()
        try:
            yield services
        finally:
            services.shutdown()
