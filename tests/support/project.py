"""A green project to damage. Its observations are test doubles: no engine is run."""

import functools
import io
import json
from pathlib import Path

from ruamel.yaml import YAML

from crux_contracts import api
from crux_contracts.digest import digest_bytes
from crux_contracts.gate.results import read_results, source_listing
from crux_contracts.judge.cell import judge_cell
from crux_contracts.model.observation import Device, Observation
from crux_contracts.model.receipt import PROTOCOL, Receipt
from crux_contracts.model.surface import Surface
from crux_contracts.project import paths
from crux_contracts.project.project import open_project
from crux_contracts.project.source import source_digest
from crux_contracts.project.tree import FolderTree

VERSION = "1.0.0"
CELL = "run/lab/small.gguf/think-off/planet"
PROBE = "list/lab/-/-/-/-/defaults"


def sha(text):
    return digest_bytes(text.encode())


@functools.cache
def _as_yaml(json_text):
    """ruamel writes slowly, and most tests write the same few files."""
    stream = io.StringIO()
    YAML().dump(json.loads(json_text), stream)
    return stream.getvalue()


def argument(name, role, **fields):
    return {"id": name, "long": name, "role": role, "takes_value": True, "value_type": "text", **fields}


def flag(name, **fields):
    return argument(name, "mode", takes_value=False, value_type="flag", values=["true", "false"], **fields)


def leaf(key, *args, generates=False):
    return {"key": key, "path": key.split(), "leaf": True, "generates": generates, "args": list(args)}


MODEL = argument("model", "model", long=None, positional=True, index=1, required=True, value_type="path")
SAMPLING = [argument(kind, "sampling", sampling_kind=kind) for kind in ("temperature", "top_k", "seed")]


def model_file(name, **facts):
    return {
        "file": name,
        "sha256": sha(name),
        "bytes": 1000,
        "arch": "llama",
        "quant": "Q8_0",
        "context_length": 8192,
        "thinking_modes": ["off"],
        **facts,
    }


def right_observation(planned, engine):
    """What a correct engine would have been seen to do."""
    cell, request, criteria = planned.cell, planned.job.request, planned.job.criteria
    seen = {"version": f"{engine} {VERSION}", "status": 0, "seconds": 2.0, "stdout": "done"}
    if engine != criteria.subject:
        seen |= {"version": f"{engine} b1", "pin": "b1"}
    if request.action != "command":
        reply = f"It is {criteria.oracle.any[0]}." if criteria.oracle else "It is Jupiter."
        device = Device(lane=request.lane, known_by="report", confirmed=request.lane == "gpu")
        seen |= {"text": reply, "finish": "stop", "device": device}
        seen |= {"prompt_tokens": request.needle.tokens + 9 if request.needle else 20}
        seen |= {"turns": [reply] * criteria.turns} if request.action == "chat" else {}
        seen |= {"reasoning": "Let me see."} if request.thinking == "on" else {}
    if criteria.owes == "output":
        printed = {"t0": "greedy", "topk1": "greedy", "seed-a-again": "seed-a"}.get(
            cell.control, cell.control
        )
        digest = sha(printed or str(cell.settings))
        seen |= {"output_sha256": digest, "repeat_sha256": digest if request.twice else None}
        seen |= {"text": f"A reply: {printed}"} if printed else {}
    if criteria.owes == "memory-refusal":
        seen |= {"status": 6, "stderr": "error: out of memory", "text": None}
    if criteria.owes == "exit":
        seen["status"] = 1 if criteria.status is None else criteria.status
    if request.action in ("tok", "greedy", "tmpl") or cell.verb == "tok-server":
        seen |= {"ids": [0, 5, 9], "rendered": "<user>hello"}
    return Observation(**seen)


class ProjectDouble:
    """Change the attributes, then call `write`, `derive` and `measure` as a user would."""

    def __init__(self, root: Path):
        self.root = root
        self.binary = "build 1"
        self.commit = None
        self.models = [model_file("small.gguf")]
        self.hardware = {"isa": "x86_64"}
        self.commands = [
            leaf("inspect", MODEL, flag("full")),
            leaf("list"),
            leaf("run", MODEL, argument("prompt", "prompt"), flag("chat"), *SAMPLING, generates=True),
        ]
        self.config = {
            "schema": "crux-project/v1",
            "subject": {
                "name": "tool",
                "adapter": "apr",
                "command": ["a-tool-that-is-not-installed"],
                "surface": ["surface"],
            },
            "engines": {"llama.cpp": {"pin": "b1"}},
            "hosts": {"lab": {"backend": "cpu"}},
            "models": {"all": {"file": "*.gguf"}},
            "derive": {"reasons": [{"keys": ["*"], "reason": "no engine has such a verb"}]},
        }
        self.profile = {"verbs": ["run", "inspect", "list"]}
        self.contract = {
            "schema": "crux-release-readiness/v1",
            "default": "smoke",
            "profiles": {"smoke": self.profile},
        }
        self.prompt = {
            "id": "planet",
            "verbs": ["run", "chat", "serve"],
            "messages": [{"role": "user", "content": "What is the largest planet?"}],
            "oracle": {"type": "contains", "any": ["Jupiter"]},
            "control": True,
            "negative": "It is Saturn.",
        }
        self.prompts = {"schema": "crux-prompts/v1", "prompts": [self.prompt], "texts": {"spaces": "x  1"}}

    @property
    def surface(self):
        commands = sorted(self.commands, key=lambda command: command["path"])
        binary = {"name": "tool", "version": VERSION, "git_sha": "0123456789"}
        return {"schema": "apr-cli-surface/v1.1", "binary": binary, "global_args": [], "commands": commands}

    def put(self, path, content):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            file.write_text(content)
        elif file.suffix == ".json":
            file.write_text(json.dumps(content, indent=2) + "\n")
        else:
            file.write_text(_as_yaml(json.dumps(content)))

    def write(self):
        self.put(paths.CONFIG, self.config)
        self.put(paths.READINESS, self.contract)
        self.put(paths.PROMPTS, self.prompts)
        return self

    def rungs(self, **sizes):
        written = [{"id": name, "tokens": size, "derived_from": ["tool.py"]} for name, size in sizes.items()]
        self.put(paths.CONTEXT_RUNGS, {"schema": "apr-release-context-rungs/v1", "rungs": written})
        self.profile["contexts"] = list(sizes)

    def derive(self):
        if not (self.root / paths.CORRESPONDENCE).exists():
            answers = {name: {"binary": name} for name in self.config["engines"]}
            generating = [command["key"] for command in self.surface["commands"] if command["generates"]]
            entries = [{"key": key, "judged_by": "golden", "comparators": answers} for key in generating]
            correspondence = {"schema": "crux-verb-correspondence/v1", "engines": list(answers)}
            self.put(paths.CORRESPONDENCE, {**correspondence, "verbs": entries if answers else []})
        live = self.root.with_name(f"{self.root.name}-surface.json")
        live.write_text(json.dumps(self.surface))
        report = api.derive(self.root, surface=live)
        assert report.verdict == "pass", report.findings
        return self

    def results(self, profile=None):
        project = open_project(FolderTree(self.root))
        return read_results(project, profile, source_listing(project))

    def take_inventory(self, host):
        tree = Surface.model_validate(self.surface).tree_digest()
        build = {"version_line": f"tool {VERSION}", "binary": sha(self.binary), "surface": tree}
        build |= {"commit": self.commit} if self.commit else {}
        inventory = {"host": host, "hardware": self.hardware, "subject": build, "models": self.models}
        self.put(f"{paths.HOSTS}/{host}.json", {"schema": "crux-host-inventory/v1", **inventory})
        self.put(f"{paths.RECEIPTS}/{VERSION}/blobs/{tree}", json.dumps(self.surface))

    def measure(self, changes=None, *, again=(), profile=None):
        """`changes` maps (cell, engine) to fields that replace those of the right observation."""
        for host in self.config["hosts"]:
            self.take_inventory(host)
        results = self.results(profile)
        if listing := source_listing(results.project):
            self.put(f"{paths.RECEIPTS}/{VERSION}/blobs/{source_digest(listing)}", json.dumps(listing))
        lines = {host: [] for host in self.config["hosts"]}
        for record in results.records:
            if record.needs_measuring or record.planned.cell.id in again:
                receipt = self._receipt(results, record, changes or {})
                lines[receipt.host].append(receipt.model_dump_json(exclude_none=True) + "\n")
        for host, new in lines.items():
            if new:
                with self.receipts_file(host).open("a") as stream:
                    stream.writelines(new)
        return self

    def _receipt(self, results, record, changes):
        planned = record.planned
        cell, criteria = planned.cell, planned.job.criteria
        seen = {
            engine: right_observation(planned, engine).model_copy(update=changes.get((cell.id, engine), {}))
            for engine in (criteria.subject, *criteria.comparators)
        }
        return Receipt(
            schema="crux-receipt/v1",
            cell=cell.id,
            attempt=record.next_attempt,
            version=VERSION,
            host=cell.host,
            protocol=PROTOCOL,
            measured_at="2026-01-01T00:00:00Z",
            inputs=results.freshness.inputs(planned),
            observations=seen,
            verdict=judge_cell(criteria, seen).verdict,
            criteria=planned.job.criteria_digest,
        )

    def receipts_file(self, host="lab"):
        return self.root / paths.RECEIPTS / VERSION / f"{host}.jsonl"

    def edit_receipts(self, edit, host="lab"):
        """`edit` takes the list of receipts as plain data, and changes it in place or returns another."""
        file = self.receipts_file(host)
        receipts = [json.loads(line) for line in file.read_text().splitlines()]
        edited = edit(receipts)
        file.write_text("".join(json.dumps(one) + "\n" for one in (receipts if edited is None else edited)))

    def build(self, changes=None):
        self.put("tool.py", "print('tool')\n")
        return self.write().derive().measure(changes)
