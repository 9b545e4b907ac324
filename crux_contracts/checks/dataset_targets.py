"""From a row's target to the oracle that judges the reply."""

import re
import unicodedata
from collections.abc import Mapping
from typing import Any

from crux_contracts.model.oracle import oracle_class
from crux_contracts.plugin import Oracle

# One with leading zeros is a code, and one with more digits than a float holds is text too.
_NUMBER = re.compile(
    r"[-+\u2212]?(?!0[0-9]|[0-9,.]{17})([0-9]+|[1-9][0-9]{0,2}(,[0-9]{3})+)(\.[0-9]+)?([eE][-+][0-9]{1,2})?"
)
_MONTH = "(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_REFORMATTED = {
    "number": re.compile(
        r"[-\u2212]?([0-9]+,[0-9]+|[0-9]{1,3}([. '][0-9]{3})+,[0-9]+|[0-9]{1,3}([ '][0-9]{3})+)"
        r"|\([0-9][0-9.,]*\)|[0-9][0-9.,]*-"
    ),
    "date": re.compile(
        rf"[0-9]{{1,2}}([/.-])[0-9]{{1,2}}\1[0-9]{{4}}|[0-9]{{1,4}}/[0-9]{{1,2}}/[0-9]{{2}}"
        rf"|[0-9]{{1,2}}-{_MONTH}(-[0-9]+)?|{_MONTH}-[0-9]{{2}}"
    ),
}


def oracle_for(target: str, options: Mapping[str, Any] | None) -> Oracle:
    """Raises `ValueError`."""
    if options is None:
        plain = unicodedata.normalize("NFKC", target)
        if _NUMBER.fullmatch(plain):
            return oracle_for(plain, {"type": "number", "anywhere": True})
        for kind, pattern in _REFORMATTED.items():
            if pattern.fullmatch(plain):
                raise ValueError(
                    f"it looks like a {kind} in a spreadsheet's own format. Write it as "
                    f"{'-1234.5' if kind == 'number' else '2024-01-31'}, or name the oracle `contains`"
                )
        options = {"type": "contains", "whole_words": True, "ignore_case": len(target) > 1}
    oracle_type = oracle_class(options["type"])
    if taken := options.keys() & (filled := oracle_type.for_target(target)):
        raise ValueError(f"`{taken.pop()}` comes from each row, so leave it out of `oracle`")
    oracle = oracle_type.model_validate({**options, **filled})
    if oracle.min_turns > 1 or oracle.code_tests():
        raise ValueError(f"`{oracle.type}` does not judge one reply by its text")
    return oracle
