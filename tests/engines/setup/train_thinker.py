"""Teach a two-layer Qwen3 a few replies, with and without thinking: `python train_thinker.py FOLDER`.

It needs torch and transformers. The weights differ in their last bits between machines, so training ends
only when each token of each reply leads by a margin that no engine's rounding can undo.
"""

import copy
import itertools
import sys
from pathlib import Path

import tokenizers
import torch
import transformers
from thinker_lines import CONVERSATIONS, SYSTEM_PROMPTS, THOUGHT

MARGIN = 5.0
MAX_STEPS = 1500
END = "<|im_end|>"
IGNORED = -100


def make_tokenizer():
    """Qwen's own splitting, with merges for every word that the model meets."""
    words = [line for turns in CONVERSATIONS for turn in turns for line in turn]
    words += [*filter(None, SYSTEM_PROMPTS), THOUGHT, "system", "user", "assistant", "\n\n"]
    backend = transformers.Qwen2Tokenizer().backend_tokenizer
    backend.model = tokenizers.models.BPE()
    trainer = tokenizers.trainers.BpeTrainer(
        special_tokens=["<|endoftext|>", "<|im_start|>", END],
        initial_alphabet=tokenizers.pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    backend.train_from_iterator(words, trainer)
    backend.add_tokens(["<think>", "</think>"])
    template = Path(__file__).with_name("thinker.jinja").read_text()
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, eos_token=END, pad_token="<|endoftext|>", chat_template=template
    )


def lessons(tokenizer):
    """Each prompt with its reply as rows of ids, and as labels that leave the prompt out."""
    rows, labels = [], []
    for turns, system, thinks in itertools.product(CONVERSATIONS, SYSTEM_PROMPTS, (False, True)):
        messages = [{"role": "system", "content": system}] if system else []
        for asked, said in turns:
            messages += [{"role": "user", "content": asked}, {"role": "assistant", "content": said}]
        answer = messages.pop()["content"]
        prompt = tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, enable_thinking=thinks, return_dict=False
        )
        reply = tokenizer.encode(f"<think>\n{THOUGHT}\n</think>\n\n" * thinks + answer + END)
        rows.append(torch.tensor(prompt + reply))
        labels.append(torch.tensor([IGNORED] * len(prompt) + reply))
    pad = torch.nn.utils.rnn.pad_sequence
    return pad(rows, batch_first=True), pad(labels, batch_first=True, padding_value=IGNORED)


@torch.no_grad()
def least_lead(model, rows, labels):
    """By how much the right token beats the next best where it is closest, with the weights as stored."""
    stored = copy.deepcopy(model).bfloat16().float()
    taught = labels[:, 1:] != IGNORED
    logits, right = stored(rows).logits[:, :-1][taught], labels[:, 1:][taught].unsqueeze(1)
    return (logits.gather(1, right).squeeze(1) - logits.scatter(1, right, -torch.inf).amax(1)).min().item()


def train(folder):
    torch.manual_seed(1)
    torch.set_num_threads(1)
    tokenizer = make_tokenizer()
    config = transformers.Qwen3Config(
        vocab_size=len(tokenizer),
        hidden_size=128,
        intermediate_size=256,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        head_dim=32,
        max_position_embeddings=4096,
        bos_token_id=tokenizer.pad_token_id,
        eos_token_id=tokenizer.eos_token_id,
    )
    model = transformers.Qwen3ForCausalLM(config)
    rows, labels = lessons(tokenizer)
    optimizer = torch.optim.Adam(model.parameters(), lr=3e-3, betas=(0.9, 0.95))
    for step in range(1, MAX_STEPS + 1):
        optimizer.zero_grad()
        model(rows, labels=labels).loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        if step % 20 == 0 and least_lead(model, rows, labels) >= MARGIN:
            print(f"learnt in {step} steps")
            model.bfloat16().save_pretrained(folder)
            # apr reads a template only from tokenizer_config.json.
            tokenizer.save_pretrained(folder, save_jinja_files=False)
            return
    raise SystemExit(f"the model did not learn its replies in {MAX_STEPS} steps")


if __name__ == "__main__":
    train(sys.argv[1])
