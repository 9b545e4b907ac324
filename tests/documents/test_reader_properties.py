import json

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.reading import assert_sound_reading, document_of, paths_in

SEEDED = settings(derandomize=True, database=None, deadline=None, max_examples=300)
NAMES = st.sampled_from(["a.yaml", "a.json", "a.jsonl"])
PIECES = [
    *"{}[]:,-?#|>'\"\\ \t\n\r\0\x85\ufeff",
    *(
        "a",
        "1",
        "0,98",
        "1e999",
        "NaN",
        ".nan",
        "null",
        "é",
        ": ",
        "- ",
        "\n  ",
        "&a ",
        "*a",
        "<<: ",
        "!!int ",
    ),
    *("! ", "---\n", "...\n", "%YAML 1.3\n", "%TAG ", "\\ud800", "\\UFFFFFFFF", "<<<<<<< ", '{"a":', '"a"'),
]
DATA = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=20), inner),
    max_leaves=20,
)


@SEEDED
@given(NAMES, st.binary(max_size=60))
def test_no_bytes_crash_the_reader(name, content):
    assert_sound_reading(name, content)


@settings(SEEDED, max_examples=1000)
@given(NAMES, st.lists(st.sampled_from(PIECES), max_size=20), st.sampled_from(["utf-8", "utf-16"]))
def test_no_jumble_of_syntax_crashes_the_reader(name, pieces, encoding):
    assert_sound_reading(name, "".join(pieces).encode(encoding))


@settings(SEEDED, max_examples=100)
@given(DATA, st.sampled_from([None, 2]))
def test_json_reads_as_json_and_as_yaml_with_each_value_at_its_place(data, indent):
    text = json.dumps(data, indent=indent)
    as_json, as_yaml = document_of("a.json", text), document_of("a.yaml", text)
    assert as_json.data == as_yaml.data == data
    lines = text.split("\n")
    for path in paths_in(data):
        _, line, column = as_json.locate(*path)
        assert as_yaml.locate(*path)[1:] == (line, column)
        expected = data
        for step in path:
            expected = expected[step]
        assert json.JSONDecoder().raw_decode("\n".join(lines[line - 1 :]), column - 1)[0] == expected
