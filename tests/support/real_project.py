"""A project that gates a real engine on the real SmolLM2 files, through the command line."""

from crux_contracts.digest import digest_file
from tests.support.engines import need_engine, real_model, real_source
from tests.support.measuring import prompt, stored_receipts
from tests.support.parity import put

VERSIONS = {"llama.cpp": "9222", "ollama": "0.24.0", "apr": "0.72.3"}
NAME = "smollm2-135m-instruct"


class RealProject:
    def __init__(self, root, cli, subject, quants=("q8_0",), **settings):
        need_engine(subject)
        self.root, self._cli = root, cli
        self.files = {quant: real_model(quant=quant) for quant in quants}
        self.digests = {quant: digest_file(file) for quant, file in self.files.items()}
        self.config = {
            "schema": "crux-project/v1",
            "subject": {"name": subject, "version": VERSIONS[subject], "source": "elsewhere", "threads": 1}
            | settings,
            "hosts": {"box": {"backend": "cpu"}},
            "models": {quant: {"file": file.name} for quant, file in self.files.items()},
        }
        self.profile = {"verbs": ["serve"], "corroboration": "oracle", "engines": []}
        self.texts = {}

    def with_reference(self):
        need_engine("hf")
        self.config["engines"] = {"hf": {"pin": "transformers", "threads": 1}}
        sources = {digest: {"hf": real_source()._asdict()} for digest in self.digests.values()}
        put(self.root / "evidence/crux/hf-sources.yaml", {"schema": "crux-hf-sources/v1", "sources": sources})
        return self

    def run(self, *arguments):
        capital = prompt("capital", "What is the capital of France?", "Paris", control=True, negative="Lyon.")
        readiness = {
            "schema": "crux-release-readiness/v1",
            "default": "all",
            "profiles": {"all": self.profile},
        }
        prompts = {"schema": "crux-prompts/v1", "prompts": [capital | {"verbs": ["run", "chat", "serve"]}]}
        put(self.root / "crux.yaml", self.config)
        put(self.root / "contracts/release-readiness.yaml", readiness)
        put(self.root / "contracts/prompts.yaml", prompts | {"texts": self.texts})
        return self._cli("-C", self.root, *arguments, "--format", "json")

    def receipts(self):
        """The last attempt at each cell."""
        return {one["cell"]: one for one in stored_receipts(self.root / "evidence/receipts")}
