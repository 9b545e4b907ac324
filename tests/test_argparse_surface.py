import argparse
import enum
import json
import subprocess
import sys
from pathlib import Path

import pytest

from crux_contracts.argparse_surface import add_surface_option, describe
from crux_contracts.model.surface import Surface
from tests.support.manual import BLOCK, sections

ROLES = {"model": "model", "run text": "prompt", "seed": "seed"}


class Cache(enum.Enum):
    HALF = "f16"
    BYTE = "q8"


@pytest.fixture
def parser():
    top = argparse.ArgumentParser(prog="tern")
    top.add_argument("--debug", action="store_true")
    verbs = top.add_subparsers(required=True)
    run = verbs.add_parser("run", aliases=["r"])
    run.add_argument("model", type=Path)
    run.add_argument("rest", nargs="*")
    run.add_argument("-p", "--prompt", "--ask", dest="text")
    run.add_argument("--seed", type=int, default=7)
    run.add_argument("--gpu", action=argparse.BooleanOptionalAction)
    case = run.add_mutually_exclusive_group()
    case.add_argument("--upper", dest="case", action="store_const", const="upper")
    case.add_argument("--lower", dest="case", action="store_const", const="lower")
    run.add_argument("-v", action="count")
    run.add_argument("--format", choices={"text", "json"})
    run.add_argument("--cache", type=Cache, choices=list(Cache), default=Cache.HALF)
    run.add_argument("--layers", type=int, choices=range(1000), default=argparse.SUPPRESS)
    run.add_argument("--window", nargs=2, type=float, help=argparse.SUPPRESS)
    start = verbs.add_parser("serve").add_subparsers().add_parser("start")
    start.add_argument("--text", type=str.strip)
    return top


@pytest.fixture
def surface(parser, capsys):
    add_surface_option(parser, version="1.10", roles=ROLES, generates=["serve start"])
    with pytest.raises(SystemExit, match=r"^0$"):
        parser.parse_args(["--surface"])
    return Surface.model_validate(json.loads(capsys.readouterr().out))


def test_each_verb_is_listed_once(surface):
    assert (surface.binary.name, surface.binary.version) == ("tern", "1.10")
    assert [(one.key, one.leaf, one.generates, one.aliases) for one in surface.commands] == [
        ("run", True, True, ["r"]),
        ("serve", False, False, []),
        ("serve start", True, True, []),
    ]


def test_each_argument_has_its_spellings_type_and_role(surface):
    assert {
        one.id: (" ".join(one.spellings), one.value_type, one.role) for one in surface.command("run").args
    } == {
        "model": ("<model>", "path", "model"),
        "rest": ("<rest>", "text", "unknown"),
        "text": ("--prompt --ask -p", "text", "prompt"),
        "seed": ("--seed", "int", "sampling"),
        "gpu": ("--gpu", "flag", "mode"),
        "not_gpu": ("--no-gpu", "flag", "mode"),
        "upper": ("--upper", "flag", "mode"),
        "lower": ("--lower", "flag", "mode"),
        "v": ("-v", "count", "mode"),
        "format": ("--format", "enum", "mode"),
        "cache": ("--cache", "enum", "mode"),
        "layers": ("--layers", "int", "other"),
        "window": ("--window", "float", "other"),
    }
    assert [one.role for one in surface.command("serve start").args] == ["unknown"]


def test_values_counts_and_conflicts_are_as_the_parser_takes_them(surface, parser):
    by_id = {one.id: one for one in surface.command("run").args}
    assert [(one.index, one.required) for one in by_id.values() if one.positional] == [(1, True), (2, False)]
    assert (by_id["format"].values, by_id["cache"].default, by_id["layers"].default) == (
        ["json", "text"],
        ["f16"],
        [],
    )
    assert [parser.parse_args(["run", "m", "--cache", one]).cache for one in by_id["cache"].values] == [
        *Cache
    ]
    assert (by_id["window"].num_args.min, by_id["window"].hidden, by_id["rest"].num_args.max) == (
        2,
        True,
        None,
    )
    assert by_id["upper"].conflicts(by_id["lower"]) and by_id["gpu"].conflicts(by_id["not_gpu"])
    assert (by_id["seed"].sampling_kind, by_id["seed"].default) == ("seed", ["7"])


def test_the_option_shows_neither_in_the_help_nor_in_the_parsed_arguments(surface, parser):
    assert "surface" not in parser.format_help() + repr(parser.parse_args(["run", "m"]))


def test_a_program_with_no_subcommands_has_one_verb():
    parser = argparse.ArgumentParser()
    parser.add_argument("text")
    (verb,) = describe(parser, version="1", name="tern", roles={"text": "prompt"})["commands"]
    assert (verb["key"], verb["leaf"], verb["generates"]) == ("tern", True, True)


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"roles": {"modle": "model"}}, "modle"),
        ({"roles": {"serve model": "model"}}, "serve model"),
        ({"roles": {"seed": "sampling"}}, "top_k"),
        ({"generates": ["chat"]}, "chat"),
    ],
)
def test_a_misspelt_name_is_an_error(parser, given, said):
    with pytest.raises(ValueError, match=said):
        describe(parser, version="1", **given)


def test_it_imports_no_library():
    script = "import sys; old = {*sys.modules}; import crux_contracts.argparse_surface"
    script += "; print(*{*sys.modules} - old)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert {name.partition(".")[0] for name in loaded.split()} - sys.stdlib_module_names == {"crux_contracts"}


def test_the_manuals_program_can_be_derived_from(cli, tmp_path):
    (_, program), *_ = BLOCK.findall(sections("docs/manifests.md")["A surface for an argparse program"])
    (tmp_path / "engine.py").write_text(program)
    subject = {
        "name": "my-engine",
        "adapter": "command",
        "command": ["{python}", "engine.py"],
        "surface": ["--surface"],
    }
    config = {"schema": "crux-project/v1", "subject": subject, "hosts": {"local": {"backend": "cpu"}}}
    (tmp_path / "crux.yaml").write_text(json.dumps(config))
    assert cli("-C", tmp_path, "derive", "--require-live").code == 0
    snapshot = Surface.model_validate_json((tmp_path / "evidence/release/surface.json").read_text())
    assert [(one.key, one.generates) for one in snapshot.leaves] == [("chat", True), ("run", True)]
