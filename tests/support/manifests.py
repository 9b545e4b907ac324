"""Small surfaces, and a project whose subject is a test double that prints one."""

import json

from crux_contracts.documents.reader import read_documents
from crux_contracts.project import paths

CONFIG = """\
schema: crux-project/v1
subject:
  name: demo
  adapter: command
  command: [{program}, printed.json]
  surface: ['-']
hosts: {{box: {{backend: cpu}}}}
"""
ENGINES = "engines: {llama.cpp: {pin: b1}, ollama: {pin: '0.24'}}\n"
REASONS = "derive:\n  reasons:\n  - {keys: ['*'], reason: only ours does this}\n"


def flag(name, **fields):
    return {"id": name, "long": name, "role": "mode", "value_type": "flag"} | fields


def leaf(key, *args, **fields):
    return {"key": key, "path": key.split(), "leaf": True, "generates": False, "args": list(args)} | fields


def surface(*commands, version="1.0.0", git_sha="abc1234"):
    return {
        "schema": "apr-cli-surface/v1.1",
        "binary": {"name": "demo", "version": version, "git_sha": git_sha},
        "global_args": [flag("json")],
        "commands": [leaf(command) if isinstance(command, str) else command for command in commands],
    }


def data_of(content, name="file.yaml"):
    documents, findings = read_documents(name, content)
    assert not findings
    return documents[0].data


class Demo:
    """The subject is `cat`, so its surface is whatever `prints` last wrote."""

    def __init__(self, root, cli, config=ENGINES + REASONS, commands=("list", "run")):
        self.root, self.cli = root, cli
        self.configure(config)
        self.prints(*commands)

    def configure(self, config=ENGINES + REASONS, program="cat"):
        self.write(paths.CONFIG, CONFIG.format(program=program) + config)

    def prints(self, *commands, **binary):
        self.write("printed.json", json.dumps(surface(*commands, **binary), indent=2) + "\n")

    def write(self, path, content):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_bytes(content.encode() if isinstance(content, str) else content)

    def read(self, path):
        return (self.root / path).read_bytes()

    def edit(self, path, old, new):
        assert old.encode() in self.read(path)
        self.write(path, self.read(path).replace(old.encode(), new.encode(), 1))

    def data(self, path):
        return data_of(self.read(path), path)

    def files(self):
        return {path: path.read_bytes() for path in self.root.rglob("*") if path.is_file()}

    def run(self, *arguments):
        return self.cli("-C", self.root, *arguments, "--format", "json")

    def derive(self, *arguments):
        result = self.run("derive", *arguments)
        assert result.code == 0, result.stdout
        return result

    def drift(self, *arguments):
        """What `derive --check` names, as (kind, name). It must write nothing."""
        before = self.files()
        result = self.run("derive", "--check", *arguments)
        assert self.files() == before
        changes = {(change["kind"], change["name"]) for change in result.json["changes"]}
        assert result.code == (1 if changes else 0), result.stdout
        return changes


def warnings(result):
    return {finding["rule"] for finding in result.json["findings"] if finding["severity"] == "warning"}
