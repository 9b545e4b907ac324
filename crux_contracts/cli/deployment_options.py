"""The options of `check` for a server behind a gateway, or one that is in use."""

from pathlib import Path

import click

from crux_contracts.cli.common import stacked

_ABOVE_ZERO = click.FloatRange(0, min_open=True)

gateway_options = stacked(
    click.option(
        "--header",
        "headers",
        metavar="'NAME: ${VARIABLE}'",
        multiple=True,
        help="Send this header to the server. Its value is kept secret. It can be repeated.",
    ),
    click.option(
        "--against-header",
        "against_headers",
        metavar="HEADER",
        multiple=True,
        help="The same for --against, which gets none of the server's.",
    ),
    click.option(
        "--ca-file", metavar="FILE", type=click.Path(path_type=Path), help="Trust these certificates too."
    ),
    click.option("--extra", metavar="JSON", help="Fields to add to the body of every request."),
    click.option(
        "--context",
        type=click.IntRange(1),
        metavar="N",
        help="The context size in tokens, if the server does not state it.",
    ),
)
"""`fuzz` takes only these. The others are for a real model."""

deployment_options = stacked(
    gateway_options,
    click.option(
        "--gentle", is_flag=True, help="Send only what is safe on a server in use, one request at a time."
    ),
    click.option(
        "--gentle-rate",
        type=_ABOVE_ZERO,
        metavar="N",
        help="Be gentle, with at most this many requests a minute.  [default: 60]",
    ),
    click.option(
        "--gentle-tokens",
        type=click.IntRange(1),
        metavar="N",
        help="Be gentle, with at most this many tokens in all.  [default: 100000]",
    ),
    click.option(
        "--max-first-token",
        type=_ABOVE_ZERO,
        metavar="SECONDS",
        help="The longest wait for the first token after a short prompt.",
    ),
    click.option(
        "--max-long-first-token",
        type=_ABOVE_ZERO,
        metavar="SECONDS",
        help="The same after a prompt of 256 tokens.",
    ),
    click.option(
        "--min-rate", type=_ABOVE_ZERO, metavar="TOKENS", help="The fewest tokens a second in one reply."
    ),
    click.option(
        "--min-throughput",
        type=_ABOVE_ZERO,
        metavar="TOKENS",
        help="The fewest tokens a second in four replies at once.",
    ),
)
