"""Runs an encoder in transformers, in an interpreter that need not have this package.

It reads a request from the JSON file of its last argument but one, and writes the reply to the last.
"""

import json
import sys
from pathlib import Path
from typing import Any

_POOLINGS = {"mean_tokens": "mean", "cls_token": "cls", "lasttoken": "last"}
_PLAIN_MODULES = ("Transformer", "Pooling", "Normalize")


def _stated_pooling(source: str) -> str | None:
    """As sentence-transformers keeps it."""
    from transformers.utils import cached_file

    def read(name: str) -> Any:
        file = cached_file(source, name, _raise_exceptions_for_missing_entries=False)
        return json.loads(Path(file).read_bytes()) if file else {}

    modules = {one["type"].rpartition(".")[2]: one["path"] for one in read("modules.json")}
    if others := [name for name in modules if name not in _PLAIN_MODULES]:
        raise ValueError(f"it has the module {others[0]} of sentence-transformers, which we do not run")
    config = read(f"{modules['Pooling']}/config.json") if "Pooling" in modules else {}
    modes = [name.removeprefix("pooling_mode_") for name, is_on in config.items() if is_on is True]
    modes = [one for one in modes if one != "include_prompt"]
    return _POOLINGS.get(modes[0]) if len(modes) == 1 else None


def _reference(ask: dict[str, Any]) -> dict[str, Any]:
    import torch
    import transformers

    source = ask["source"]
    config = transformers.AutoConfig.from_pretrained(source, trust_remote_code=False)
    reranks = any(name.endswith("ForSequenceClassification") for name in config.architectures or ())
    if reranks and (config.num_labels != 1 or ask["pooling"]):
        raise ValueError("a reranker must give one score, and takes no --pooling")
    pooling = None if reranks else ask["pooling"] or _stated_pooling(source)
    if not (reranks or pooling):
        raise ValueError("it does not say how it is pooled; add --pooling")
    kind = transformers.AutoModelForSequenceClassification if reranks else transformers.AutoModel
    whole, damaged = (
        kind.from_pretrained(source, num_hidden_layers=layers, trust_remote_code=False).float().eval()
        for layers in (config.num_hidden_layers, config.num_hidden_layers - 1)
    )
    tokenizer = transformers.AutoTokenizer.from_pretrained(source, trust_remote_code=False)

    def values(model: Any, given: dict[str, Any]) -> list[float]:
        with torch.no_grad():
            output = model(**given)
        if not reranks:
            states = output.last_hidden_state[0]
            vector = {"mean": states.mean(0), "cls": states[0], "last": states[-1]}[pooling or ""]
        found = output.logits[0] if reranks else vector / vector.norm()
        return [float(f"{one:.6g}") for one in found.tolist()]

    results = []
    for text in ask["texts"]:
        given = dict(tokenizer(*[ask["query"]] * reranks, text, return_tensors="pt"))
        row = {"text": text, "ids": given["input_ids"][0].tolist()}
        row |= {"values": values(whole, given), "control": values(damaged, given)}
        if reranks and "token_type_ids" in given:
            row["one_segment"] = values(whole, given | {"token_type_ids": given["token_type_ids"] * 0})
        results.append(row)
    task = {"task": "rerank", "query": ask["query"]} if reranks else {"task": "embed"}
    return {**task, "made_with": f"transformers {transformers.__version__}", "results": results}


def main() -> None:
    try:
        reply = _reference(json.loads(Path(sys.argv[-2]).read_bytes()))
    except ImportError as error:
        reply = {"lacks": str(error)}
    except (OSError, ValueError) as error:
        reply = {"error": str(error)}
    Path(sys.argv[-1]).write_text(json.dumps(reply))


if __name__ == "__main__":
    main()
