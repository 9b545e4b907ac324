import json

import gguf
import pytest

from crux_contracts.engines.protocol import Unavailable
from crux_contracts.engines.template import default_system_prompt, render
from tests.support.engines import job

TURNS = "{% for m in messages %}[{{ m.role }}]{{ m.content }}{{ eos_token }}{% endfor %}"
WITH_DEFAULT = "{% if messages[0].role != 'system' %}[system]Be kind.{{ eos_token }}{% endif %}" + TURNS


def asking(folder, template, **fields):
    writer = gguf.GGUFWriter(folder / "m.gguf", "llama")
    writer.add_token_list(["</s>", "a"])
    writer.add_eos_token_id(0)
    if template:
        writer.add_chat_template(template)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return job("serve", "Hi", model=folder / "m.gguf", **fields)


@pytest.mark.parametrize(("thinking", "switch"), [("on", "True"), ("off", "False"), (None, "")])
def test_the_files_own_template_gets_its_end_token_and_the_thinking_switch(tmp_path, thinking, switch):
    asked = asking(tmp_path, TURNS + "{{ enable_thinking }}", thinking=thinking)
    assert render(asked, asked.messages) == f"[user]Hi</s>{switch}"


@pytest.mark.parametrize(("template", "prompt"), [(WITH_DEFAULT, "Be kind."), (TURNS, None), (None, None)])
def test_the_default_system_prompt(tmp_path, template, prompt):
    assert default_system_prompt(asking(tmp_path, template)) == prompt


@pytest.mark.parametrize(
    ("template", "why"),
    [
        (None, "holds no chat template"),
        ("{% for", "does not render"),
        ("{{ raise_exception('roles must alternate') }}", "roles must alternate"),
        ("{{ messages.clear() }}", "unsafe"),
    ],
)
def test_a_template_that_cannot_be_used_is_a_refusal(tmp_path, template, why):
    asked = asking(tmp_path, template)
    with pytest.raises(Unavailable, match=why):
        render(asked, asked.messages)


@pytest.mark.parametrize(
    ("template", "prompt"),
    [
        ("{% for m in messages %}{% generation %}<{{ m.content }}>{% endgeneration %}{% endfor %}", "<Hi>"),
        ("a {%- generation -%} b {%- endgeneration -%} c", "abc"),
        ("{% if tools is not none or documents is not none %}extra{% endif %}plain", "plain"),
    ],
)
def test_what_transformers_gives_a_template_is_there(tmp_path, template, prompt):
    asked = asking(tmp_path, template)
    assert render(asked, asked.messages) == prompt


@pytest.mark.parametrize("end_token", ["</s>", {"content": "</s>"}])
def test_a_checkpoint_has_its_template_beside_its_weights(tmp_path, end_token):
    (tmp_path / "tokenizer_config.json").write_text(
        json.dumps({"chat_template": TURNS, "eos_token": end_token})
    )
    asked = job("serve", "Hi", model=tmp_path / "model.safetensors")
    assert render(asked, asked.messages) == "[user]Hi</s>"
