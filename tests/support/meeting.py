"""A project with the templates `one` and `two`, whose servers are meeting_double.py."""

import sys
from pathlib import Path

from crux_contracts.echo.cases import built_in_cases
from tests.support.echo import PROJECT, ours, write_contract
from tests.support.measuring import stored_receipts


class Meeting:
    """Each template owes `echo` and `parse/chat/two-calls`."""

    def __init__(self, folder, cli):
        self.folder, self.root, self.record, self._cli = folder, folder / "project", folder / "record", cli
        self.root.mkdir()
        self.record.mkdir()
        double = Path(__file__).with_name("meeting_double.py")
        self.command = [sys.executable, str(double), str(self.record), "{model}", "{port}"]
        self.wait_for()

    def save(self, *, fault=None, models=(), checks=()):
        command = ["env", f"ECHO_FAULT={fault}", *self.command] if fault else self.command
        project = PROJECT | {"subject": PROJECT["subject"] | {"command": command}}
        project["models"] = PROJECT["models"] | dict(models)
        others = [f"parse/*/{one.name}" for one in built_in_cases("parse").replies if one.name != "two-calls"]
        others += ["parse/*/cut-*", "parse/*-against-*"]
        write_contract(self.root, project, checks=["echo", "parse", *checks], leave_out=others)
        (self.root / "templates/mine.jinja").unlink()
        for name in ("one", "two"):
            (self.root / f"templates/{name}.jinja").write_text(ours("json").source)
        assert self.run("derive").code == 0

    def run(self, *words):
        return self._cli("-C", self.root, *words)

    def wait_for(self, *names):
        (self.record / "wait").write_text(" ".join(names))

    def starts(self):
        """The template, the process and the parent of each server, by template."""
        files = sorted(self.record.glob("*.start"))
        return [(one.name.split(".")[0], int(one.name.split(".")[1]), int(one.read_text())) for one in files]

    def verdicts(self):
        receipts = stored_receipts(self.root / "evidence")
        return {one["cell"].replace("/box/", "/"): one["verdict"] for one in receipts}
