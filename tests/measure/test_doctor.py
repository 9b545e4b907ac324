import json
import shutil
from pathlib import Path

import pytest

from crux_contracts.project import paths
from tests.support.engines import need_engine
from tests.support.manifests import Demo, data_of, warnings

REPOSITORY = Path(__file__).parents[2]

# A test double of an engine. It notes in `worked` any call that gets past its arguments.
ENGINE = """#!/bin/sh
while [ $# -gt 0 ]; do
  case $1 in
    --version) echo "double 1.2"; exit;;
    --help) echo "  -f, --file PATH   unlike --phantom, a real flag"; exit;;
    go|--fast) ;;
    --name) shift;;
    -f|--file) shift; [ -f "$1" ] || exit 1;;
    *) echo "unknown: $1" >&2; exit 1;;
  esac
  shift
done
: > "${0%/*}/worked"
"""
TOOLS = {"engine": ENGINE, "tool": ENGINE, "agreeable": "#!/bin/sh\n", "grumpy": "#!/bin/sh\nexit 1\n"}
CONFIG = "engines: {double: {adapter: command, command: [bin/engine], pin: '1.2'}}\n"


@pytest.fixture
def demo(tmp_path, cli):
    demo = Demo(tmp_path, cli, CONFIG)
    for name, text in TOOLS.items():
        demo.write(f"bin/{name}", text)
        (tmp_path / "bin" / name).chmod(0o755)
    demo.configure(CONFIG, program="bin/agreeable")
    demo.edit(paths.CONFIG, "name: demo", "name: demo\n  version: '1'")
    return demo


def answers(demo, **counterpart):
    entry = {"key": "run", "comparators": {"double": counterpart}}
    document = {"schema": "crux-verb-correspondence/v1", "engines": ["double"], "verbs": [entry]}
    demo.write(paths.CORRESPONDENCE, json.dumps(document))
    result = demo.run("doctor")
    assert not (demo.root / "bin/worked").exists()
    return result, [mapping["answer"] for mapping in result.json["mappings"]]


@pytest.mark.parametrize("locator", [{"binary": "tool"}, {"binary": "engine"}, {"subcommand": "go"}])
def test_real_names_are_found_and_the_engine_does_no_work(demo, locator):
    result, found = answers(
        demo, **locator, args={"-a": "--fast", "-b": "--name", "-c": "-f", "-d": "<positional>"}
    )
    assert (result.code, found) == (0, ["exists"] * 4)
    assert result.json["engines"][1] == {
        "name": "double",
        "installed": True,
        "version": "double 1.2",
        "pin": "1.2",
    }


@pytest.mark.parametrize(
    "counterpart",
    [
        {"binary": "no-such-tool"},
        {"binary": "sh"},
        {"binary": "../bin/tool"},
        {"subcommand": "stop", "args": {"-a": "--fast"}},
        {"binary": "tool", "args": {"-a": "--slow"}},
        {"binary": "tool", "args": {"-a": "--phantom"}},
        {"binary": "tool", "args": {"-a": "--fil"}},
        {"binary": "tool", "args": {"-a": "go"}},
    ],
)
def test_a_false_name_fails(demo, counterpart):
    result, found = answers(demo, **counterpart)
    assert (result.rules, found[-1]) == ({"mapping-false"}, "absent")


@pytest.mark.parametrize("binary", ["agreeable", "grumpy"])
def test_a_program_that_fails_its_controls_cannot_tell(demo, binary):
    result, found = answers(demo, binary=binary, args={"-a": "--anything"})
    assert found == ["exists", "cannot tell"]
    assert "mapping-untold" in warnings(result)


def test_another_version_than_the_pin_fails(demo):
    demo.edit(paths.CONFIG, "pin: '1.2'", "pin: '1.3'")
    assert demo.run("doctor").rules == {"pin-unmet"}


def test_what_is_missing_is_named_with_how_to_get_it(demo, monkeypatch):
    demo.edit(paths.CONFIG, "engines: {", "models: {m: {file: m.gguf}}\nengines: {ollama: {pin: x}, ")
    monkeypatch.setenv("PATH", str(demo.root / "empty"))
    for name in ("CRUX_OLLAMA_BIN", "CRUX_MODELS"):
        monkeypatch.delenv(name, raising=False)
    result = demo.run("doctor")
    hints = {finding["rule"]: finding["hint"] for finding in result.errors}
    assert hints.keys() == {"engine-absent", "model-absent"}
    assert "install ollama" in hints["engine-absent"] and "CRUX_MODELS" in hints["model-absent"]
    assert warnings(result) == {"tool-absent"}


@pytest.mark.engines
def test_the_repositorys_mappings_hold_in_the_real_engines_and_a_planted_flag_does_not(tmp_path, cli):
    need_engine("llama.cpp")
    need_engine("ollama")
    pinned = data_of((REPOSITORY / paths.CONFIG).read_bytes())["engines"]
    demo = Demo(
        tmp_path, cli, f"engines: {json.dumps({name: pinned[name] for name in ('llama.cpp', 'ollama')})}\n"
    )
    demo.edit(paths.CONFIG, "name: demo", "name: demo\n  version: '1'")
    (tmp_path / paths.CORRESPONDENCE).parent.mkdir(parents=True)
    shutil.copy(REPOSITORY / paths.CORRESPONDENCE, tmp_path / paths.CORRESPONDENCE)

    result = demo.run("doctor")
    assert result.code == 0, result.stdout
    assert {(one["engine"], one["answer"]) for one in result.json["mappings"]} == {
        ("llama.cpp", "exists"),
        ("ollama", "exists"),
    }

    document = demo.data(paths.CORRESPONDENCE)
    planted = {
        "llama.cpp": {"binary": "llama-cli", "args": {"--seed": "--warmth"}},
        "ollama": {"subcommand": "run", "args": {"--temperature": "--temp"}},
    }
    untold = {"llama.cpp": {"binary": "llama-quantize", "args": {"--force": "--pure"}}}
    document["verbs"] = [{"key": "run", "comparators": planted}, {"key": "quantize", "comparators": untold}]
    demo.write(paths.CORRESPONDENCE, json.dumps(document))
    result = demo.run("doctor")
    assert (result.code, result.rules) == (1, {"mapping-false"})
    assert {one["name"]: one["answer"] for one in result.json["mappings"] if "--" in one["name"]} == {
        "llama-cli --warmth": "absent",
        "llama-quantize --pure": "cannot tell",
        "ollama run --temp": "absent",
    }
