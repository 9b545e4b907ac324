"""What ties one of upstream's receipts to a build."""

import re
from typing import NamedTuple

from crux_contracts.model.base import Commit, Filled, Tolerant

_VERSION = re.compile(r"(?<![\w.+-])v?(\d+\.\d[\w.-]*)")
_COMMIT = re.compile(r"(?<![\w.])[0-9a-f]{7,40}(?![\w.])")


class Stamped(Tolerant):
    """`apr_sha` is the commit that the receipt claims."""

    version: Filled
    apr_sha: Commit | None = None


class VersionLine(NamedTuple):
    """What a binary says of itself, as in `apr 0.69.0 (225b2a9ab)`. Either part may be left unsaid."""

    version: str | None
    commit: str | None

    @classmethod
    def parse(cls, line: str) -> "VersionLine":
        version, commit = _VERSION.search(line), _COMMIT.search(line.lower())
        return cls(version[1] if version else None, commit[0] if commit else None)

    def names_version(self, version: str) -> bool:
        """Whole versions are compared: 1.2.0 is neither 11.2.0 nor 1.2.0-rc.1."""
        return self.version == version.removeprefix("v").partition("+")[0]
