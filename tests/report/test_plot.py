import math

import pytest

from crux_contracts.report.plot import BOTTOM, LEFT, RIGHT, TOP, Series, plot


def drawn(cosines, threshold=0.98):
    return plot(Series("model", cosines, threshold, passed=False, summary=""))


def test_only_a_cosine_below_the_threshold_is_marked():
    result = drawn([0.95, 0.98, 0.999])
    assert [fault.label for fault in result.faults] == ["position 0: 0.95"]
    assert result.faults[0].y > result.threshold_y


@pytest.mark.parametrize("bad", [None, math.nan, math.inf, 1.5])
def test_an_invalid_cosine_breaks_the_line_and_is_marked(bad):
    result = drawn([0.99, 0.99, bad, 0.99])
    assert [fault.label for fault in result.faults] == ["position 2: no valid cosine"]
    assert result.path.count("M") == 2


@pytest.mark.parametrize("threshold", [0.98, 1.0, None])
@pytest.mark.parametrize("cosines", [[], [1.0], [-1.0, 1.0], [0.9999999] * 78, [0.5] * 5000])
def test_everything_stays_inside_the_frame(cosines, threshold):
    result = drawn(cosines, threshold)
    marks = [*result.faults, *result.x_ticks, *result.y_ticks]
    assert all(LEFT <= mark.x <= RIGHT and TOP <= mark.y <= BOTTOM for mark in marks)
    assert 2 <= len({tick.label for tick in result.y_ticks}) == len(result.y_ticks) <= 6
    assert len(result.x_ticks) <= 9
