import json

import pytest

from crux_contracts.gate.documents import check_file
from crux_contracts.model.surface import Surface
from crux_contracts.project.files import Files
from crux_contracts.project.tree import FolderTree
from tests.support.manifests import flag, leaf, surface
from tests.support.small_surface import level_names


def findings(tmp_path, commands, *, gate):
    (tmp_path / "surface.json").write_text(json.dumps(surface(*commands)))
    files = Files(FolderTree(tmp_path))
    return [
        (one.rule, one.severity) for one in (*check_file(files, "surface.json", gate=gate), *files.findings)
    ]


@pytest.mark.parametrize(
    ("commands", "rule"),
    [
        ([], "surface-empty"),
        (["run", "run"], "command-inconsistent"),
        (["run", {"leaf": True}], "command-inconsistent"),
        (["run", {"key": "chat"}], "command-inconsistent"),
        ([leaf("run", path=["chat"])], "command-inconsistent"),
        ([leaf("run", flag("fast"), flag("fast"))], "command-inconsistent"),
        ([leaf("run", flag("fast", role="novel"))], "value-invalid"),
    ],
)
def test_a_surface_that_would_let_a_command_escape_is_refused(tmp_path, commands, rule):
    assert findings(tmp_path, commands, gate=False) == [(rule, "error")]


@pytest.mark.parametrize(
    ("commands", "rule"),
    [
        ([leaf("run", flag("model", role="model"), generates=None)], "generates-unstated"),
        ([{"key": "serve", "subcommands": ["plan", "run"]}, "serve run"], "subcommand-unlisted"),
    ],
)
def test_what_is_unknown_is_refused_at_the_gate(tmp_path, commands, rule):
    assert findings(tmp_path, commands, gate=False) == [(rule, "warning")]
    assert findings(tmp_path, commands, gate=True) == [(rule, "error")]


def test_the_reader_rules_on_the_real_surface(samples):
    data = json.loads((samples / "aprender/evidence/release/surface/0.70.1.excerpt.json").read_bytes())
    real = Surface.model_validate(data)
    run = real.command("run")
    levels = {argument.spelling: level_names(argument) for argument in real.mode_arguments(run)}
    assert len(real.leaves) == 15
    assert [shape.spelling for shape in run.input_shapes] == [
        "<positional_prompt>",
        "--input",
        "--prompt",
        "--batch-jsonl",
    ]
    assert (levels["--gpu"], levels["--thinking"]) == (["unset", "true"], ["unset", "on", "off"])
    assert "--backend" not in levels and list(levels)[-3:] == ["--json", "--quiet", "--skip-contract"]
    assert run.sampling("top_k").spelling == "--top-k" and real.command("chat").sampling("seed") is None

    assert Surface.model_validate(data | {"binary": {"git_sha": "0"}}).tree_digest() == real.tree_digest()
    data["global_args"][0]["a_later_key"] = 1
    assert Surface.model_validate(data).tree_digest() != real.tree_digest()
