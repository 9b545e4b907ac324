"""A toy language model, and the program that this project releases. Edit it, and the gate refuses."""

import random
from collections import Counter, defaultdict
from itertools import pairwise

import click

from crux_contracts.click_surface import role, surface_command

VERSION = "0.1.0"
CORPUS = "a gate needs proof . proof comes from runs . runs leave receipts . receipts are proof ."


def next_words() -> dict[str, Counter[str]]:
    """The model: how often each word follows each other."""
    counts = defaultdict[str, Counter[str]](Counter)
    for word, following in pairwise(CORPUS.split()):
        counts[word][following] += 1
    return counts


def generate(prompt: str, max_words: int, seed: int | None = None) -> str:
    words, model, chance = prompt.lower().split(), next_words(), random.Random(seed)
    for _ in range(max_words):
        if not words or words[-1] not in model:
            raise click.ClickException("the prompt must end in a word that `vocab` lists")
        choices = model[words[-1]]
        words.append(choices.most_common()[0][0] if seed is None else chance.choice(list(choices.elements())))
        if words[-1] == ".":
            break
    return " ".join(words)


@click.group()
@click.version_option(VERSION, message="toy %(version)s")
def cli() -> None:
    """A toy language model."""


@cli.command()
@role("prompt", "prompt")
@role("seed", "sampling", kind="seed")
@click.argument("prompt")
@click.option("--max-words", default=16, help="Stop after this many words.")
@click.option("--seed", type=int, help="Sample with this seed, and do not take the likeliest word.")
def complete(prompt: str, max_words: int, seed: int | None) -> None:
    """Finish a sentence."""
    click.echo(generate(prompt, max_words, seed))


@cli.command()
@click.option("--count", is_flag=True, help="Print only how many there are.")
def vocab(count: bool) -> None:
    """List the words that the model knows."""
    words = sorted(next_words())
    click.echo(len(words) if count else " ".join(words))


@cli.command()
def check() -> None:
    """Fail unless the model gives a known answer."""
    if (answer := generate("a gate", 16)) != "a gate needs proof .":
        raise click.ClickException(f"wrong answer: {answer}")
    click.echo("ok")


cli.add_command(surface_command(name="toy", version=VERSION))

if __name__ == "__main__":
    cli()
