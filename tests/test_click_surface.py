import json
import subprocess
import sys

import click
import pytest
from click.testing import CliRunner

from crux_contracts.click_surface import describe, generates, role, surface_command
from crux_contracts.model.surface import Surface
from tests.support.small_surface import level_names


@click.group()
@click.option("--debug", is_flag=True)
def program(debug): ...


@role("model", "model")
@program.command()
@role("text", "prompt")
@role("seed", "sampling", kind="seed")
@click.argument("model", type=click.Path())
@click.argument("rest", nargs=-1)
@click.option("--prompt", "-p", "--ask", "text")
@click.option("--seed", default=42)
@click.option("--gpu/--no-gpu")
@click.option("--upper", "case", flag_value="upper")
@click.option("--lower", "case", flag_value="lower")
@click.option("-v", count=True)
@click.option("--format", type=click.Choice(["text", "json"]), default="text")
@click.option("--out", type=click.Path(), default=lambda: "/computed")
def run(**_): ...


@program.group()
def serve(): ...


@serve.command("start", hidden=True)
@generates
def start(): ...


program.add_command(surface_command(name="demo", version="1.10"))


@pytest.fixture(scope="module")
def printed():
    return CliRunner().invoke(program, ["surface"]).stdout


def test_the_tree_is_flat_sorted_and_knows_what_generates(printed):
    surface = Surface.model_validate_json(printed)
    assert [(one.key, one.leaf, one.generates, one.hidden) for one in surface.commands] == [
        ("run", True, True, False),
        ("serve", False, False, False),
        ("serve start", True, True, True),
        ("surface", True, False, True),
    ]
    assert (surface.binary.version, surface.global_args) == ("1.10", [])


def test_arguments_have_their_roles_spellings_and_levels(printed):
    arguments = Surface.model_validate_json(printed).command("run").args
    assert [(one.spellings, one.role, level_names(one), one.default) for one in arguments] == [
        (["<model>"], "model", [], []),
        (["<rest>"], "unknown", [], []),
        (["--prompt", "--ask", "-p"], "prompt", [], []),
        (["--seed"], "sampling", [], ["42"]),
        (["--gpu"], "mode", ["unset", "true"], []),
        (["--upper"], "mode", ["unset", "true"], []),
        (["--lower"], "mode", ["unset", "true"], []),
        (["-v"], "mode", ["unset", "true"], []),
        (["--format"], "mode", ["unset", "text", "json"], ["text"]),
        (["--out"], "unknown", [], []),
        (["--no-gpu"], "mode", ["unset", "true"], []),
    ]
    assert len({one.id for one in arguments}) == len(arguments)
    assert (arguments[1].index, arguments[1].num_args.max) == (2, None)
    assert arguments[4].conflicts(arguments[-1])


def test_validate_accepts_it(printed, tmp_path, cli):
    (tmp_path / "surface.json").write_text(printed)
    assert cli("-C", tmp_path, "validate", "surface.json", "--format", "json").errors == []


def test_it_has_every_key_that_apr_prints(printed, samples):
    real = json.loads(next(samples.glob("aprender/evidence/release/surface/*.json")).read_text())
    ours = json.loads(printed)
    theirs = next(command for command in real["commands"] if command["args"])
    assert set(ours["commands"][0]) == set(theirs)
    assert set(ours["commands"][0]["args"][0]) == set(theirs["args"][0])


def test_a_program_that_is_no_group_has_one_verb():
    assert [command["key"] for command in describe(run, name="solo", version="1")["commands"]] == ["solo"]


def test_a_mark_that_lands_on_nothing_is_refused():
    with pytest.raises(ValueError, match="no parameter called modle"):
        describe(role("modle", "model")(click.Command("x")), name="x", version="1")
    with pytest.raises(ValueError, match="takes a kind"):
        role("seed", "sampling")


def test_it_imports_only_click():
    script = "import sys, click; old = set(sys.modules); import crux_contracts.click_surface; "
    script += "print(*(m for m in set(sys.modules) - old if m.split('.')[0] not in sys.stdlib_module_names))"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert set(loaded.split()) == {
        "crux_contracts",
        "crux_contracts.click_surface",
        "crux_contracts.surface_json",
    }
