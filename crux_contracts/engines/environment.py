"""What a child is told of the world: an allow-list of variables, a home of its own, and no credentials."""

import re
import site
from collections.abc import Mapping
from pathlib import Path

from crux_contracts.engines.device import Placement
from crux_contracts.engines.protocol import Setup
from crux_contracts.system.gpu import HIDING

_ALLOWED = re.compile(
    r"PATH|LANG|LC_[A-Z]+|TZ|PYTHONPATH|(DY)?LD_LIBRARY_PATH|(CUDA|ROCM|HIP)_(HOME|PATH)|CUDA_DEVICE_ORDER"
    r"|(CUDA|HIP|ROCR|GGML_VK)_VISIBLE_DEVICES|VK_DRIVER_FILES|VK_ICD_FILENAMES|HSA_OVERRIDE_GFX_VERSION"
    r"|(OMP|MKL|RAYON)_NUM_THREADS"
)
_FIXED = {
    "TERM": "dumb",
    "NO_COLOR": "1",
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
}
_ONE_THREAD = {"LLAMA_ARG_THREADS": "1", "OMP_NUM_THREADS": "1"}


def variable(engine: str, suffix: str) -> str:
    """`CRUX_LLAMA_CPP_BIN`, for `llama.cpp` and `BIN`."""
    return f"CRUX_{re.sub(r'[^A-Za-z0-9]', '_', engine).upper()}_{suffix}"


def passed_names(environ: Mapping[str, str]) -> list[str]:
    return environ.get("CRUX_PASS_ENV", "").replace(",", " ").split()


def child_environment(setup: Setup, folder: Path, placement: Placement) -> dict[str, str]:
    """Makes a home and a temporary folder in `folder`. `CRUX_PASS_ENV` names further variables to pass."""
    home, temporary = folder / ".home", folder / ".tmp"
    for made in (home, temporary):
        made.mkdir(parents=True, exist_ok=True)
    passed = passed_names(setup.environ)
    env = _FIXED | {"PYTHONUSERBASE": site.getuserbase()}  # `pip install --user` outlives the new home
    env |= {
        name: value for name, value in setup.environ.items() if name in passed or _ALLOWED.fullmatch(name)
    }
    env |= {"HOME": str(home), "TMPDIR": str(temporary)}
    if threads := setup.settings.threads:
        env |= {f"{library}_NUM_THREADS": str(threads) for library in ("OMP", "MKL", "RAYON")}
    return env | HIDING if placement.hides_gpus else env


def echo_environment(setup: Setup) -> dict[str, str]:
    """One thread, unless the user chose. More only wait for each other on so small a model, and where they
    share a core that makes a run a hundred times as long.
    """
    chosen = _ONE_THREAD if setup.settings.threads else setup.environ
    return {name: value for name, value in _ONE_THREAD.items() if name not in chosen}
