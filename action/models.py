"""`name` says where the models are kept and under which key they are cached. `fetch` downloads them."""

import hashlib
import os
import sys
from pathlib import Path

from huggingface_hub import hf_hub_download
from runner import append, given


def listed() -> list[list[str]]:
    models = [line.strip().split(maxsplit=2) for line in given("MODELS").splitlines() if line.strip()]
    if any(len(model) != 3 for model in models):
        sys.exit("error: each line of `models` must be `OWNER/NAME REVISION FILE`")
    if len({file for _, _, file in models}) < len(models):
        sys.exit("error: two lines of `models` name the same FILE, and one would replace the other")
    return sorted(models)


def main() -> None:
    folder, models = Path(os.environ["RUNNER_TEMP"], "crux-models"), listed()
    if sys.argv[1] == "name":
        key = hashlib.sha256(repr(models).encode()).hexdigest()
        append("GITHUB_OUTPUT", f"folder={folder}\nkey=crux-models-{key}")
        append("GITHUB_ENV", f"CRUX_MODELS={folder}")
        return
    for repository, revision, file in models:
        try:
            hf_hub_download(repository, file, revision=revision, local_dir=folder)
        except (OSError, ValueError) as error:  # the hub's own errors are of these kinds
            sys.exit(f"error: cannot fetch {file} from {repository}: {' '.join(str(error).split())}")


if __name__ == "__main__":
    main()
