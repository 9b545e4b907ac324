"""The options that say which release is meant, for `gate`, `plan`, `report` and `explain`."""

import click

from crux_contracts.cli.common import F, profile_option, receipts_option

_APRENDER = (
    ("--release-version", "VERSION", "the version being released"),
    ("--release-commit", "SHA", "its commit, all 40 digits"),
    ("--receipts-commit", "SHA", "the commit that was measured, if not the release commit"),
    ("--kernel-receipts", "DIR", "by default evidence/dogfood/kernels/VERSION"),
    ("--tokenizer-receipts", "DIR", "by default evidence/dogfood/tokenizer/VERSION"),
    ("--crux-receipts", "DIR", "by default evidence/crux/VERSION"),
    ("--dogfood-receipt", "FILE", "the dogfood receipt"),
    ("--surface", "FILE", "require the cells derived from this surface, not the four fixed verbs"),
)


def release_options(command: F) -> F:
    """Adds `profile`, `receipts`, and keywords for `UpstreamOptions`."""
    for name, metavar, text in reversed(_APRENDER):
        command = click.option(name, metavar=metavar, help=f"aprender layout: {text}.")(command)
    return profile_option(receipts_option(command))
