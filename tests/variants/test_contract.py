"""What a profile's `variants` owe, and which changes to them are weakenings."""

from itertools import combinations

import pytest

from crux_contracts.release.selftest.damage import changed
from tests.release.test_weakenings import FILES, FULL, changes
from tests.support.project import MODEL, flag, leaf

CACHE = {"flags": "-ctk q8_0", "name": "q8", "tolerance": 0.2, "basis": "measured"}


def owed(project, variants):
    """The groups of flags of each start."""
    project.profile |= {"verbs": [], "variants": variants}
    project.write()
    project.derive()
    project.take_inventory("lab")
    plan = project.results().plan
    assert [one.message for one in plan.findings] == []
    jobs = {one.cell.case.split("/")[1]: one.job for one in plan.cells}
    assert jobs.pop("no-such-flag").request.variant == ["--no-such-flag"]
    return jobs


def test_each_group_runs_alone_and_each_pair_that_can_go_together_runs_in_few_starts(project):
    groups = [f"--f{at}" for at in range(8)]
    jobs = owed(project, [*groups, "-ub 16", "-ub 32", {"flags": "--x", "excludes": ["f[01]"]}])
    rows = [set(name.split("+")) for name in jobs if name != "plain"]
    names = {name for row in rows if len(row) == 1 for name in row}
    paired = {pair for row in rows for pair in combinations(sorted(row), 2)}
    assert len(names) == 11
    assert set(combinations(sorted(names), 2)) - paired == {("ub-16", "ub-32"), ("f0", "x"), ("f1", "x")}
    assert len(rows) < 11 + 15


def test_tolerances_add_up_and_the_run_without_the_flags_has_none(project):
    jobs = owed(project, [CACHE, CACHE | {"flags": "-ctv q8_0", "name": "v", "tolerance": 0.1}])
    both = jobs["q8+v"]
    assert both.request.variant == ["-ctk", "q8_0", "-ctv", "q8_0"]
    assert both.criteria.check.check.tolerance == pytest.approx(0.3)
    assert both.criteria.variant.without.request == jobs["plain"].request


def test_the_surface_gives_the_switches_that_keep_the_reply_on_this_host(project):
    switches = map(flag, ("no-cors", "batch", "list-devices", "brand-new"))
    project.commands.append(leaf("serve", MODEL, *switches, generates=True))
    assert set(owed(project, "surface")) == {"plain", "no-cors", "brand-new", "no-cors+brand-new"}


def test_other_flags_cannot_take_the_place_of_the_surfaces_under_its_name(project):
    project.commands.append(leaf("serve", MODEL, flag("no-cors"), generates=True))
    with pytest.raises(AssertionError, match="is the surface's variant"):
        owed(project, ["surface", {"flags": "--other", "name": "no-cors"}])


@pytest.mark.parametrize(
    ("now", "change"),
    [
        ([CACHE], "drops variant fa-on"),
        (["-fa on", CACHE | {"flags": "-ctk f16"}], "drops variant q8"),
        (["-fa on", CACHE | {"tolerance": 0.3}], "widens the tolerance of variant q8 from 0.2 to 0.3"),
        (["-fa on", CACHE | {"cases": ["stop/*"]}], "drops the cases quick of variant q8"),
        (["-fa on", CACHE | {"excludes": ["*"]}], "keeps variant q8 apart from fa-on"),
        (["-fa  on", "--more", CACHE | {"tolerance": 0.1, "name": "other"}], None),
    ],
)
def test_a_weakening_is_named(now, change):
    old = changed(FILES, (*FULL, "variants"), ["-fa on", CACHE])
    assert changes(changed(old, (*FULL, "variants"), now), old) == (
        [f"profile full {change}"] if change else []
    )


@pytest.mark.parametrize(
    ("key", "value", "change"),
    [
        ("variants", [], "no longer takes variants from the surface"),
        ("variants", ["surface", CACHE], "widens the tolerance of variant q8 from 0 to 0.2"),
        ("leave_out", ["variants/*/numbers"], "leaves out variants/*/numbers"),
    ],
)
def test_so_is_one_of_the_surfaces_variants(key, value, change):
    old = changed(FILES, (*FULL, "variants"), "surface")
    assert changes(changed(old, (*FULL, key), value), old) == [f"profile full {change}"]
