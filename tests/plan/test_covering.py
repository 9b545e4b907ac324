from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crux_contracts.errors import CannotJudge
from crux_contracts.plan.covering import covering_array, require_coverage


@pytest.mark.parametrize(
    ("levels", "conflicts", "rows"),
    [
        ((), (), [""]),
        ((3,), (), ["0", "1", "2"]),
        ((2, 2, 2), (), ["000", "011", "101", "110"]),
        ((2, 2, 3, 2), [(0, 1)], ["0000", "0111", "1010", "0021", "1001", "1020", "0100", "0120"]),
    ],
)
def test_rows_are_aprenders(levels, conflicts, rows):
    assert ["".join(map(str, row)) for row in covering_array(levels, frozenset(conflicts))] == rows


@st.composite
def problems(draw):
    levels = tuple(draw(st.lists(st.integers(1, 5), min_size=2, max_size=12)))
    return levels, draw(st.frozensets(st.sampled_from(list(combinations(range(len(levels)), 2)))))


@settings(derandomize=True, deadline=None, database=None)
@given(problems())
def test_each_allowed_pair_appears_and_no_other(problem):
    levels, conflicts = problem
    rows = covering_array(levels, conflicts)
    assert len(set(rows)) == len(rows)
    for first, second in combinations(range(len(levels)), 2):
        pairs = {(row[first], row[second]) for row in rows}
        if (first, second) in conflicts:
            assert len(pairs) == levels[first] + levels[second] - 1
            assert not any(all(pair) for pair in pairs)
        else:
            assert len(pairs) == levels[first] * levels[second]


def test_a_faulty_array_is_refused():
    with pytest.raises(CannotJudge, match=r"misses the allowed levels \(1, 1\)"):
        require_coverage([(0, 0), (0, 1), (1, 0)], (2, 2), frozenset())
    with pytest.raises(CannotJudge, match=r"holds the forbidden levels \(1, 1\)"):
        require_coverage([(0, 0), (0, 1), (1, 0), (1, 1)], (2, 2), frozenset({(0, 1)}))
