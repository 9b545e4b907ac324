"""Speed, memory and accuracy on a real llama-server."""

import shlex
import shutil

import gguf
import pytest

from tests.support.engines import real_model
from tests.support.manual import REPOSITORY
from tests.support.servers import llama_server, proxy, serving

pytestmark = pytest.mark.engines

SMALL = ("-c", "2048")


def test_a_model_with_one_tensor_zeroed_fails_max_drop(cli, tmp_path):
    healthy, zeroed = llama_server(flags=SMALL), shutil.copyfile(real_model(), tmp_path / "zeroed.gguf")
    model = gguf.GGUFReader(zeroed, "r+")
    next(one for one in model.tensors if one.name == "blk.2.ffn_down.weight").data[...] = 0
    model.data.flush()
    damaged = [str(zeroed) if word == str(real_model()) else word for word in healthy]
    dataset = [
        "--dataset",
        REPOSITORY / "examples/easy-questions.csv",
        "--max-drop",
        "0.05",
        "--parallel",
        "4",
    ]
    targets = [shlex.join(damaged), "--against", shlex.join(healthy)]
    result = cli("check", *targets, "--only", "dataset", *dataset, "--format", "json")
    [figure] = result.json["figures"]
    assert (result.code, figure["baseline"] >= 75, figure["value"] < 60) == (1, True, True)


@pytest.mark.parametrize(
    ("fault", "check", "case"),
    [
        pytest.param("first-token-late", "speed", "first-token-short", marks=pytest.mark.timed),
        ("memory-grows", "memory", "peak"),
    ],
)
def test_a_slower_or_larger_server_is_caught(cli, shared, fault, check, case):
    with serving(llama_server(flags=SMALL)) as upstream:
        faulty, healthy = (shlex.join(proxy(upstream, name)) for name in (fault, None))
        result = cli(
            "check", faulty, "--against", healthy, "--only", check, "--fail-fast", "--format", "json"
        )
    assert [one["case"] for one in result.json["checks"] if one["verdict"] == "RED"] == [case]


@pytest.mark.timed
def test_the_llama_cpp_adapter_is_measured_against_itself(request):
    model, program = real_model(), llama_server()[0].replace("llama-server", "llama-cli")
    pair = request.getfixturevalue("pair")  # It has a folder of models of its own.
    for file in pair.models.iterdir():
        file.unlink()
    (pair.models / "a.gguf").symlink_to(model)
    engine = {"adapter": "llama.cpp", "command": [program], "threads": 1}
    pair.config["subject"] |= engine | {"version": "1.0.0-dev"}
    pair.config["engines"]["old"] = engine | {"pin": "version"}
    pair.profile["checks"] = [{"speed": {"measures": ["decode-early"], "max_slowdown": 2}}, "memory"]
    result = pair.gate()
    assert (result.code, [one["rule"] for one in result.json["findings"]]) == (1, ["baseline-is-subject"])
    rate, peak, _growth = result.json["figures"]
    assert (rate["value"] > 1, peak["value"] > 140) == (True, True)
