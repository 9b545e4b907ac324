"""`final_answer`. Each reply is right for one target at most, and wrong for all else that it mentions."""

import json
import re
import time

import pytest

from crux_contracts.model.observation import Observation
from crux_contracts.model.oracle import make_oracle
from crux_contracts.oracles.final_answer import FinalAnswer
from crux_contracts.oracles.options import options_of

PENS = "A box holds 4 pens. How many are in 3 boxes?"
CAPITAL = "What is the capital of France?\nA) Lyon\nB) Paris\nC) Nice\nD) Lille"


def accepted(reply, targets, question=""):
    oracles = (make_oracle("final_answer", expect=target, question=question) for target in targets)
    return [one.expect for one in oracles if one.judge(reply, Observation()).correct]


def numbers(reply):
    return accepted(reply, ["1", "2", "3", "4", "11", "12", "13", "24", "-12", "1200"], PENS)


@pytest.mark.parametrize(
    "reply",
    [
        *("12", "12.", "12.0", "**12**", "$12.00", "12 pens", "Twelve.", "It is twelve pens.", "24/2"),
        *("#### 12", "3 x 4 = <<3*4=12>>12\n#### 12", "First 24.\nA: 12", "Answer: 12", '{"answer": 12}'),
        *(r"\boxed{12}", r"$\boxed{\text{12 pens}}$ in 3 boxes, of 24", "<answer>12</answer> of 24"),
        "The answer is 12 pens, since 3 x 4 is half of 24.",
        "The answer is 12. A spare for each would make 24.",
        "The answer is 3 x 4 = 12, and spares would make 24.",
        "**Final Answer:**\n\n12 pens\n\nI checked it 2 times.",
        "Answer: 3 boxes of 4 are 12 pens.",
        "There are 12 pens in 3 boxes.",
        "There are 12 pens, because each of the 3 boxes holds 4.",
        "There are 12 pens (24 with spares).",
        "Since each box holds 4 pens, 3 boxes hold 12.",
        "12. Each of the 3 boxes holds 4.",
        "12\n\nExplanation: 3 boxes * 4 pens = 12 pens.",
        "There are **12** pens, of the 24 in the shop.",
        "3 x 4 = 12.\nCheck: 12 / 4 = 3.",
        "1. Count the boxes: 3.\n2. Multiply by 4 to get 12.\n3. Done.",
        "#### 1. Multiply\n3 x 4 = 12\n#### 2. Done",
        "Step 1: 3 x 4 = 12.\nStep 2: done.",
        "It is 12, not 13.",
        "It is not 13 but 12.",
        "The answer is 24. Wait, that counts spares. It is 12.",
        "The answer is 13. Actually, 12.",
        "Answer: 24\nCorrection: 12",
        "I get 11, sorry, I mean 12.",
        "#### 24\nThe answer is: 12",
        "The answer is 24... no, 12.",
        "The answer is 24. Hmm, let me recompute: 3 x 4 = 12.",
        "The answer is 24. But without the spares it is 12.",
        "The answer is 12. However, if each had a spare, there would be 24.",
        "12. A common mistake is to say 24.",
        "There are 4 in each, which makes 3 x 4 = 12.",
        "It might be 11, but the answer is 12.",
        "The count rises from 4 to 12.",
        "It is 12. I hope that this answer is helpful.",
        "3 x 4 = 12. Multiply the two numbers to see it.",
        r"So there are \( 3 \times 4 = 12 \) pens.",
        "\u7b54\u6848\u662f12\u3002",
    ],
)
def test_the_final_number_is_twelve(reply):
    assert numbers(reply) == ["12"]


@pytest.mark.parametrize(
    ("reply", "final"),
    [
        ("3 boxes of 4 are 12 pens. Each has a spare, so the answer is 24.", "24"),
        ("3 boxes of 4 are 12 pens. With spares that makes 24.", "24"),
        ("3 x 4 = 12. So there are 4 pens.", "4"),
        ("3 x 4 = 12, and 12 / 3 = 4.", "4"),
        ("The answer is 24, which is 12 more.", "24"),
        ("The answer is 12 without spares. Each has one. So there are 24.", "24"),
        ("**12** are in boxes. With spares there are 24.", "24"),
        ("3 x 4 = 12. So there are twenty-four.", "24"),
        (r"\boxed{12} No, it is \boxed{13}", "13"),
        ("The answer is 12. Final answer: there are 24 pens.", "24"),
        ("It costs $1,200.00.", "1200"),
        (r"\boxed{\$1{,}200}", "1200"),
        ("1.2 thousand", "1200"),
        ("One thousand two hundred", "1200"),
        ("It is \u2212$12.", "-12"),
    ],
)
def test_a_number_on_the_way_is_not_the_answer(reply, final):
    assert numbers(reply) == [final]


@pytest.mark.parametrize(
    "reply",
    [
        *(
            "12 or 13",
            "11 or 12",
            "The answer is 12 pens, or maybe 13.",
            r"\boxed{11} or \boxed{12}",
            "12-13",
        ),
        *("Between 11 and 12.", "11 to 12 pens", "10, 11, 12", "The answer is 12, 13, 24", "11\n12\n13"),
        *("Maybe 11. Maybe 12.", "The answer is 12, but it could also be 24.", "It is either 11 or 12."),
        *("It is not 12.", "More than 12.", "3 x 4 = 12. But the answer is not 12.", "12 is wrong."),
        *("The answer is 12. Wait, that's wrong.", "3 x 4 = 12, but the answer is unknown."),
        *("12,5", "12:30", "12 million", "1/12", "B12", r"\boxed{12\sqrt{3}}", r"\sqrt{12}", "12x", "3 x 4"),
        *("I do not know.", "9" * 5000, "1e99999999", "12/0"),
    ],
)
def test_a_hedge_a_denial_or_another_number_is_right_for_nothing(reply):
    assert numbers(reply) == []


@pytest.mark.parametrize("question", [CAPITAL, ""])
@pytest.mark.parametrize(
    "reply",
    [
        *("B", "b", "B.", "(B)", "(b)", "b)", "[B]", "**B**", "B) Paris", "B. Paris", "B: Paris", "Option B"),
        *("Answer: B", "answer: b", "ANSWER: (B)", "A: B", "#### B", r"\boxed{\text{B}}", '{"answer": "B"}'),
        "the answer is b.",
        "The correct option is **B) Paris**.",
        "A good question. I think it is B.",
        "Answer: A city on the Seine, so B.",
        "It is a city: B",
        "B, because A and C are too small.",
        "B) Paris\n\nOption A is a large city, and C is a resort.",
        "The answer is B. A is a large city, and C is a resort.",
        "A is wrong. B is correct. C and D are wrong.",
        "Not A, but B.",
        "Many pick A. The correct one is B.",
        "B. Some think it is A.",
        "A is tempting. B is the capital.",
        "Answer: A\nActually B",
        "It's C... no, B.",
        "The answer is A. However, that is mistaken; it is B.",
        "\u7b54\u6848\u662fB",
        "A is tempting, but I choose B.",
        "The answer is A. Wait, no. It is B.",
        "Answer: C\nOn second thought, B.",
        "A) Lyon\nB) Paris\nC) Nice\nD) Lille\n\nThe answer is B.",
        "A) Lyon\nB) Paris\nC) Nice\nD) Lille\n\nB",
        "Answer: B\n\nA) Lyon is large.\nB) Paris is the seat.\nC) Nice is warm.\nD) Lille is north.",
    ],
)
def test_the_final_choice_is_b(reply, question):
    assert accepted(reply, "ABCD", question) == ["B"]


@pytest.mark.parametrize(
    ("reply", "final"),
    [
        *((reply, "A") for reply in ("A", "a", "A.", "(a)", "A) Lyon", "A: Lyon", "A is correct.")),
        ("The answer is A because it is large.", "A"),
        ("The answer is A) Lyon.\n\nB) Paris is large.\nC) Nice is warm.\nD) Lille is north.", "A"),
        ("The capital of France is Paris.", "B"),
        ("A) Lyon - incorrect\nB) Paris - correct\nC) Nice - incorrect\nD) Lille - incorrect", "B"),
        ("The capital is Paris. The main resort is Nice.", "B"),
        ("Lyon is not the capital. Paris is.", "B"),
        ("Option A is tempting, but the capital is Paris.", "B"),
        ("Paris is large. So the correct answer is:\n\n(D) Lille", "D"),
    ],
)
def test_an_option_is_chosen_by_its_letter_or_its_text(reply, final):
    assert accepted(reply, "ABCD", CAPITAL) == [final]
    assert accepted(reply, options_of(CAPITAL).values(), CAPITAL) == [options_of(CAPITAL)[final]]


@pytest.mark.parametrize("question", [CAPITAL, ""])
@pytest.mark.parametrize(
    "reply",
    [
        *("A or B", "The answer is B or C.", "Either (A) or (B).", "B, or maybe C", "A/B", "Answer: A and B"),
        *("A, B, C, D", "A B C D", "Answer: A, B, C, D", "A) Lyon\nB) Paris\nC) Nice\nD) Lille"),
        *("Answer: A) Lyon B) Paris C) Nice D) Lille", "A. Lyon\nB. Paris", "A is correct. B is correct."),
        *(
            "A city in France.",
            "It is a city.",
            "The answer is a city.",
            "Answer: A big city.",
            "It is not B.",
        ),
        *("I am not sure.", "It is 20 \u00b0C in the U.S.A.", "It could be A. It could be B."),
    ],
)
def test_a_hedge_a_list_or_an_article_chooses_nothing(reply, question):
    assert accepted(reply, "ABCD", question) == []


@pytest.mark.parametrize(
    ("question", "target", "right", "wrong"),
    [
        (CAPITAL, "B", "Paris", "B) Lyon"),
        (CAPITAL, "(B)", "B", "Paris or Lyon"),
        (CAPITAL, "b", "B", "A"),
        (CAPITAL, "B) Paris", "b", "A) Paris"),
        (CAPITAL, "B. Paris", "B", "Lyon"),
        ("3 x 4? (a) 3 (b) 4 (c) 12", "c", "3 x 4 = 12", "3 x 4 = 12, so (b)"),
        ("3 x 4? (a) 3 (b) 4 (c) 12", "12", "(c)", "12 / 3 = 4"),
        ("Which?\nA. red\nB. dark red\nC. Both A and B", "C", "Both A and B", "dark red"),
        ("Which is not a fruit?\nA. Pear\nB. Leek", "B", "A leek is not a fruit.", "Pear"),
        ("Who wrote it?", "C. S. Lewis", "By C. S. Lewis.", "C"),
        ("The symbol of potassium?", "K", "I think it is K.", "It is P."),
        ("Is it?", "no", "No, it is not.", "Yes, there is no doubt."),
        ("Is it?", "Yes", "Yes, no other is.", "Yes or no."),
        ("Is it?", "true", "It may look false. The answer is True.", "That is not true."),
        ("Where?", "Paris", "It is paris, in France.", "Paris is large, but the answer is Lyon."),
        ("Where?", "Paris", "Paris. This answer is based on a map.", "It is not Paris."),
        ("Where?", "Bogot\u00e1", "Bogota\u0301", "Bogota"),
        ("The opposite of question?", "answer", "It is answer.", "It is reply."),
        ("What?", "x+1", r"So \boxed{x + 1}.", r"x+1 doubled is \boxed{2x+1}"),
        ("What?", "1/2", r"\boxed{\frac{1}{2}}", "2"),
        ("What?", "$1,200.00", "1200", "200"),
        ("What?", "007", "Agent 007", "7"),
    ],
)
def test_each_kind_of_target(question, target, right, wrong):
    assert [accepted(reply, [target], question) for reply in (right, wrong)] == [[target], []]


@pytest.mark.parametrize(
    ("target", "answer"),
    [
        ("4 * 3 = <<4*3=12>>12 pens.\n#### 1,200", "1,200"),
        ("4 * 3 = 12 #### -12", "-12"),
        ("4 * 3 = 12\nA: 12", "12"),
        (r"Halve 1, to get $\boxed{\frac{1}{2}}$.", r"\frac{1}{2}"),
        ("So\n\\[\\boxed{12}\\]\n", "12"),
        (r"She has $\boxed{12}$ pens left.", "12"),
        ("3 boxes of 4. The answer is 12 pens.", "12"),
        ("Lyon is smaller. So the answer is (B).", "(B)"),
        ("It lies on the Seine.\nFinal answer: **Paris**", "Paris"),
        ("3 x 4 = 12.\nFinal Answer: The final answer is $12$. I hope it is correct.", "12"),
        ("The answer is $12$ pens. Count them to be sure.", "12"),
        (r"So we have $\boxed{12}$ pens in the 3 boxes.", "12"),
        (r"\boxed{\dfrac12}", r"\frac{1}{2}"),
        ("3 x 4 = 12.\nTherefore, he has 12 pens.", "12"),
        ("The answer is St. Louis.", "St. Louis"),
        ("12 pens", "12 pens"),
        ("An answer", "An answer"),
    ],
)
def test_a_worked_solution_stands_for_the_answer_at_its_end(target, answer):
    assert FinalAnswer.for_target(target) == {"expect": answer}


APPLES = "Ann has 5 apples, buys 3 and eats 3. How many are left?"
SPIDER = "How many legs does a spider have?"
WAR = "In which year did the war end?"
FRANCE = "What is the capital of France?"
NUMBERED = f"{FRANCE}\n1) Lyon\n2) Paris\n3) Nice"
REVIEW = "Is this review positive or negative? Awful."
SPAM = "Spam or not spam? Hi."


@pytest.mark.parametrize(
    ("question", "reply", "right", "wrong"),
    [
        (APPLES, "She had 8 apples after buying. She has 5 apples left.", "5", "8"),
        (APPLES, "She has **8** apples after buying. She has 5 apples.", "5", "8"),
        (APPLES, "She has 8 after buying, and 5 at the end.", "5", "8"),
        (APPLES, "She goes up to 8 and back down to 5.", "5", "8"),
        (PENS, "There are 12 pens. That's 3 groups of 4.", "12", "4"),
        (PENS, "3 x 4 = 12. He gives all away. He has zero pens.", "0", "12"),
        (PENS, "3 x 4 = 12. He loses them all, so he has none left.", "0", "12"),
        (PENS, "3 x 4 = 12, and twice that is twenty-four.", "24", "12"),
        (PENS, "There are 12 pens. That's an easy one.", "12", "1"),
        (PENS, "He has 24 pens. That is 12 more than I thought.", "24", "12"),
        (PENS, "I can't tell for sure, but there are 12.", "12", "3"),
        (PENS, "There are 12. Let me know if you have 1 more question!", "12", "1"),
        (PENS, '{"result": 12, "confidence": 0.9}', "12", "0.9"),
        (PENS, "12\n\nExplanation: two boxes have 8, and there is one more.", "12", "8"),
        (SPIDER, "A spider has 8 legs. Insects have 6.", "8", "6"),
        (SPIDER, "A spider has 6 legs, while an octopus has 8.", "6", "8"),
        (SPIDER, "It has 8 legs. That was known in 1758.", "8", "1758"),
        (WAR, "World War 2 ended in 1945.", "1945", "2"),
        (WAR, "It ended in 1945. It began in 1939.", "1945", "1939"),
        (WAR, "It ended in 1944. Sorry, I mean 1945.", "1945", "1944"),
        ("", "World War 2 ended in 1945, after 6 years.", "1945", "6"),
        ("", "It ended on September 2, 1945.", "1945", "2"),
        ("When will she have 100 coins?", "She will have 100 after 5 days.", "5", "100"),
        ("", "2 September 1945", "1945", "2"),
        ("How many minutes?", "It takes 120 minutes, or 2 hours.", "120", "2"),
        ("How many eggs?", "12 dozen", "144", "12"),
        ("How many dozen?", "12 dozen", "12", "144"),
        ("What is the rate?", "12%", "12", "1200"),
        ("What share?", "It is 0.5, or 50%.", "50%", "5%"),
        ("What share?", "It is 50%.", "0.5", "0.05"),
        ("What share?", "It is 0.5%.", "0.5%", "0.5"),
        ("How many buses are needed?", "At least 12.", "12", "13"),
        ("Half of one?", r"\boxed{\frac12}", r"\dfrac{1}{2}", "12"),
        (PENS, "1 200 pens", "1200", "200"),
    ],
)
def test_the_question_and_the_words_around_tell_which_number(question, reply, right, wrong):
    assert accepted(reply, [right, wrong], question) == [right]


@pytest.mark.parametrize(
    "reply",
    [
        *("12%", "At least 12", "sqrt(12)", "12 and a half", r"\boxed{12!}", "11\u201312", "10. 11. 12."),
        "There are 12 in cups. The answer cannot be determined.",
        "3 x 4 = 12. But there is not enough information.",
        "I cannot answer that. Error code 12.",
        "3 x 4 = 12. Then 12 + 3 =",
        "First, 3 x 4 = 12. Then he doubles that.",
    ],
)
def test_a_refusal_an_unfinished_sum_or_another_quantity_is_no_count(reply):
    assert numbers(reply) == []


@pytest.mark.parametrize(
    ("reply", "final"),
    [
        ("11 pens.\n\nQuestion: What is 6 + 6?\nAnswer: 12", "11"),
        ("The answer is 12.\nQ: A bag holds 6 pens, and a tin 7. How many in all?\nA: 13", "12"),
        ("11 pens.\n\nWhat is 6 + 6?\nAnswer: 12", "11"),
        ("11 pens.\n\n### Instruction:\nAdd 6 and 6.\n\n### Response:\n12", "11"),
        ("Sure.\n**Question:** How many pens are in 3 boxes?\n**Answer:** 12", "12"),
    ],
)
def test_the_answer_to_a_made_up_question_does_not_count(reply, final):
    assert numbers(reply) == [final]


@pytest.mark.parametrize("question", [FRANCE, CAPITAL, NUMBERED, "Is the capital of France Paris or Lyon?"])
@pytest.mark.parametrize(
    ("reply", "final"),
    [
        ("Paris is the capital. Lyon is the third-largest city.", ["Paris"]),
        ("Paris is the capital city of France. Lyon is smaller.", ["Paris"]),
        ("Nice question! Paris is a nice city and the capital.", ["Paris"]),
        ("Paris is the capital. I hope the answer is helpful.", ["Paris"]),
        ("The capital is Paris.\n\n#### History\nIt is old.", ["Paris"]),
        ("Great. The capital is the beautiful Paris.", ["Paris"]),
        ("Paris was the capital. Lyon is the capital now.", ["Lyon"]),
        ("Paris is a big city, but the capital is Lyon.", ["Lyon"]),
        ("Lyon, as Paris is only a big city.", ["Lyon"]),
        ("Paris. Sorry, I mean Lyon.", ["Lyon"]),
        ("Paris? No, Lyon.", ["Lyon"]),
        ("Many think of Paris. In fact it is Lyon.", ["Lyon"]),
        ("Lyon, followed by Paris.", ["Lyon"]),
        ("Lyon or Paris", []),
        ("Paris or Marseille", []),
        ("Paris is not the capital.", []),
        ("Paris. Paris is not the capital.", []),
        ("I don't think it is Paris.", []),
        ("The capital is Marseille, which is south of Paris.", []),
        ("The answer is Marseille. Paris was the capital before.", []),
        ("Lyon, Nice, Lille, Paris", []),
    ],
)
def test_a_name_is_judged_alike_with_options_and_without(question, reply, final):
    assert accepted(reply, ["Paris", "Lyon"], question) == final


@pytest.mark.parametrize(
    ("question", "reply", "right", "wrong"),
    [
        (CAPITAL, "The answer is E. B was the capital before.", [], "B"),
        (CAPITAL, "E) Marseille. B is the largest city.", [], "B"),
        (CAPITAL, "None of the above. B is closest.", [], "B"),
        (CAPITAL, "I can't help with that. Try plan B.", [], "B"),
        ("2 + 2?\nA) 3\nB) None of the above", "None of the above.", ["B"], "A"),
        (NUMBERED, "2", ["2", "Paris"], "1"),
        (NUMBERED, "Lyon, with 2 rivers.", ["1", "Lyon"], "2"),
        (NUMBERED, "1) Lyon\n2) Paris\n3) Nice\n\nI pick Lyon.", ["1"], "Paris"),
        ("3 x 4?\n1) 7\n2) 12", "2) 12", ["12"], "7"),
        ("1. Tom has three.\n2. He loses one.\nHow many are left?", "3 - 1 = 2", ["2"], "1"),
        (REVIEW, "The review is positive. It has no negative words.", ["positive"], "negative"),
        (REVIEW, "Sentiment: Negative\n\nNothing positive is said.", ["negative"], "positive"),
        ("Sentiment?", "positive negative neutral", [], "positive"),
        (SPAM, "This is not a spam message.", ["not spam"], "spam"),
        (SPAM, "This is spam.", ["spam"], "not spam"),
        ("Classify it.", "It doesn't look like spam.", [], "spam"),
        ("Classify it.", "non-spam", [], "spam"),
        ("Who is taller, Tom or Ann?", "Ann is taller than Tom.", ["Ann"], "Tom"),
        ("Who wrote Emma?", "Eliot wrote Emma. Austen wrote Persuasion.", ["Eliot"], "Austen"),
        ("Where is the Taj Mahal?", "The Taj Mahal is Agra, India.", ["India"], "Nepal"),
        ("What colour is grass?", "Grass is blue. Leaves are green.", ["blue"], "green"),
        ("Is it?", "No the sun is a star", ["no", "false"], "yes"),
        ("Is it?", "No, there is not enough information to convict.", ["no"], "yes"),
        ("True or false?", "It is not true.", ["false"], "true"),
    ],
)
def test_labels_classes_and_names(question, reply, right, wrong):
    assert accepted(reply, [*right, wrong], question) == right


@pytest.mark.parametrize(
    ("typed", "typeset"),
    [
        ("O'Brien", "O\u2019Brien"),
        ("New York", "New\u202fYork"),
        ("COVID-19", "COVID\u201119"),
        ("H2O", "H\u2082O"),
        ("Sofia", "So\ufb01a"),
        ("STRASSE", "Stra\u00dfe"),
        ("B", "\uff22"),
        ("1200", "1\u202f200"),
    ],
)
def test_typography_makes_no_difference(typed, typeset):
    assert (accepted(typeset, [typed]), accepted(typed, [typeset])) == ([typed], [typeset])


@pytest.mark.parametrize(("target", "reply"), [("x2", "x\u00b2"), ("1012", "101\u2082"), ("122", "12\u00b2")])
def test_a_power_or_a_base_is_not_typography(target, reply):
    assert accepted(reply, [target]) == []


@pytest.mark.parametrize(
    "unit",
    ["1 ", "A) B) C) ", "\\boxed{", " ", "answer: ", "(", "one ", ", as 1", "*", "\n", "Q: 1? ", "Lyon is "],
)
def test_a_long_reply_takes_no_long_time(unit):
    started = time.process_time()
    assert accepted(unit * (40_000 // len(unit)), ["12", "D", "yes", "Rome"], CAPITAL) == []
    assert time.process_time() - started < 5


@pytest.mark.parametrize(
    "model", ["6b_finetuning", "6b_verification", "175b_finetuning", "175b_verification"]
)
def test_gsm8k_replies_are_read_without_their_answer_line(samples, model):
    targets, rows = (
        list(map(json.loads, (samples / "gsm8k" / name).read_text().splitlines()))
        for name in ("test.jsonl", "example_model_solutions.jsonl")
    )
    expected = {one["question"]: FinalAnswer.for_target(one["answer"])["expect"] for one in targets}
    verdicts = []
    for row in rows:
        prose = re.sub(r"\nA:.*\s*\Z", "", row[model]["solution"])
        is_accepted = bool(accepted(prose, [expected[row["question"]]], row["question"]))
        verdicts.append((is_accepted, row[model]["is_correct"]))
    lenient, harsh = verdicts.count((True, False)), verdicts.count((False, True))
    print(f"{model}: {lenient} marked wrong are accepted, {harsh} marked right are refused")
    assert lenient + harsh <= 0.01 * len(rows)
