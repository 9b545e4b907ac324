"""A passing release in aprender's layout, held in memory, for tests to damage. Its data is synthetic."""

import json
import runpy

from crux_contracts.aprender.gate import gate_release
from crux_contracts.project.files import Files
from crux_contracts.project.options import UpstreamOptions
from crux_contracts.rules import catalogue

LADDER = "contracts/model-capability-ladder-v1.yaml"
RUNGS = "evidence/release/context-rungs.json"
DOGFOOD = "evidence/dogfood/receipt.json"
ALPHA = "evidence/dogfood/models/1.2.0/alpha.json"
BETA = "evidence/dogfood/models/1.2.0/beta.json"
KERNELS = "evidence/dogfood/kernels/1.2.0/alpha.json"
TOKENIZERS = "evidence/dogfood/tokenizer/1.2.0/all.json"
OTHER_COMMIT = "b" * 40
ABSENT = object()


class MemoryTree:
    """A test double for a folder. A document that is not bytes is written as JSON."""

    def __init__(self, documents):
        self.documents = documents

    def exists(self, path):
        return path in self.documents

    def read(self, path):
        document = self.documents[path]
        return document if isinstance(document, bytes) else json.dumps(document, indent=1).encode()

    def files(self, folder=""):
        return sorted(path for path in self.documents if path.startswith(f"{folder}/"))


class SyntheticRelease:
    """What the reference workload `bench/release.py` writes: two hosts, 48 cells a model on each."""

    def __init__(self, shared, models=2):
        workload = runpy.run_path(str(shared / "bench" / "release.py"))
        self.commit = workload["COMMIT"]
        self.documents = json.loads(json.dumps(workload["documents"](models)))
        self.flags = {"release_version": "1.2.0", "release_commit": self.commit, "dogfood_receipt": DOGFOOD}

    def __getitem__(self, path):
        return self.documents[path]

    def change(self, path, *keys, to):
        """Set the value at `keys` in a file, or with `ABSENT` take it out. With no keys, the file itself."""
        holder, keys = self.documents, (path, *keys)
        for key in keys[:-1]:
            holder = holder[key]
        if to is ABSENT:
            del holder[keys[-1]]
        else:
            holder[keys[-1]] = to

    def run(self, command=gate_release, **flags):
        result = command(Files(MemoryTree(self.documents)), UpstreamOptions(**{**self.flags, **flags}))
        assert {finding.rule for finding in getattr(result, "findings", ())} <= set(catalogue())
        return result

    def write(self, root):
        """The release on disk, and the arguments that gate it."""
        tree = MemoryTree(self.documents)
        for path in self.documents:
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_bytes(tree.read(path))
        return [f"--{name.replace('_', '-')}={value}" for name, value in self.flags.items()]


def rules(report, severity="error"):
    return {finding.rule for finding in report.findings if finding.severity == severity}


def fixed_id(host, row):
    return f"{host}/{row['file']}/{row['verb']}/think-{row['thinking']}/{row['context']}"
