"""A project around `program_double.py`."""

import json
import shutil
from pathlib import Path

from tests.support.measuring import Lab, prompt

RECALL = prompt("recall", "", "Biscuit", control=True, negative="I do not know.") | {
    "verbs": ["chat"],
    "messages": [
        {"role": "user", "content": "I am Biscuit."},
        {"role": "user", "content": "What is my name?"},
    ],
}
CAPITAL = prompt("capital", "Where is the Louvre?", "Paris", control=True, negative="Lyon.") | {
    "verbs": ["run", "serve"]
}


class ProgramLab(Lab):
    def __init__(self, folder, monkeypatch, cli):
        super().__init__(folder, monkeypatch, cli)
        self.script = shutil.copy(Path(__file__).with_name("program_double.py"), self.folder / "ours.py")
        self.subject = self.config["subject"]
        self.subject |= {"adapter": "command", "command": ["{python}", str(self.script)]}
        self.subject["arguments"] = {
            "run": ["run", "{model}", "{prompt}"],
            "serve": ["{model}", "--port", "{port}"],
        }
        self.config |= {"engines": {}, "models": {"a": {"file": "a.gguf"}}}
        self.profile = {"verbs": ["run"], "corroboration": "oracle", "timeout_s": 30}
        self.prompts = [CAPITAL, RECALL]
        shutil.rmtree(self.root / "evidence", ignore_errors=True)

    def feel(self, **mood):
        (self.folder / "mood").write_text(json.dumps(mood))

    def with_surface(self):
        del self.subject["arguments"]
        self.subject["surface"] = ["--surface"]
        self.config["derive"] = {"reasons": [{"keys": ["*"], "reason": "no other engine is compared"}]}

    def gated(self, *options, **profile):
        """Measures, and gives the gate's report."""
        self.profile |= profile
        self.save()
        assert self.run("derive").errors == []
        self.measured = self.measure(*options)
        return self.run("gate")

    def arguments(self):
        """Of each run in the last `measure`."""
        return [json.loads(line) for line in self.calls()]


def said(report, severity="error"):
    return " ".join(one["message"] for one in report.json["findings"] if one["severity"] == severity)


def warnings_of(report):
    return {one["rule"] for one in report.json["findings"] if one["severity"] == "warning"}
