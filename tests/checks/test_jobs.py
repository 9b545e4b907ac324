"""Verbs that are judged by what they did, on test doubles."""

import json
import os
import shutil
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest

from crux_contracts.system.network import find_isolation
from tests.support import job_double
from tests.support.engine_models import write_checkpoint
from tests.support.measuring import Lab
from tests.support.needs import need

JOBS = {
    "quantize": {"command": ["quantize", "{model}", "{output}", "{type}"], "types": ["Q8_0"]},
    "import": {
        "command": ["quantize", "{model}", "{scratch}/own", "F16"],
        "then": ["quantize", "{scratch}/own", "{output}", "F32"],
    },
    "inspect": {"command": ["inspect", "{model}"], "read": ["architecture", "tensor_count", "metadata"]},
    "tensors": {
        "command": ["tensors", "{model}"],
        "read": {"tensors": {"pattern": r"(?P<name>\S+) (?P<shape>\S+) (?P<type>\S+) (?P<std>\S+)"}},
    },
    "eval": {"command": ["eval", "{model}", "{input}"], "read": {"perplexity": {"pattern": r"PPL = (\S+)"}}},
    "bench": {
        "command": ["bench", "{model}", "{tokens}"],
        "read": ["tokens_per_second", "tokens", "total_ms"],
        "too_slow": 5,
    },
    "pull": {"command": ["pull", "{repo}", "{name}"]},
    "list": {"command": ["list"], "read": {"models": {"pattern": r"\S+"}}},
    "rm": {"command": ["rm", "{name}"]},
    "devices": {"command": ["devices"], "read": {"backends": "[?ready].kind"}},
    "modelfile": {
        "command": ["modelfile", "{input}"],
        "read": ["from", "system", "template", "parameters", "messages"],
    },
}
EXPORT = {
    "output": {
        "command": ["export", "{scratch}/m.onnx"],
        "files": ["*.onnx"],
        "pattern": "nodes",
        "schema": {"type": "object", "properties": {"nodes": {"type": "integer"}}},
    }
}


@pytest.fixture
def lab(tmp_path, monkeypatch, cli):
    lab = Lab(tmp_path, monkeypatch, cli)
    for name in ("ours", "llama-cli", "llama-server", "llama-results"):
        (lab.folder / name).write_text(
            f"#!{sys.executable}\n{Path(job_double.__file__).read_text()}# {name}\n"
        )
        (lab.folder / name).chmod(0o755)
    random = np.random.default_rng(0)
    shapes = {"token_embd.weight": (32, 64), "blk.0.ffn_up.weight": (96, 64), "output_norm.weight": (64,)}
    tensors = {name: 4 * random.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    job_double.write(lab.models / "a.gguf", tensors)
    monkeypatch.setenv("CRUX_LLAMA_CPP_BIN", str(lab.folder))
    lab.config["subject"] |= {"adapter": "command", "command": [str(lab.folder / "ours")], "jobs": dict(JOBS)}
    lab.config |= {"engines": {"llama.cpp": {"pin": "1.0.0"}}, "models": {"a": {"file": "a.gguf"}}}
    shutil.rmtree(lab.root / "evidence", ignore_errors=True)
    return lab


def measured(lab, checks, bug="", *options):
    need(find_isolation(os.environ["PATH"]), "sandbox", "neither bwrap nor unshare works here")
    (lab.folder / "bug").write_text(bug)
    lab.profile = {"verbs": [], "checks": checks}
    lab.save()
    assert lab.run("derive").code == 0
    lab.measure(*options)
    return lab.run("gate")


def refusal(report):
    return " ".join(one["message"] for one in report.errors if one["rule"] != "cell-missing")


def test_a_healthy_program_passes_every_job_and_selftest_refuses_each_counterexample(lab, cli):
    report = measured(lab, [*(name for name in JOBS if name != "modelfile"), EXPORT])
    assert report.errors == []
    assert {one["cell"] for one in lab.receipts()} == {
        *(f"{name}/lab/a.gguf" for name in ("import", "inspect", "tensors", "eval", "bench")),
        *(f"{name}/lab" for name in ("pull", "list", "rm", "devices")),
        "quantize/lab/a.gguf/Q8_0",
        "output/lab/export",
    }
    assert "(6 ran a model, 5 other jobs, 0 --help probes)" in " ".join(
        cli("-C", lab.root, "gate").stdout.split()
    )
    assert lab.run("selftest").errors == []


@pytest.mark.parametrize(
    ("check", "bug", "said"),
    [
        ("quantize", "nothing", "wrote nothing at {output}"),
        ("quantize", "truncates", "ends before its tensors do"),
        ("quantize", "type", "Q8_0 was asked for, and the matrices that could take it are 2 F16"),
        ("quantize", "drops", "lacks 1 of the source's tensors, such as output_norm.weight"),
        ("quantize", "transposes", "blk.0.ffn_up.weight has the shape [96, 64]"),
        ("quantize", "zeroes", "blk.0.ffn_up.weight is not the source's"),
        ("quantize", "unloadable", "llama.cpp cannot load it (unknown architecture)"),
        ("quantize", "drifts", "its mean KL from the source"),
        ("inspect", "count", "gives tensor_count as '4', and the file has '3'"),
        ("inspect", "metadata", "gives llama.context_length as '2049'"),
        ("inspect", "silent", "printed no `architecture`"),
        ("tensors", "short", "leaves out 1 of 3 tensors"),
        ("tensors", "shape", "gives the shape of"),
        ("tensors", "std", "gives the std of"),
        ("eval", "shifted", "they may differ by a factor of 1.05"),
        ("bench", "infinite", "its tokens_per_second is Infinity"),
        ("bench", "inconsistent", "is not its 1e+06 tokens a second"),
        ("bench", "modest", "and by our clock"),
        ("bench", "boasts", "12 more tokens took"),
        ("bench", "fails", "exit status 1"),
        ("pull", "damages", "no file in its home has the model's digest"),
        ("pull", "abandons", "no file in its home has the model's digest"),
        ("list", "blind", "one model was pulled, and it lists none"),
        ("rm", "keeps", "the model's file is still there"),
        ("rm", "hides", "the model's file is still there"),
        ("devices", "unready", "it lists nothing, and not cpu"),
        (EXPORT, "empty", "it wrote no *.onnx"),
        (EXPORT, "prose", "does not match `nodes`"),
        (EXPORT, "text", "integer"),
    ],
)
def test_a_verb_that_exits_0_and_did_not_do_its_job_is_red(lab, check, bug, said):
    report = measured(lab, [check], bug)
    assert [one["verdict"] for one in lab.receipts()] == ["RED"]
    assert said in refusal(report)


ON_THE_MODEL = {"output": {"command": ["export", "{scratch}/m.onnx", "{model}"], "files": ["*.onnx"]}}
EACH_GGUF = "[one.unlink() for one in Path().glob('*.gguf') if one.name not in ('a.gguf', 'written.gguf')]"
OTHER = "CACHE / 'sample-F32-v2.gguf'"


@pytest.mark.parametrize(
    ("check", "bug", "said"),
    [
        ("quantize", "after quantize: os.remove(words[0])", "it deleted its input a.gguf"),
        ("quantize", f"after quantize: {EACH_GGUF}", "it deleted the neighbouring file crux-neighbour.gguf"),
        ("import", "after quantize: words[0].endswith('own') and flip(words[0])", "changed its input own"),
        ("inspect", "after inspect: flip(words[0])", "it changed its input a.gguf"),
        ("inspect", "after inspect: os.chmod(words[0], 0o400)", "changed the permissions of its input"),
        (
            "tensors",
            "after tensors: os.rename(words[0], 'x'); os.symlink('x', words[0])",
            "replaced its input",
        ),
        ("eval", "after eval: flip(words[1])", "it changed its input input.txt"),
        ("bench", "after bench: flip(words[0])", "it changed its input a.gguf"),
        ("devices", "after devices: import shutil; shutil.rmtree(Path.home() / '.cache')", "another-program"),
        ("pull", f"after pull: 'v2' in words[1] or ({OTHER}).unlink()", "deleted a cached model's file"),
        ("pull", "after pull: [one.unlink() for one in CACHE.glob('*.txt')]", "models/crux-neighbour.txt"),
        ("list", "after list: [flip(one) for one in CACHE.glob('*.gguf')]", "changed a cached model's file"),
        ("rm", f"after rm: ({OTHER}).unlink()", "`list` no longer shows the other model"),
        (
            "rm",
            f"after rm: flip({OTHER})",
            "it changed a cached model's file .home/models/sample-F32-v2.gguf",
        ),
        ("rm", "after rm: [one.unlink() for one in CACHE.glob('*.txt')]", "deleted the neighbouring file"),
        ("rm", "after rm: os.remove(Path('.hub', words[0]))", "it deleted its input .hub/sample-F32.gguf"),
        (ON_THE_MODEL, "after export: flip(words[1])", "it changed its input a.gguf"),
        ("quantize", 'metadata {"tokenizer.chat_template": null}', "it lost the chat template"),
        (
            "import",
            'metadata {"tokenizer.ggml.eos_token_id": 0}',
            "end token (tokenizer.ggml.eos_token_id) from 2",
        ),
    ],
)
def test_a_verb_that_does_its_job_and_breaks_something_else_is_red(lab, check, bug, said):
    report = measured(lab, [check], bug)
    assert [one["verdict"] for one in lab.receipts()] == ["RED"]
    assert said in refusal(report)


def test_a_fault_of_the_job_comes_first_and_hides_no_other(lab):
    said = refusal(measured(lab, ["modelfile"], "after modelfile: os.remove(words[0])", "--cell", "*/quotes"))
    assert said.index("it reads `system`") < said.index("; it deleted its input input.txt")


def test_a_verb_that_adds_a_side_file_to_a_checkpoint_is_red(lab):
    write_checkpoint(lab.models / "c")
    lab.config["models"] = {"c": {"file": "c/*.safetensors"}}
    bug = "after export: Path('chat_template.jinja').write_text('x')"
    assert "added to its input the side file chat_template.jinja" in refusal(
        measured(lab, [ON_THE_MODEL], bug)
    )
    assert measured(lab, [{"output": ON_THE_MODEL["output"] | {"in_place": True}}], bug).errors == []


@pytest.mark.parametrize("check", ["inspect", "pull", "list", "rm"])
def test_logs_and_caches_of_its_own_are_no_fault(lab, check):
    log = "[open(one, 'a').write('x') for one in ('run.log', '.home/history', '.home/x-v2.log')]"
    assert measured(lab, [check], f"after {check}: {log}").errors == []


def test_a_pull_that_is_told_to_write_one_file_may_overwrite_it(lab):
    lab.config["subject"] |= {"command": ["sh", "-c", '[ "$0" = --version ] && echo 1.0.0 || "$0" "$@"']}
    lab.config["subject"]["jobs"] = {"pull": {"command": ["cp", "{file}", "{scratch}/m.gguf"]}}
    lab.unproven = [{"proof": "build", "reason": "it runs whatever it is given"}]
    assert measured(lab, ["pull"]).errors == []


@pytest.mark.parametrize(("bug", "verdict"), [("", "UNMEASURED"), ("keeps", "RED")])
def test_an_older_receipt_does_not_say_what_else_changed_and_cannot_pass(lab, bug, verdict):
    before = refusal(measured(lab, ["rm"], bug))
    [receipt] = lab.receipts()
    receipt["observations"]["ours"]["found"] = {"copies": len(bug[:1]), "listed": []}
    lab.file.write_text(json.dumps(receipt | {"protocol": "1.1"}) + "\n")
    assert [one["verdict"] for one in lab.run("plan").json["cells"]] == [verdict]
    assert lab.run("gate").code == 1
    assert (refusal(measured(lab, ["rm"], bug)), len(lab.receipts())) == (before, 1 if bug else 2)


@pytest.mark.parametrize("bug", ["timed", "slow"])
def test_an_honest_bench_passes_however_slow_it_is(lab, bug):
    assert measured(lab, ["bench"], bug).errors == []


@pytest.mark.parametrize(("bug", "verdict"), [("", "GREEN"), ("last", "RED")])
def test_every_stop_of_a_modelfile_counts(lab, bug, verdict):
    measured(lab, ["modelfile"], bug, "--cell", "*/stops")
    assert [one["verdict"] for one in lab.receipts()] == [verdict]


def test_tensors_under_keys_that_we_do_not_know_prove_nothing(lab):
    read = {"tensors": {"pattern": r"(?P<name>\S+) (?P<dims>.+)"}}
    lab.config["subject"]["jobs"]["tensors"] = JOBS["tensors"] | {"read": read}
    assert "gives each tensor dims" in refusal(measured(lab, ["tensors"]))


def test_a_pull_that_fails_is_not_blamed_on_rm(lab):
    report = measured(lab, ["rm"], "damages")
    assert (report.code, lab.receipts()[0]["verdict"]) == (1, "UNJUDGED")
    assert "`pull` did not fetch the model" in refusal(report)


def test_without_its_reference_a_written_file_is_unmeasured(lab):
    lab.config["engines"]["llama.cpp"]["pin"] = "2.0.0"
    report = measured(lab, ["quantize", "eval"])
    assert {one["verdict"] for one in lab.receipts()} == {"UNJUDGED"}
    assert refusal(report).count("its pin is `2.0.0`") >= 2


def test_a_new_limit_judges_the_stored_figures_again(lab):
    assert measured(lab, ["quantize"]).errors == []
    assert "the limit is 1e-09" in refusal(measured(lab, [{"quantize": {"max_mean_kl": 1e-9}}]))
    assert len(lab.receipts()) == 1


def test_the_hubs_own_client_can_use_the_mock_hub(lab):
    cache = ["--cache-dir", "{scratch}/.home"]
    lab.config["subject"] |= {
        "command": [str(Path(sys.executable).with_name("hf"))],
        "version": version("huggingface_hub"),
    }
    lab.config["subject"]["jobs"] = {
        "pull": {"command": ["download", "{repo}", *cache]},
        "list": {"command": ["cache", "ls", "--quiet", *cache], "read": {"models": {"pattern": "model/.+"}}},
        "rm": {"command": ["cache", "rm", "model/{repo}", "--yes", *cache]},
    }
    assert measured(lab, ["pull", "list", "rm"]).errors == []
    assert lab.receipts()[0]["observations"]["ours"]["found"]["from_hub"]


@pytest.mark.parametrize(
    ("job", "declared", "said"),
    [
        ("quantize", {"command": ["q", "{model}", "{output}"]}, "lacks `types`"),
        ("quantize", {"command": ["q", "{model}"], "types": ["Q4_0"]}, "lacks {output}"),
        ("convert", {"command": ["c", "{model}", "{output}"], "types": ["F16", "F32"]}, "needs {type}"),
        ("inspect", {"command": ["i", "{model}", "{ouput}"], "read": ["parameters"]}, "{ouput} stands for"),
        ("inspect", {"command": ["i", "{model}"], "read": ["arch"]}, "no field `arch`"),
        ("bench", {"command": ["b", "{model}"], "read": ["tokens"]}, "lacks `tokens_per_second`"),
        ("devices", {"command": ["d"], "read": {"backends": r"(\w+): ready"}}, "is no JMESPath expression"),
    ],
)
def test_a_job_that_is_declared_wrongly_is_refused_with_its_cause(lab, job, declared, said):
    lab.config["subject"]["jobs"] = {job: declared}
    lab.save()
    assert said in refusal(lab.run("validate", "crux.yaml"))


@pytest.mark.parametrize(
    ("profile", "rule"),
    [
        ({"checks": ["tokenize"]}, "job-undeclared"),
        ({"checks": ["quantize"], "engines": []}, "comparator-missing"),
        ({"checks": [{"output": {"command": ["export"]}}]}, "value-invalid"),
        ({"checks": [{"output": {"command": ["export"], "pattern": ".*"}}]}, "value-invalid"),
        ({"checks": [{"output": {"command": ["export"], "schema": {"typ": "object"}}}]}, "value-invalid"),
    ],
)
def test_a_check_that_could_not_work_or_could_not_fail_is_refused(lab, profile, rule):
    lab.profile = {"verbs": [], **profile}
    lab.save()
    assert rule in lab.run("plan").rules


def test_a_known_failure_of_a_job_hides_no_other_fault(lab):
    known = {"cells": "quantize/*", "issue": "https://example.com/1", "until": "9.0.0"}
    lab.known_failures = [known | {"shows": "lost the chat template"}]
    changes = {"tokenizer.chat_template": None, "tokenizer.ggml.eos_token_id": 0}
    [error] = measured(lab, ["quantize"], f"metadata {json.dumps(changes)}").errors
    assert "changed the end token" in error["hint"]
    lab.known_failures.append(known | {"shows": "changed the end token"})
    assert "cell-failed" not in measured(lab, ["quantize"]).rules
