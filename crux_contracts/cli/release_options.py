"""The options that say which release is meant, for `gate`, `plan`, `report` and `explain`."""

from typing import Any

import click

from crux_contracts.cli.common import profile_option, receipts_option, stacked

_UPSTREAM = (
    ("--release-version", "VERSION", "the version being released"),
    ("--release-commit", "SHA", "its commit, all 40 digits"),
    ("--receipts-commit", "SHA", "the commit that was measured, if not the release commit"),
    ("--kernel-receipts", "DIR", "by default evidence/dogfood/kernels/VERSION"),
    ("--tokenizer-receipts", "DIR", "by default evidence/dogfood/tokenizer/VERSION"),
    ("--crux-receipts", "DIR", "by default evidence/crux/VERSION"),
    ("--dogfood-receipt", "FILE", "the dogfood receipt"),
    ("--surface", "FILE", "owe the cells derived from this surface, not the four fixed verbs"),
)

release_options: Any = stacked(
    profile_option,
    receipts_option,
    *(
        click.option(name, metavar=metavar, help=f"aprender layout: {text}.")
        for name, metavar, text in _UPSTREAM
    ),
)
"""Adds `profile`, `receipts`, and keywords for `UpstreamOptions`."""
