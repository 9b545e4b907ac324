"""Writes the cases of the check `generated`: `make generated`. It asks no engine.

They are committed, since one seed gives other cases with another version of Hypothesis.
"""

import json
import re
from itertools import pairwise

from crux_contracts.documents.edit.emit import inline
from crux_contracts.echo.cases import GENERATED
from crux_contracts.echo.model import echo_model
from crux_contracts.echo.template import any_of, strings_in
from crux_contracts.fuzz.generating import generate
from crux_contracts.fuzz.generators.text import delimiters
from crux_contracts.fuzz.saving import yaml_lines
from crux_contracts.fuzz.sections import SCHEMA, SECTIONS
from crux_contracts.model.check import check_class
from crux_contracts.model.echo import EchoCases
from crux_contracts.model.steps import turns_of
from tests.support.echo import ours

HEADER = """\
# The cases of the check `generated`. Do not edit them: `make generated` writes this file from the generators
# of `fuzz`, with a fixed seed and the built-in templates. No build runs it. A name holds its case's digest.
"""
SEED, TRIED = 1, 60
COUNTS = {
    "replies": {"chat": 8, "responses": 1, "messages": 1, "ollama": 1},
    "prompts": {"chat": 3, "responses": 1, "messages": 1, "ollama": 1},
    "schemas": {"chat": 3, "responses": 1, "ollama": 1},
    "rolls": {"chat": 4, "completions": 1, "messages": 1, "ollama": 1},
    "sequences": {"chat": 3},
}
MOST_CHARACTERS = {"replies": 370, "prompts": 650, "schemas": 250, "rolls": 150, "sequences": 290}
"""A large case would fail for one bug, and so show nothing of its other parts."""
MOST_LETTERS = 1500
KINDS_OF_TEXT = (
    r"^$",
    r"^\s",
    r"\s$",
    r"\n",
    r"[\"']",
    r"\\",
    r"<",
    r"[][{}]",
    r"[^\x00-\x7f]",
    r"[^\x00-\uffff]",
)
MODELS = {name: echo_model(ours(name)) for name in ("xml", "json", "list")}
DELIMITERS = any_of([one for model in MODELS.values() for one in delimiters(model)])


def candidates(section, api):
    """A case that suits a format with bare strings suits the others. Those add their delimiters' prefixes."""
    found = []
    generate(section.name, MODELS["xml"], api, SEED, 3 * TRIED, found.append)
    for name in ("json", "list") if section.is_for_each_template else ():
        more = []
        generate(section.name, MODELS[name], api, SEED, TRIED, more.append)
        found += [one for one in more if "calls" not in one.get("says", ())]
    named = (section.named({"apis": [api], **one}) for one in found)
    return [one for one in named if is_cheap(section, one) and suits_any_server(section, one)]


def is_cheap(section, case):
    prompts = (one for step in case.get("steps", ()) for one in strings_in(step | {"with": None}))
    letters = sum(word.size for one in prompts for turn in turns_of(one) for word in turn)
    return letters <= MOST_LETTERS and len(json.dumps(case)) <= MOST_CHARACTERS[section.name]


def suits_any_server(section, case):
    """One format's delimiter may be plain text in another, or a tag that nothing tells from its own."""
    if any(DELIMITERS.search(one) for one in strings_in(case)):
        return False
    if case.get("sends", {}).get("frequency_penalty", 0) < 0:  # Its judge cannot always tell.
        return False
    if "limit" in case and ("calls" in case["says"] or "tools" in case.get("sends", ())):
        return False  # A grammar may want the call in other tokens than those that the limit counts.
    [read] = getattr(EchoCases.model_validate({"schema": SCHEMA, section.name: [case]}), section.name)
    is_sound = check_class(section.check)().mistake_in(read) is None
    return is_sound and all(MODELS[name].acts_out(read) for name in ("xml", "json"))


def traits(value, path=""):
    """Its keys, the kinds of its values, and which kind of item follows which."""
    if isinstance(value, dict):
        has_own_keys = path.endswith(("arguments", "properties", "parameters", "logit_bias", "$defs"))
        return {(path, dict)}.union(
            *(traits(one, f"{path}/{'*' if has_own_keys else k}") for k, one in value.items())
        )
    if isinstance(value, list):
        kinds = [one.get("role", next(iter(one), "")) for one in value if isinstance(one, dict)]
        own = {(path, min(len(value), 3)), *((path, pair) for pair in pairwise(kinds))}
        return own.union(*(traits(one, path) for one in value))
    if isinstance(value, str) and not path.endswith(("role", "type", "tool_choice")):
        return {(path, "text"), *((path, one) for one in KINDS_OF_TEXT if re.search(one, value))}
    return {(path, value if isinstance(value, str | bool | None) else type(value))}


def worth(new):
    """A key near the top, such as `limit`, is a kind of case, and one deep in a schema is a detail."""
    return sum(0.25 ** path.count("/") for path, _ in new)


def varied(section):
    """Each next case is the one that has the most that the earlier ones lack."""
    chosen, seen = [], set()
    for api, count in COUNTS[section.name].items():
        left = {one["name"]: (one, traits(one | {"name": ""})) for one in candidates(section, api)}
        for _ in range(count):
            case, its = left.pop(max(left, key=lambda name: worth(left[name][1] - seen)))
            chosen.append(case)
            seen |= its
    return chosen


def main():
    lines = [f"schema: {inline(SCHEMA)}"]
    for section in SECTIONS:
        lines += [
            "",
            f"{section.name}:",
            *(f"  {one}" for case in varied(section) for one in yaml_lines(case)),
        ]
    GENERATED.write_text(HEADER + "\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
