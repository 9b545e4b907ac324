"""A project whose subject and tiny models are test doubles."""

import json
import sys

import numpy as np

from crux_contracts.model.tiny import Recipe, tools_for
from crux_contracts.plan.recipes import recipe_digest, recipes_of
from tests.support import tiny_double
from tests.support.maker_double import PROMPT_TOKENS, REPLY_TOKENS, logits
from tests.support.measuring import Lab, tiny_gguf
from tests.support.tiny_double import MARK, WORDS


def put_tiny_model(models, family, quant="F32", recipe=None):
    folder, reference = models / f"{family}-{quant}".lower(), logits(family)
    (folder / "control").mkdir(parents=True, exist_ok=True)
    for file, table in (("model.gguf", reference), ("control/model.gguf", logits("damaged"))):
        (folder / file).write_bytes(tiny_gguf(family + quant) + MARK + json.dumps(table.tolist()).encode())
    np.save(folder / "reference.npy", reference)
    note = {"schema": "crux-tiny-model/v1", "family": family, "quant": quant, "control": "rope-base"}
    note |= {"prompt": (WORDS * 3)[:PROMPT_TOKENS], "words": {word: at for at, word in enumerate(WORDS)}}
    note |= {"reply": [WORDS[at] for at in reference[-REPLY_TOKENS:].argmax(1)], "made_with": "a double"}
    made_from = Recipe(**recipe) if recipe else recipes_of(None)[family]
    note |= {
        "recipe": recipe_digest(made_from, None),
        "files": [*(one.name for one in folder.iterdir()), "tiny.json"],
    }
    note["tools"] = {role: {"command": "0" * 64} for role in tools_for(quant)}
    note["untracked"] = {role: {} for role in tools_for(quant)}
    (folder / "tiny.json").write_text(json.dumps(note))
    return folder


class TinyLab(Lab):
    """It owes llama in F32, which it holds."""

    def __init__(self, folder, monkeypatch, cli):
        super().__init__(folder, monkeypatch, cli)
        self.build("ours")
        command = [
            sys.executable,
            "-S",
            tiny_double.__file__,
            str(self.folder / "ours.json"),
            "{model}",
            "{port}",
        ]
        self.config["subject"] |= {"adapter": "openai", "command": command}
        self.config |= {"engines": {}, "models": {}, "tiny_models": {}}
        self.profile["verbs"] = []
        self.llama = put_tiny_model(self.models, "llama")
        self.owe(families=["llama"])

    def owe(self, **options):
        self.profile["checks"] = [{"architectures": options}]
        self.save()

    def gate(self):
        """Measures first."""
        self.save()
        self.run("derive")
        self.measure()
        return self.run("gate")

    def verdicts(self):
        return {one["id"].split("/", 2)[2]: one["verdict"] for one in self.run("plan").json["cells"]}
