import pytest

from crux_contracts.system import patterns
from crux_contracts.system.patterns import BadPattern, PatternTimeout, UserPattern, glob_matches, matching


def test_a_pattern_searches_as_python_does():
    pattern = UserPattern(r"q(?P<bits>[0-9]{1,2})")
    assert pattern.search("a-q4-q8")["bits"] == "4"
    assert [match[0] for match in pattern.matches("a-q4-q8")] == ["q4", "q8"]
    assert pattern.fullmatch("q4")
    assert not pattern.fullmatch("q4k")


@pytest.mark.parametrize("source", ["(", "a{2,1}", "(" * 5000, "a{999999999}", "((a{1000}){1000}){1000}"])
def test_what_cannot_be_compiled_cheaply_is_refused(source):
    with pytest.raises(BadPattern):
        UserPattern(source)


@pytest.mark.parametrize("lengths", [[80], [24] * 10_000], ids=["one long match", "many shorter ones"])
def test_backtracking_ends_at_the_time_limit(monkeypatch, lengths):
    monkeypatch.setattr(patterns, "MAX_PATTERN_SECONDS", 0.2)
    pattern = UserPattern("(a|aa)+$")
    with pytest.raises(PatternTimeout, match="pattern time limit"):
        for length in lengths:
            pattern.search("a" * length + "!")


@pytest.mark.parametrize(
    ("pattern", "matched"),
    [
        ("**", ["a.md", ".hidden", "docs/a.md", "docs/x/b.md", "docs.md"]),
        ("*", ["a.md", ".hidden", "docs.md"]),
        ("**/a.md", ["a.md", "docs/a.md"]),
        ("docs/**", ["docs/a.md", "docs/x/b.md"]),
        ("./docs/", ["docs/a.md", "docs/x/b.md"]),
        ("docs/**/?.md", ["docs/a.md", "docs/x/b.md"]),
        ("docs/*.md", ["docs/a.md"]),
        ("a.md/**", []),
        ("[!a]*.md", ["docs.md"]),
        ("A.MD", []),
        ("docs//*.md", []),
        ("{a,docs}.*", []),
        ("!a.*", []),
    ],
)
def test_globs(pattern, matched):
    assert matching([pattern], ["a.md", ".hidden", "docs/a.md", "docs/x/b.md", "docs.md"]) == matched


@pytest.mark.parametrize(
    ("pattern", "matched", "unmatched"),
    [
        ("[^a]", "^", "b"),
        ("a\\*", "a\\b", "a*"),
        ("[[:alpha:]]", "a]", "b"),
        ("[!]]", "a", "]"),
        ("[*", "[a", "a"),
    ],
)
def test_a_glob_has_no_syntax_beyond_stars_marks_and_plain_brackets(pattern, matched, unmatched):
    assert matching([pattern], [matched, unmatched]) == [matched]


def test_an_accent_matches_as_macos_stores_it():
    assert glob_matches("caf\u00e9/?", "cafe\u0301/e\u0301")
    assert glob_matches("cafe\u0301/*", "caf\u00e9/a")


def test_a_glob_of_many_stars_ends():
    assert not glob_matches("**/a/" * 40 + "b", "a/" * 200 + "c")
    assert not glob_matches("*a" * 40 + "b", "a" * 200)
    assert not glob_matches("*?" * 40 + "[b]", "a" * 200)
    assert not glob_matches("**/*a*/" * 40 + "b", "aaa/" * 200 + "b/c")
