import pytest

from crux_contracts.judge.code_blocks import last_code_block
from crux_contracts.model.observation import Observation
from crux_contracts.model.oracle import make_oracle
from crux_contracts.oracles.answer import Answer
from crux_contracts.oracles.contains import Contains
from crux_contracts.oracles.structure import Structure


def tagged(expect, normalize="casefold_strip"):
    return Answer(type="answer", expect=expect, normalize=normalize)


def contains(*any_of):
    return Contains(type="contains", any=list(any_of))


PRIMES = Structure(type="structure", lines=["2", "3", "5"])
CITY = make_oracle(
    "json_schema",
    schema={"type": "object", "properties": {"rank": {"type": "integer"}}, "required": ["rank"]},
)


def holding(**options):
    return make_oracle("contains", **options)


def number(expect, tolerance=0):
    return make_oracle("number", expect=expect, tolerance=tolerance)


def equals(expect, ignore_case=False):
    return make_oracle("equals", expect=expect, ignore_case=ignore_case)


def regex(pattern):
    return make_oracle("regex", pattern=pattern)


@pytest.mark.parametrize(
    ("oracle", "reply", "failure"),
    [
        (contains("Hi", "Paris"), "It is Paris.", None),
        (contains("Paris"), "paris", "mismatch"),
        (contains("4"), "2+2=4.", None),
        (contains("4"), "It is 4.0, not 14", None),
        (contains("4"), "14, 42, 4.5 or 0.4", "mismatch"),
        (contains("0"), "0", None),
        (holding(all=["red", "blue"]), "blue and red", None),
        (holding(all=["red", "blue"]), "red", "mismatch"),
        (holding(any=["Paris"], none=["Lyon"]), "Paris or Lyon", "mismatch"),
        (holding(none=["4"]), "14", None),
        (holding(any=["STRASSE"], ignore_case=True), "die Straße", None),
        (holding(none=["sorry"], ignore_case=True), "Sorry!", "mismatch"),
        (equals("Paris"), " Paris\n", None),
        (equals("Paris"), "Paris.", "mismatch"),
        (equals("Paris"), "paris", "mismatch"),
        (equals("Paris", ignore_case=True), "PARIS", None),
        (number(4), "2 + 2 = 4.", None),
        (number(4), "4, or perhaps 5", "mismatch"),
        (number(4), "-4", "mismatch"),
        (number(4), "It is 3-4", None),
        (number(4), "four", "mismatch"),
        (number(-1234.5), "It lost \u2212$1,234.50.", None),
        (number(1200), "1.2e3", None),
        (number(0.5), "It is .5", None),
        (number(5), "Wait...5", None),
        (number(14), "3,14", "mismatch"),
        (number(314), "3,14", "mismatch"),
        (number(125), "0,125", "mismatch"),
        (number(3), "1.2.3", "mismatch"),
        (number(0.3, 0.1), "0.4", None),
        (number(0.3, 0.1), "0.41", "mismatch"),
        (number(4), "9" * 5000, "mismatch"),
        (regex(r"^\d{4}$"), " 1969\n", None),
        (regex(r"^\d{4}$"), "In 1969", "mismatch"),
        (regex("(?i)paris"), "It is PARIS.", None),
        (regex("^(?!.*sorry)"), "I am sorry", "mismatch"),
        (regex("^.{0,80}$"), "Short.", None),
        (CITY, ' {"rank": 1}\n', None),
        (CITY, '{"rank": "1"}', "mismatch"),
        (CITY, '{"rank": 1, "rank": 2}', "mismatch"),
        (CITY, '{"rank": 1, "size": NaN}', "mismatch"),
        (CITY, '```json\n{"rank": 1}\n```', "mismatch"),
        (CITY, "null", "mismatch"),
        (make_oracle("json_schema", schema={"type": "number", "multipleOf": 0.1}), "0.3", None),
        (make_oracle("json_schema", schema={"type": "number", "multipleOf": 0.1}), "0.35", "mismatch"),
        (tagged("New York"), "<ANSWER> new\n york. </Answer>", None),
        (tagged("Tokyo"), "<answer>Tokyo</answer> or <answer>Kyoto</answer>", "mismatch"),
        (tagged("Tokyo"), "inside <answer> tags: <answer>Tokyo</answer>", None),
        (tagged("Tokyo"), "Tokyo", "no_answer_tag"),
        (tagged("Tokyo"), "<answer>Tokyo", "no_answer_tag"),
        (tagged("Tokyo", "exact"), "<answer>tokyo</answer>", "mismatch"),
        (tagged("1200", "int"), "<answer> +1,200. </answer>", None),
        (tagged("0", "int"), "<answer>-0</answer>", None),
        (tagged("0", "int"), "<answer></answer>", "answer_not_int"),
        (tagged("4", "int"), "<answer>-4</answer>", "mismatch"),
        (tagged("4", "int"), "<answer>4.5</answer>", "answer_not_int"),
        (tagged("four", "int"), "<answer>four</answer>", "answer_not_int"),
        (tagged("4", "int"), f"<answer>{'9' * 5000}</answer>", "mismatch"),
        (PRIMES, "<answer>\n 2\n\n3\n5 \n</answer>", None),
        (PRIMES, "<answer>2\n5\n3</answer>", "mismatch"),
        (PRIMES, "<answer>2\n3\n5\n7</answer>", "mismatch"),
    ],
)
def test_oracles(oracle, reply, failure):
    why = oracle.judge(reply, Observation()).why
    assert (why and why.partition(":")[0]) == failure
    assert not oracle.judge(oracle.counterexample(), Observation()).correct


@pytest.mark.parametrize(
    ("expected", "said"), [("Bogot\u00e1", "Bogota\u0301"), ("Bogota\u0301", "Bogot\u00e1")]
)
@pytest.mark.parametrize(
    ("oracle", "form"),
    [
        (contains, "It is {}."),
        (lambda text: holding(all=[text.upper()], ignore_case=True, whole_words=True), "{}"),
        (equals, "{}"),
        (lambda text: equals(text.upper(), ignore_case=True), "{}"),
        (lambda text: regex(f"^{text}$"), "{}"),
        (tagged, "<answer>{}</answer>"),
        (lambda text: tagged(text, "exact"), "<answer>{}</answer>"),
        (lambda text: make_oracle("structure", lines=[text]), "<answer>{}</answer>"),
        (lambda text: make_oracle("json_schema", schema={"items": {"const": text}}), '["{}"]'),
        (lambda text: make_oracle("json_schema", schema={"required": [text]}), '{{"{}": 1}}'),
    ],
)
def test_either_unicode_form_matches_and_a_lost_accent_does_not(oracle, form, expected, said):
    judge, options = oracle(expected), oracle(expected).model_dump()
    verdicts = [judge.judge(form.format(text), Observation()).correct for text in (said, "Bogota")]
    assert (verdicts, judge.model_dump()) == ([True, False], options)


@pytest.mark.parametrize(
    ("oracle", "reply"),
    [
        (holding(none=["Bogot\u00e1"]), "Bogota\u0301"),
        (contains("Bogota"), "Bogota\u0301"),
        (equals("x2"), "x\u00b2"),
        (
            make_oracle("json_schema", schema={"additionalProperties": {"type": "integer"}}),
            '{"\u00e1": "no", "a\u0301": 1}',
        ),
    ],
)
def test_no_unicode_form_gets_a_wrong_reply_through(oracle, reply):
    assert not oracle.judge(reply, Observation()).correct


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"type": "contains", "ignore_case": True}, "needs `any`, `all` or `none`"),
        ({"type": "regex", "pattern": "(yes)?"}, "matches any reply"),
        ({"type": "regex", "pattern": "(a"}, "not a regular expression"),
        ({"type": "number", "expect": 1, "tolerance": -1}, "greater than or equal to 0"),
        ({"type": "json_schema", "schema": {"requierd": ["a"]}}, "did you mean `required`"),
        ({"type": "json_schema", "schema": {"$ref": "other.json"}}, "no reference is fetched"),
    ],
)
def test_options_that_could_test_nothing_are_refused(options, said):
    with pytest.raises(ValueError, match=said):
        make_oracle(**options)


@pytest.mark.parametrize(
    ("looser", "stricter"),
    [
        (holding(any=["a", "b"]), holding(any=["a"])),
        (holding(none=["a"]), holding(any=["b"], none=["a"])),
        (holding(all=["a"]), holding(all=["a", "b"])),
        (holding(none=["a"]), holding(none=["a", "b"])),
        (holding(any=["a"], ignore_case=True), holding(any=["a"])),
        (holding(none=["a"]), holding(none=["a"], ignore_case=True)),
        (equals("a", ignore_case=True), equals("a")),
        (number(4, 1), number(4.5, 0.5)),
    ],
)
def test_only_the_looser_oracle_is_a_weakening(looser, stricter):
    assert (looser.weaker_than(stricter), stricter.weaker_than(looser)) == (True, False)


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        ("```python\na = 1\n```\ntext\n```\nb = 2\n```", "b = 2\n"),
        ("1. Here:\n   ```py\n   if a:\n       b\n   ```", "if a:\n    b\n"),
        ("````\ntext = '''\n```\n'''\n````", "text = '''\n```\n'''\n"),
        ("```python\na = 1```", "a = 1\n"),
        ("Here it is: ```python\na = 1\n```", "a = 1\n"),
        ("```python\na = 1\n", None),
        ("use ```a = 1``` there", None),
    ],
)
def test_the_last_closed_block_is_the_program(reply, code):
    assert last_code_block(reply) == code


def finds(expected, reply):
    return contains(expected).judge(reply, Observation()).correct


@pytest.mark.parametrize(
    "other",
    [
        *("-5", "\u22125", "\u20135", "-$5", "minus 5", "Negative 5", "**-5**", "_-5_", "x=-5", "(-5)"),
        *("5,000", "5,250.5", "5,00,000", "5 000", "5\u202f250", "5_000", "5'000", "(5,000)", "[5,000]"),
        *("5.5", "5,5", "2,5", ".5", "0.5", "5.01", "5.0.1", "1.2.5", "15", "51", "05", "5\u0665"),
        *("1/5", "5/2", "5 1/2", "5\u00bd", r"\frac{1}{5}", "5:30", "5 million"),
        *("5e3", "1e5", "1e-5", "5^2", "10^5", "10^{-5}", "5\u00b2", "5 x 10^3"),
    ],
)
def test_contains_takes_no_other_number_for_five(other):
    assert [reply for reply in (other, f"It is {other}.") if finds("5", reply)] == []
    assert finds("5", f"Not {other}, but 5.")


@pytest.mark.parametrize(
    "reply",
    [
        *("5.", "5, I think", "- 5", "Answer:\n- 5\n", "Answer:5", "+5", "$5", "5%", "5kg", "**5**", "5.00"),
        *("10-5=5", "10/2=5", "3-5", "So--5", "So\u20145", "Well...5", "No.5", "5. 6 is next", "5 or 6"),
        *("4,5,6", "[4,5]", "(5,6)", "[5,500]", "4, 5, 6", '{"n":5}', "5:00", "5/12/2024", "5 100 200"),
        *(r"\boxed{5}", "\u662f5\u3002"),
    ],
)
def test_contains_finds_five_as_people_write_it(reply):
    assert finds("5", reply)


@pytest.mark.parametrize(
    ("expected", "holds", "lacks"),
    [
        ("-5", "x = -5", "10-5"),
        ("500", "1, 500", "1,500"),
        ("1,000", "1,000.", "1,000,000"),
        (".5", "is .5", "is 1.5"),
        ("$5", "costs $5.", "owes -$5"),
        ("1/2", "about 1/2", "2 1/2"),
        ("5 apples", "has 5 apples", "has 2.5 apples"),
        ("is 5", "it is 5, yes", "it is 5,000"),
        ("million", "5 million", "5 billion"),
    ],
)
def test_contains_keeps_the_numbers_at_both_ends_of_a_text_whole(expected, holds, lacks):
    assert (finds(expected, holds), finds(expected, lacks)) == (True, False)
