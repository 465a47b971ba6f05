import json
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest

from eom_environments.math.boxes import last_boxed
from eom_environments.math.data import load
from eom_environments.math.grader import grade
from tests.environments.support import write_jsonl

ORIGINAL = [
    {"problem": "Halve 1.", "level": "Level 3", "type": "Algebra", "solution": r"$\boxed{\frac{1}{2}}$"},
    {"problem": "Double 1.", "level": "Level 1", "type": "Algebra", "solution": r"So $\boxed 2$."},
    {
        "problem": "Count corners.",
        "level": "Level ?",
        "type": "Geometry",
        "solution": r"\boxed{3}, \boxed{4}",
    },
    {"problem": "Count none.", "level": "Level 2", "type": "Number Theory", "solution": r"$\boxed{}$"},
    {"problem": "Cube 2.", "level": "Level 5", "type": "Algebra", "solution": r"\boxed{8}"},
]
MATH_500 = {
    "problem": "Add 0 and 0.",
    "solution": "Easy.",
    "answer": "0",
    "subject": "Prealgebra",
    "level": 2,
}


def answers(examples):
    return [example["outputs"]["answer"] for example in examples]


def reward(answer, reply, **options):
    return grade({"outputs": {"answer": answer}}, reply, **options)


def test_both_math_schemas_load_in_curriculum_order(tmp_path):
    write_jsonl(tmp_path / "train.jsonl", ORIGINAL)
    write_jsonl(tmp_path / "test.jsonl", [MATH_500])
    splits = load(tmp_path)
    assert answers(splits.train) == ["2", r"\frac{1}{2}", "8", "4"]
    assert answers(load(tmp_path, order="hard-to-easy").train) == ["8", r"\frac{1}{2}", "2", "4"]
    outputs = {"answer": "0", "level": 2, "subject": "Prealgebra"}
    assert splits.test == [{"inputs": {"problem": "Add 0 and 0."}, "outputs": outputs}]


def test_the_original_layout_has_a_file_for_each_problem(tmp_path):
    for number, problem in enumerate(ORIGINAL):
        write_jsonl(tmp_path / ("train" if number else "test") / "algebra" / f"{number}.json", [problem])
    splits = load(tmp_path)
    assert (answers(splits.train), answers(splits.test)) == (["2", "8", "4"], [r"\frac{1}{2}"])


def test_mistakes_are_explained(tmp_path):
    path = write_jsonl(tmp_path / "mine.jsonl", [MATH_500, {"problem": "Why?", "solution": "Because."}])
    with pytest.raises(ValueError, match="row 2: there is no 'answer'"):
        load(path)
    with pytest.raises(ValueError, match="Choose from easy-to-hard"):
        load(path, order="reversed")


def test_gsm8k_gives_plain_numbers_with_short_solutions_first(public_data):
    splits = load(public_data / "math/gsm8k")
    assert (len(splits.train), len(splits.test)) == (1_000, 500)
    assert all(answer.lstrip("-").isdigit() for answer in answers(splits.train + splits.test))
    levels = [example["outputs"]["level"] for example in splits.train]
    assert levels == sorted(levels)
    assert levels[0] < levels[-1]
    with pytest.raises(ValueError, match="not MATH"):
        load(public_data / "math", dataset="math")


@pytest.mark.parametrize(
    ("text", "content"),
    [(r"\boxed{\{1, 2\}} {x}", r"\{1, 2\}"), (r"\boxed{1} then \boxed{\frac{2", "1"), ("} none", None)],
)
def test_the_last_complete_box_is_the_answer(text, content):
    assert last_boxed(text) == content


@pytest.mark.parametrize(
    ("answer", "reply", "value"),
    [
        (r"\frac{1}{2}", r"So it is $\boxed{0.5}$.", 1),
        ("x^2+2x+1", r"\boxed{(x+1)^2}", 1),
        ("1450000", "She earns 3 times as much.\nThe answer is $1,450,000.", 1),
        ("18", "9 * 2 = 18\n#### 18", 1),
        ("18", r"\boxed{18 \text{ dollars}}", 1),
        ("18", r"\boxed{18}, no: \boxed{19}", 0),
        ("18", r"\boxed{17, 18}", 0),
        ("18", "", 0),
    ],
)
def test_equivalent_answers_earn_one(answer, reply, value):
    result = reward(answer, reply)
    assert result.value == value
    assert answer not in result.feedback


def test_a_power_tower_earns_nothing_and_other_threads_carry_on():
    with ThreadPoolExecutor(2) as pool:
        tower = pool.submit(reward, "2", r"\boxed{9^{9^{9^{9^{9}}}}}", seconds=1)
        assert pool.submit(reward, "2", r"\boxed{1+1}").result().value == 1
        assert (tower.result().value, "too large" in tower.result().feedback) == (0, True)
    assert reward("2", r"\boxed{2}").value == 1


def test_math_500_answers_match_themselves_and_not_their_neighbours(public_data):
    lines = (public_data / "math/math500/answers.jsonl").read_text().splitlines()
    golden = [json.loads(line)["answer"] for line in lines]
    assert len(golden) == 350
    assert [a for a in golden if not reward(a, rf"Thus $\boxed{{{a}}}$.").value] == []
    matched = [(a, b) for a, b in pairwise(golden) if a != b and reward(a, rf"\boxed{{{b}}}").value]
    assert matched == [("5", "x=5")]  # The same answer, written two ways.
