"""However people lay the correspondence out, deriving loses none of their text and settles at once."""

import json
import random
import re

import pytest

from crux_contracts.measure.manifests import derive
from crux_contracts.project import paths
from tests.support.manifests import REASONS, Demo, data_of, leaf, surface

KEYS = ["a", "b", "c d", "on", "e", "1.10", "f", "g"]
TEXTS = ["why? no", "it's: odd", "a # sign", "café 🙂", "x, {y}", "plain words"]


class Writer:
    """Types a correspondence in a random mix of the styles that YAML allows."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.comments, self.anchors = [], {"reason": [], "answer": [], "answers": []}
        self.step = " " * self.random.choice([2, 4])

    def chance(self, share):
        return self.random.random() < share

    def comment(self, lead="  "):
        if not self.chance(0.25):
            return ""
        self.comments.append(f"# note {len(self.comments)}, with: - and [ '.")
        return lead + self.comments[-1]

    def own_line(self, indent):
        return [line for line in [self.comment(indent)] if line] + [""] * self.chance(0.1)

    def alias(self, kind):
        return (
            f"*{self.random.choice(self.anchors[kind])}" if self.anchors[kind] and self.chance(0.25) else ""
        )

    def anchor(self, kind):
        if not self.chance(0.3):
            return ""
        self.anchors[kind].append(f"{kind}-{len(self.anchors[kind])}")
        return f"&{self.anchors[kind][-1]} "

    def reason(self):
        text = "" if self.chance(0.1) else self.random.choice(TEXTS)
        quoted = (
            json.dumps(text, ensure_ascii=False) if self.chance(0.5) else "'" + text.replace("'", "''") + "'"
        )
        return self.alias("reason") or self.anchor("reason") + quoted

    def flow_answer(self):
        if alias := self.alias("answer"):
            return alias
        body = "{binary: b, args: {--json: -j}}" if self.chance(0.3) else f"{{none: {self.reason()} }}"
        return self.anchor("answer") + body

    def answer(self, engine, indent):
        inner = indent + self.step
        if self.chance(0.5):
            return [f"{indent}{engine}: {self.flow_answer()}{self.comment()}"]
        if self.chance(0.3):
            folded = [
                f"{inner}none: {self.random.choice(['>-', '|-'])}{self.comment()}",
                f"{inner}  so # long",
            ]
            return [f"{indent}{engine}:", *folded, f"{inner}  a reason"]
        return [f"{indent}{engine}:{self.comment()}", f"{inner}none: {self.reason()}{self.comment()}"]

    def entry(self, key, indent):
        engines = [name for name in ("hf", "ollama") if self.chance(0.9)]
        name = f"{self.random.choice(['key', 'verb'])}: '{key}'"
        pairs = self.random.sample([name, *["foreign: true"] * self.chance(0.3)], k=1)
        pairs += [] if name in pairs else [name]
        if self.chance(0.25):
            answers = (
                self.alias("answers") or "{" + ", ".join(f"{e}: {self.flow_answer()} " for e in engines) + "}"
            )
            gap = f",{self.comment()}\n{indent}   " if self.chance(0.4) else ", "
            return [f"{indent}- {{{gap.join(pairs)}, comparators: {answers} }}{self.comment()}"]
        lines = [
            f"{indent}{'  ' if index else '- '}{pair}{self.comment()}" for index, pair in enumerate(pairs)
        ]
        indent += "  "
        lines += self.own_line(indent)
        alias = self.alias("answers")
        if alias and self.chance(0.5):
            return [*lines, f"{indent}comparators: {alias}{self.comment()}"]
        if not (engines or alias):
            return lines
        body = [f"{indent}{self.step}<<: {alias}"] * bool(alias)
        body += [line for engine in engines for line in self.answer(engine, indent + self.step)]
        return [*lines, f"{indent}comparators: {self.anchor('answers')}".rstrip(), *body]

    def file(self):
        keys = self.random.sample(KEYS, self.random.randint(1, 6))
        indent = self.random.choice(["", "  "])
        lines = [*self.own_line(""), "schema: crux-verb-correspondence/v1"]
        if self.chance(0.7):
            lines += (
                ["surface: {leaves: 3}"] if self.chance(0.5) else ["surface:", "  leaves: 3" + self.comment()]
            )
        lines += (
            ["engines: [hf, ollama]"]
            if self.chance(0.5)
            else ["engines:", "- hf" + self.comment(), "- ollama"]
        )
        lines += [f"verbs:{self.comment()}"]
        for key in keys:
            lines += self.own_line(indent) + self.entry(key, indent)
        text = "\n".join(lines + self.own_line("")) + "\n" * self.chance(0.8)
        text = text.replace("\n", self.random.choice(["\n", "\r\n"]))
        return text, self.random.choice(["utf-8", "utf-8", "utf-8-sig", "utf-16"])


def answers(content):
    """Each answer that someone wrote, by verb and engine."""
    return {
        (entry.get("key") or entry["verb"], engine): answer
        for entry in data_of(content)["verbs"]
        for engine, answer in entry.get("comparators", {}).items()
        if answer != {"none": ""}
    }


def check_seed(seed, root):
    writer = Writer(seed)
    text, encoding = writer.file()
    keys = [key for key in KEYS if writer.chance(0.7)] or ["a"]
    engines = "engines: {llama.cpp: {pin: b1}}\n" * writer.chance(0.4)
    demo = Demo(root, None, engines + REASONS.replace("'*'", "'[a-e]*'") * writer.chance(0.6))
    demo.write("new.json", json.dumps(surface(*(leaf(key, foreign=writer.chance(0.3)) for key in keys))))
    demo.write(paths.CORRESPONDENCE, text.encode(encoding))

    report = derive(root, surface_file=root / "new.json")

    assert report.verdict == "pass", report.findings
    content = demo.read(paths.CORRESPONDENCE)
    after, kept = content.decode(encoding), answers(content)
    assert after.encode(encoding) == content
    assert [comment for comment in writer.comments if after.count(comment) != text.count(comment)] == []
    assert set(re.findall("\r?\n", after)) == set(re.findall("\r?\n", text))
    assert sorted(entry.get("key") or entry["verb"] for entry in data_of(content)["verbs"]) == sorted(keys)
    said = " ".join(finding.message for finding in report.findings if finding.rule == "verb-removed")
    for (key, engine), answer in answers(text.encode(encoding)).items():
        if key in keys:
            assert kept[key, engine] == answer
        else:
            assert f"`{key}`" in said
            assert answer.get("none", "`b` (--json as -j)") in said
    settled = demo.files()
    assert derive(root, surface_file=root / "new.json", check=True).verdict == "pass"
    assert derive(root, surface_file=root / "new.json").details["written"] == []
    assert demo.files() == settled


@pytest.mark.parametrize("seed", range(120))
def test_derive_is_idempotent_and_loses_no_human_text(seed, tmp_path):
    check_seed(seed, tmp_path)
