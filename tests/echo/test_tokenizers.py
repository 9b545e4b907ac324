"""The check `tokenizer`: its models, its verdicts on a test double, and what it finds in llama.cpp."""

import json
import shlex
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from crux_contracts.echo.tokenizing.corpus import CASES, MARK
from crux_contracts.echo.tokenizing.gguf_form import read_form
from crux_contracts.echo.tokenizing.kinds import COMMON, SPACE
from crux_contracts.echo.tokenizing.library import Reference, Untestable
from crux_contracts.echo.tokenizing.model import tokenizer_model
from crux_contracts.echo.tokenizing.sources import Source, read_tokenizers
from crux_contracts.errors import CannotJudge
from crux_contracts.model.config import ModelSelector
from crux_contracts.release.weakenings.profiles import _takes_all
from crux_contracts.setup.check_tokenizers import chosen_tokenizers
from crux_contracts.setup.targets import SUBJECT, Target, draft_for
from tests.support.cases import judged_counterexamples, with_replies
from tests.support.echo import cases, llama_cpp, unmet

DOUBLE = [
    sys.executable,
    str(Path(__file__).parents[1] / "support/tokenizer_double.py"),
    "{checkpoint}",
    "{port}",
]
OF_GGUFS = Target.parse(SUBJECT, "server {model} {port}")
BYTE_LEVEL = [one.name for one in COMMON if one.is_byte_level]
BY_SPACES = {"type": "Sequence", "pretokenizers": [{"type": "WhitespaceSplit"}]}
FIRST_ONLY = {"type": "Metaspace", "replacement": SPACE, "prepend_scheme": "first", "split": False}


def ours(name, **changes):
    """With no word of its kind, as a checkpoint has it."""
    [source] = read_tokenizers(f"built-in/{name}", Path())[0].values()
    return Source("mine", json.dumps(json.loads(source.text) | changes))


def for_gguf(source):
    return tokenizer_model(source, is_for_gguf=True)


def checkpoint(folder, source):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "tokenizer.json").write_text(source.text)
    return str(folder)


def on_the_double(*words):
    target = replace(Target.parse(SUBJECT, shlex.join([*DOUBLE, *words])), apis=("chat", "completions"))
    models = {"ours": {"template": "built-in/llama-bpe", "tokenizer": True}}
    draft = draft_for(target, None, {"tokenizer": {}}, models=models)
    results = with_replies(draft)
    return {one.case.partition("/")[2]: one for one in results}


@pytest.mark.parametrize("name", BYTE_LEVEL)
def test_each_of_our_vocabularies_tells_its_pre_tokenizer_from_every_other(name):
    model = for_gguf(ours(name))
    texts = [text for case in CASES for text in model.texts(case)["texts"]]
    others = [one for one in COMMON if one.is_byte_level and one.name != name]
    wrong = [model.form.kind._replace(takes_whole_words=not model.form.kind.takes_whole_words), *others]
    assert (model.form.kind.name, model.left_out) == (name, 0)
    for kind in wrong:
        other = Reference(model.form._replace(kind=kind).text())
        assert any(other.ids(one) != model.ids(one) for one in texts), kind.name


def test_a_pre_tokenizer_is_known_by_what_it_does_and_not_by_how_it_is_written():
    steps = [
        {"type": "Digits", "individual_digits": True},
        {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True},
    ]
    model = for_gguf(ours("qwen2", pre_tokenizer={"type": "Sequence", "pretokenizers": steps}))
    assert model.form.kind.name == "smollm"


@pytest.mark.parametrize("name", ["llama-bpe", "sentencepiece"])
def test_a_gguf_that_we_write_is_read_as_the_same_tokenizer(name, tmp_path):
    model = for_gguf(ours(name))
    again, text = Reference(read_form(model.write(tmp_path)).text()), f" The  ferry🚢<|turn|>1234{MARK}"
    assert again.ids(text, with_special=True) == model.reference.ids(text, with_special=True)


def test_texts_on_which_a_gguf_would_differ_are_left_out_only_for_a_gguf():
    source = ours("qwen2", normalizer={"type": "Replace", "pattern": {"String": "ferry"}, "content": "boat"})
    assert for_gguf(source).texts("words")["left_out"] == 1
    assert tokenizer_model(source, is_for_gguf=False).left_out == 0


def test_a_case_that_has_no_text_left_is_named(tmp_path):
    source = ours("qwen2", normalizer={"type": "Replace", "pattern": {"Regex": "[Éп]"}, "content": "e"})
    [note] = chosen_tokenizers([checkpoint(tmp_path / "mine", source)], ["tokenizer"], OF_GGUFS).notes
    assert note.endswith(": capitals")
    assert not chosen_tokenizers([], ["tokenizer"], OF_GGUFS).notes


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"pre_tokenizer": BY_SPACES}, "unlike any pre-tokenizer"),
        ({"normalizer": {"type": "Prepend", "prepend": "a"}}, "most of our texts"),
        ({"model": {"type": "WordLevel", "vocab": {"a": 0}, "unk_token": "a"}}, "it is WordLevel"),
        ({"model": 5}, "cannot read it"),
    ],
)
def test_a_tokenizer_that_no_gguf_can_state_is_never_sent(changes, said, tmp_path):
    with pytest.raises(Untestable, match=said):
        for_gguf(source := ours("qwen2", **changes))
    named = [checkpoint(tmp_path / "mine", source)]
    found = chosen_tokenizers(named, [], OF_GGUFS)
    assert (found.models, said in found.notes[0]) == ({}, True)
    with pytest.raises(CannotJudge, match=said):
        chosen_tokenizers(named, ["tokenizer"], OF_GGUFS)


@pytest.mark.parametrize(
    ("named", "target", "said"),
    [
        (["built-in/json"], OF_GGUFS, "no tokenizer comes with built-in/json"),
        (["absent.gguf"], OF_GGUFS, "there is no tokenizer at absent.gguf"),
        ([], Target.parse(SUBJECT, "server model.gguf {port}"), "models of its own"),
    ],
)
def test_asking_for_the_check_with_no_tokenizer_is_an_error(named, target, said):
    with pytest.raises(CannotJudge, match=said):
        chosen_tokenizers(named, ["tokenizer"], target)


def test_two_tokenizers_of_one_name_are_refused(tmp_path):
    named = [checkpoint(tmp_path / one / "mine", ours(one)) for one in ("qwen2", "smollm")]
    with pytest.raises(CannotJudge, match="have one name"):
        chosen_tokenizers(named, [], OF_GGUFS)


def test_a_template_does_not_stand_in_for_its_tokenizer_in_a_release():
    assert not _takes_all(ModelSelector(template="a"), ModelSelector(template="a", tokenizer=True))


@pytest.mark.parametrize("way", [(), ("no-route",)])
def test_a_right_server_passes_and_each_case_refuses_its_counterexample(way):
    results = on_the_double(*way)
    assert {one.word for one in results.values()} == {"GREEN"}
    assert set(results) == {*CASES, "in-a-prompt", "start-token"}
    outcomes = [outcome for one in results.values() for outcome in judged_counterexamples(one).values()]
    assert [(one.measured, one.correct) for one in outcomes] == [(True, False)] * len(results)


@pytest.mark.parametrize("way", [(), ("no-route",)])
def test_a_failure_shows_a_small_text_and_both_splits(way):
    results = on_the_double("cuts-digits", "no-start", *way)
    assert {name for name, one in results.items() if one.word == "RED"} == {
        "digits",
        "in-a-prompt",
        "start-token",
    }
    assert "splits '111' as '11│1', and the library as '111'" in results["digits"].why


def test_an_error_is_red_and_a_model_that_reads_nothing_back_is_no_pass():
    results = on_the_double("no-emoji", "says-hello")
    found = {name: one.word for name, one in results.items() if one.word != "GREEN"}
    assert found == {"emoji": "RED", "in-a-prompt": "INCONCLUSIVE"}


def test_the_gate_judges_the_stored_ids_with_no_library_and_sees_a_changed_tokenizer(
    cli, tmp_path, monkeypatch
):
    subject = {
        "name": "server",
        "adapter": "openai",
        "command": DOUBLE,
        "version": "1.0.0",
        "source": "elsewhere",
    }
    project = {"schema": "crux-project/v1", "subject": subject, "hosts": {"box": {"backend": "cpu"}}}
    project["models"] = {"mine": {"template": "mine", "tokenizer": True}}
    contract = {"schema": "crux-release-readiness/v1", "default": "smoke"}
    contract["profiles"] = {"smoke": {"verbs": [], "checks": ["tokenizer"]}}
    contract["unproven"] = [{"proof": "build", "reason": "A test double."}]
    (tmp_path / "contracts").mkdir()
    (tmp_path / "crux.yaml").write_text(json.dumps(project))
    (tmp_path / "contracts/release-readiness.yaml").write_text(json.dumps(contract))
    checkpoint(tmp_path / "mine", ours("sentencepiece"))
    assert [cli("-C", tmp_path, command).code for command in ("derive", "measure")] == [0, 0]
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    assert cli("-C", tmp_path, "gate").code == 0

    [file] = tmp_path.glob("evidence/receipts/*/*.jsonl")
    receipts = [json.loads(line) for line in file.read_bytes().splitlines()]
    [receipt] = [one for one in receipts if one["cell"].endswith("digits")]
    receipt["observations"]["server"]["exchanges"][0]["body"] = '{"tokens": [7]}'
    file.write_text("".join(json.dumps(one) + "\n" for one in receipts))
    assert {one["cell"] for one in cli("-C", tmp_path, "gate", "--format", "json").errors} == {
        receipt["cell"]
    }
    (tmp_path / "mine/tokenizer.json").write_text("{}")
    assert "template-changed" in cli("-C", tmp_path, "gate", "--format", "json").rules


@pytest.mark.engines
def test_the_current_llama_cpp_ignores_two_things_that_a_gguf_says_of_its_tokenizer(cli, tmp_path):
    composing = checkpoint(tmp_path / "composing", ours("qwen2", normalizer={"type": "NFC"}))
    first = checkpoint(tmp_path / "first", ours("sentencepiece", normalizer=None, pre_tokenizer=FIRST_ONLY))
    named = ["--template", composing, "--template", first, "--only", "tokenizer", "--api", "chat"]
    result = cli("check", llama_cpp(), *named, "--format", "json")
    failed = {name.removeprefix("tokenizer/tokenizer-") for name in unmet(result)}
    assert {"composing/chat/normal-forms", "first/chat/special-tokens"} <= failed
    assert cases(result)["tokenizer/tokenizer-composing/chat/in-a-prompt"]["verdict"] == "GREEN"
