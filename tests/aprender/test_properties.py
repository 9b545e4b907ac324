"""Seeded random damage: the quotient changes no finding, and order changes no verdict."""

import random
from collections import Counter

import pytest

from crux_contracts.shacl.apply import shacl_settings
from tests.support.aprender import ABSENT

ODD_VALUES = [ABSENT, None, True, False, 0, 1, 1.0, 5000, "", "pass", "PASS", "fail", "cpu", "true", "run"]


def row_lists(release):
    return [
        (path, name)
        for path, document in release.documents.items()
        for name in ("cells", "rows", "dispatch", "inventory")
        if name in document
    ]


def damage(release, chance):
    for _ in range(chance.randint(1, 60)):
        lists = row_lists(release)
        [(path, name)] = chance.choices(lists, [len(release[path][name]) ** 0.5 for path, name in lists])
        rows = release[path][name]
        index = chance.randrange(len(rows))
        move = chance.random()
        if move < 0.1:
            del rows[index]
        elif move < 0.2:
            rows.append(dict(rows[index]))
        elif name != "inventory":
            release.change(path, name, index, chance.choice(list(rows[index])), to=chance.choice(ODD_VALUES))


@pytest.mark.parametrize("seed", range(8))
def test_the_quotient_and_the_whole_graph_give_the_same_findings(release, seed):
    damage(release, random.Random(seed))
    quotient = release.run()
    with shacl_settings(quotient=False):
        whole = release.run()
    assert quotient.findings
    assert (quotient.findings, quotient.cells) == (whole.findings, whole.cells)


@pytest.mark.parametrize("seed", range(8))
def test_the_order_of_rows_and_files_changes_no_verdict(release, seed):
    chance = random.Random(seed)
    if seed:
        damage(release, chance)
    before = release.run()
    for path, name in row_lists(release):
        chance.shuffle(release[path][name])
    for path in {path for path, _ in row_lists(release)}:
        release.documents[path.replace("alpha.json", "zeta.json")] = release.documents.pop(path)
    after = release.run()
    assert (before.verdict, before.cells) == (after.verdict, after.cells)
    assert Counter((f.rule, f.cell) for f in before.findings) == Counter(
        (f.rule, f.cell) for f in after.findings
    )
