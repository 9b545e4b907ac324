import json
import os
import shutil
import signal
import socket

import pytest

from crux_contracts.engines.protocol import Unavailable
from crux_contracts.system.gpu import CAN_HIDE
from crux_contracts.system.network import find_isolation
from tests.support.engine_doubles import program_double
from tests.support.engine_models import write_checkpoint
from tests.support.engines import Driven
from tests.support.needs import need

SHOW = "print(json.dumps({'argv': sys.argv[1:], 'env': dict(os.environ), 'cwd': os.getcwd()}))"
NO_TOOLS = {"PATH": os.devnull}


def subject(folder, source, environ=NO_TOOLS, **settings):
    program_double(folder / "bin/tool", source)
    model = folder / "m.gguf"
    model.write_bytes(b"weights")
    settings = {"adapter": "command", "command": ["bin/tool"]} | settings
    return Driven("my-tool", folder, subject=True, environ=environ, model=model, **settings)


@pytest.fixture(params=["bwrap", "unshare"])
def isolating(request, tmp_path):
    """An environment in which just that tool is found."""
    found = shutil.which(request.param)
    (tmp_path / "tools").mkdir()
    if found:
        (tmp_path / "tools" / request.param).symlink_to(found)
    need(find_isolation(str(tmp_path / "tools")), request.param, f"{request.param} cannot run here")
    return {"PATH": str(tmp_path / "tools")}


def test_a_child_gets_a_scratch_home_and_no_credentials(tmp_path):
    secrets = {"HF_TOKEN": "t", "AWS_SECRET_ACCESS_KEY": "k", "CRUX_X_KEY": "k", "SSH_AUTH_SOCK": "s"}
    environ = NO_TOOLS | secrets | {"HOME": "/elsewhere", "RUST_LOG": "info", "CRUX_PASS_ENV": "RUST_LOG"}
    tool = subject(tmp_path, SHOW, environ)
    shown = json.loads(tool.ask("command", arguments=["--help"]).stdout)
    assert not secrets.keys() & shown["env"].keys()
    assert shown["env"]["RUST_LOG"] == "info"
    assert shown["cwd"] == str(tool.scratch.resolve())
    assert shown["env"]["HOME"].startswith(str(tool.scratch))


@pytest.mark.parametrize(
    ("fields", "visible", "known_by"),
    [
        ({}, "-1", "hidden" if CAN_HIDE else None),
        ({"expose_gpus": True}, "1", None),
        ({"lane": "gpu"}, "1", None),
    ],
)
def test_gpus_are_hidden_on_the_cpu_lane_alone(tmp_path, fields, visible, known_by):
    tool = subject(tmp_path, SHOW, NO_TOOLS | {"CUDA_VISIBLE_DEVICES": "1"})
    seen = tool.ask("command", arguments=["--help"], **fields)
    assert json.loads(seen.stdout)["env"]["CUDA_VISIBLE_DEVICES"] == visible
    assert (seen.device and seen.device.known_by) == known_by


@pytest.mark.parametrize("ours", [True, False])
def test_the_driver_vouches_only_for_our_own_process(tmp_path, ours):
    pid, asked = tmp_path / "pid", tmp_path / "asked"
    listed = f"open('{pid}').read()" if ours else os.getpid()
    program_double(
        tmp_path / "driver/nvidia-smi",
        f"if os.path.exists('{pid}'): print({listed}, ', 512 MiB', sep=''); open('{asked}', 'w')",
    )
    work = f"""
        open('{pid}.new', 'w').write(str(os.getpid())); os.rename('{pid}.new', '{pid}')
        while not os.path.exists('{asked}'): time.sleep(0.02)
        time.sleep(1 if {ours} else 0)
    """
    seen = subject(tmp_path, work, {"PATH": str(tmp_path / "driver")}).ask(
        "command", arguments=["--help"], lane="gpu"
    )
    assert (seen.device and (seen.device.lane, seen.device.known_by)) == (("gpu", "driver") if ours else None)


@pytest.mark.parametrize("arguments", [["--help"], ["--offline", "--help"]])
def test_the_offline_switch_is_given_once(tmp_path, arguments):
    seen = subject(tmp_path, SHOW, offline=["--offline"]).ask("command", arguments=arguments)
    assert json.loads(seen.stdout)["argv"] == ["--offline", "--help"]


def test_without_a_network_namespace_only_probes_run(tmp_path):
    tool = subject(tmp_path, SHOW, probes={"cache list": ["--dry-run"]}, surface=["surface"])
    for arguments in (["rm", "--help"], ["cache", "list", "--dry-run"], ["surface"]):
        assert tool.ask("command", arguments=arguments).status == 0
    assert "bubblewrap" in tool.refusal("command", arguments=["publish"])


def test_a_verb_cannot_alter_the_users_model(tmp_path, isolating):
    damage = "f = open(sys.argv[1], 'r+'); print(f.read()); f.truncate(0); os.remove(sys.argv[1])"
    tool = subject(tmp_path, damage, isolating)
    seen = tool.ask("command", arguments=["{model}"])
    assert (seen.status, seen.stdout, tool.model.read_bytes()) == (0, "weights\n", b"weights")


def test_the_private_copy_is_the_whole_model(tmp_path, isolating):
    first, _ = write_checkpoint(tmp_path / "model", shards=2)
    whole = sorted(file.name for file in first.parent.iterdir())
    (first.parent / "README.md").write_text("no part of it")
    wipe = """
        folder = os.path.dirname(sys.argv[1])
        for name in sorted(name for name in os.listdir(folder) if not name.startswith(".")):
            print(name); open(os.path.join(folder, name), "w").close()
    """
    seen = subject(tmp_path, wipe, isolating).ask("command", arguments=["{model}"], model=first)
    assert seen.stdout.split() == whole and all(file.stat().st_size for file in first.parent.iterdir())


def test_a_verb_cannot_reach_a_server_outside_its_namespace(tmp_path, isolating):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        connect = f"import socket; print(socket.socket().connect_ex({listener.getsockname()}) == 0)"
        assert subject(tmp_path, connect).ask("command", arguments=["--help"]).stdout == "True\n"
        assert subject(tmp_path, connect, isolating).ask("command", arguments=["publish"]).stdout == "False\n"


def test_a_crash_in_isolation_is_a_signal_and_not_a_refusal(tmp_path, isolating):
    tool = subject(tmp_path, "os.kill(os.getpid(), 9)", isolating)
    assert tool.ask("command", arguments=["go"]).status == -signal.SIGKILL


def test_placeholders_are_filled_once(tmp_path):
    tool = subject(tmp_path, "print(sys.argv[1], open(sys.argv[2]).read(), sys.argv[3])")
    seen = tool.ask("command", "say {model}", arguments=["-p={prompt}", "{input}", "{scratch}/o", "--help"])
    assert seen.stdout == f"-p=say {{model}} say {{model}} {tool.scratch}/o\n"


def test_a_script_is_identified_without_our_interpreter(tmp_path):
    tool = subject(tmp_path, "print('tool 1.2')", command=["{python}", "bin/tool"])
    assert (tool.engine.programs(), tool.engine.version()) == ([tmp_path / "bin/tool"], "tool 1.2")


@pytest.mark.parametrize(
    ("source", "environ", "settings", "why"),
    [
        ("", NO_TOOLS, {"command": ["absent"]}, "not on the PATH; install it, or set CRUX_MY_TOOL_BIN"),
        ("", {"CRUX_MY_TOOL_BIN": "/absent"}, {}, "CRUX_MY_TOOL_BIN does not lead to a program"),
        ("sys.exit('broken')", NO_TOOLS, {}, "status 1: broken"),
        ("", NO_TOOLS, {}, "printed nothing"),
        ("", NO_TOOLS, {"adapter": "lama"}, "no adapter named lama; .*llama.cpp"),
    ],
)
def test_an_engine_that_cannot_be_had_says_why(tmp_path, source, environ, settings, why):
    with pytest.raises(Unavailable, match=why):
        subject(tmp_path, source, environ, **settings).engine.version()
