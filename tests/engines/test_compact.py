"""How the body of a request is stored."""

import pytest

from crux_contracts.engines.endpoint import compact
from crux_contracts.model.observation import Exchange, Repeat

PROSE = " ".join(map(str, range(1200)))


@pytest.mark.parametrize("before", [0, 1, 255, 256, 257, 4500])
def test_each_long_repeat_is_stored_once_wherever_it_starts(before):
    text = PROSE[:before] + "Sky is blue!" * 400 + PROSE + "xyz_" * 100
    parts = compact(text)
    assert [one for one in parts if isinstance(one, Repeat)] == [
        Repeat(text="Sky is blue!", times=400),
        Repeat(text="xyz_", times=100),
    ]
    assert Exchange(call="", path="", sent=parts).request_body == text
