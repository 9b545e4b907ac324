"""What a model must write for a message, and which messages a template cannot write."""

import json

import pytest

from crux_contracts.echo.files import write_model
from crux_contracts.echo.guessing import guessed
from crux_contracts.echo.model import echo_model
from crux_contracts.echo.sources import as_files, read_templates
from crux_contracts.echo.turns import CALL, PLAIN, THOUGHT, tools_for, turn_of
from crux_contracts.errors import CannotJudge
from crux_contracts.model.echo import Said, SaidCall
from tests.support.echo import ours

CALLS = "{% for c in m.tool_calls or [] %}<tool_call>{{ c.function.name }} BODY</tool_call>{% endfor %}"
AS_JSON = CALLS.replace("BODY", "{{ c.function.arguments | tojson }}")


def source(turn="{{ m.content }}", opening=""):
    each = "{% for m in messages %}<|{{ m.role }}|>" + turn + "<|im_end|>{% endfor %}"
    return each + "{% if add_generation_prompt %}<|assistant|>" + opening + "{% endif %}"


def turn(said, *parts):
    return turn_of(guessed("t", source(*parts)), said, tools_for(said))


def arguments(each):
    return "{{ m.content }}" + CALLS.replace(
        "BODY", "{% for k, v in c.function.arguments | items %}" + each + "{% endfor %}"
    )


def call(**given):
    return Said(calls=[SaidCall(arguments=given)])


def test_our_formats_write_a_call_as_their_families_do():
    assert [turn_of(ours(name), CALL, tools_for(CALL)).text for name in ("json", "xml", "list")] == [
        '<tool_call>\n{"name": "look_up", "arguments": {"city": "Oslo"}}\n</tool_call>',
        "<tool_call>\n<function=look_up>\n<parameter=city>\nOslo\n</parameter>\n</function>\n</tool_call>",
        '[TOOL_CALLS][{"name": "look_up", "arguments": {"city": "Oslo"}}]',
    ]


def test_a_model_that_always_thinks_does_so_before_plain_text():
    found = turn(PLAIN, "{{ m.content }}", "<think>\n")
    assert (found.text, found.said.reasoning) == ("Let me see.\n</think>\n\nHello there.", "Let me see.")


def test_an_empty_thought_in_the_prompt_is_not_written_again():
    assert turn(PLAIN, "{{ m.content }}", "<think></think>").text == "Hello there."
    assert turn(THOUGHT, "{{ m.content }}", "<think></think>") is None


def test_text_is_never_bare_where_nothing_opens_a_thought():
    ended = "{% if m.reasoning_content %}{{ m.reasoning_content }}<said>{% endif %}{{ m.content }}"
    assert turn(PLAIN, ended).text == "Let me see.<said>Hello there."


def test_a_template_that_wants_arguments_as_text_gets_them():
    for body in ("{{ '' + c.function.arguments }}", "{{ c.function.arguments }}"):
        assert '{"city": "Oslo"}' in turn(CALL, "{{ m.content }}" + CALLS.replace("BODY", body)).text


def test_pythons_words_have_a_spelling_in_json():
    found = turn(call(a=True, b=["x"], c=None), arguments("{{ k }}={{ v }};"))
    assert "a=True;b=['x'];c=None;" in found.text
    assert 'a=true;b=["x"];c=null;' in found.in_json


@pytest.mark.parametrize(
    ("said", "written"),
    [
        (CALL, "{{ m.content }}"),
        (THOUGHT, "{{ m.content }}"),
        (
            Said(calls=2 * CALL.calls),
            "{{ m.content }}" + AS_JSON.replace("m.tool_calls or []", "(m.tool_calls or [])[:1]"),
        ),
        (CALL.but(content="First."), AS_JSON + "{{ m.content }}"),
        (call(a=None, b=1), arguments("{% if v is not none %}{{ k }}={{ v }}{% endif %}")),
        (call(a=[]), arguments("{{ k }}={{ v or '' }}")),
        (call(a=" x "), arguments("{{ k }}=[{{ v | trim }}]")),
        (call(a='say "hi"'), arguments('{{ k }}="{{ v }}"')),
        (Said(content="{call_start}"), "{{ m.content }}"),
    ],
    ids=[
        "no-calls",
        "no-reasoning",
        "one-call",
        "text-last",
        "no-null",
        "empty",
        "trimmed",
        "bare-quotes",
        "no-such-tag",
    ],
)
def test_a_message_that_no_parser_could_read_back_is_not_asked(said, written):
    assert turn(PLAIN, written).text == PLAIN.content
    assert turn(said, written) is None


def test_special_tokens_are_guessed_from_their_look():
    template = guessed("t", "{{ bos_token }}" + source("{{ m.content }}" + AS_JSON))
    assert (template.end, template.adds_start) == ("<|im_end|>", True)
    assert {"<|assistant|>", "<tool_call>", "</tool_call>"} <= set(template.tags)


@pytest.fixture
def checkpoint(tmp_path):
    folder = tmp_path / "My Model"
    folder.mkdir()
    added = {
        "<|im_end|>": True,
        "<|assistant|>": True,
        "<tool_call>": False,
        "<|unused|>": True,
        "<|base|>": True,
    }
    config = {
        "chat_template": source("{{ m.content }}" + AS_JSON),
        "eos_token": {"content": "<|base|>"},
        "added_tokens_decoder": {at: {"content": one, "special": added[one]} for at, one in enumerate(added)},
    }
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    return folder


def test_a_checkpoint_gives_its_own_tokens_and_needs_no_weights(checkpoint):
    [template], _ = read_templates(checkpoint.name, checkpoint.parent)
    assert (template.name, template.end, template.other_ends) == ("My-Model", "<|im_end|>", ["<|base|>"])
    assert ("<|assistant|>" in template.hidden, template.tags) == (True, ["<tool_call>"])
    assert "<|unused|>" not in template.special


def test_a_gguf_and_a_saved_copy_give_the_same_tokens(checkpoint, tmp_path):
    [template], _ = read_templates(str(checkpoint), tmp_path)
    for name, content in as_files(template).items():
        (tmp_path / "copy" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "copy" / name).write_bytes(content)
    gguf = write_model(echo_model(template), tmp_path / "echo")
    for named in ("copy", str(gguf)):
        [again], _ = read_templates(named, tmp_path)
        assert (again.source, again.end, again.tags[0]) == (template.source, template.end, "<tool_call>")
        assert "<|assistant|>" in again.hidden


def test_a_folder_names_the_files_that_it_passes_over(tmp_path):
    (tmp_path / "good.JINJA").write_bytes(b"\xef\xbb\xbf" + source().encode())
    (tmp_path / "broken.jinja").write_text("{% for %}")
    (tmp_path / "README.md").write_text("Not a template.")
    templates, passed_over = read_templates(".", tmp_path)
    assert [one.source for one in templates] == [source()]
    assert [why.partition(":")[0] for why in passed_over] == [
        "the template broken does not render one user message"
    ]


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("absent.jinja", None, "there is no template at absent.jinja"),
        ("built-in/yaml", None, "there is no template built-in/yaml"),
        ("empty.jinja", b"", "has no chat template"),
        ("plain.jinja", b"Hello", "leaves out the user's message"),
        ("latin.jinja", b"caf\xe9", "cannot be read"),
        ("model.gguf", b"GGUF", "cannot be read"),
        ("escape.jinja", b"{{ messages.__class__.__mro__[1] }}", "does not render"),
    ],
)
def test_a_source_that_is_no_template_says_why(tmp_path, name, content, said):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(CannotJudge, match=said):
        read_templates(name, tmp_path)
