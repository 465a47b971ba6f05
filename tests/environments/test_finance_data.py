import pytest

from eom_environments.finance import benchmark, tatqa
from eom_environments.finance.metric import Answer, score
from tests.environments.support import judge_awarding, write_jsonl

QUESTION = {
    "inputs": {"question": "How did sales move?", "as_of": benchmark.AS_OF},
    "outputs": {"criteria": ["Sales were 12", "Sales rose"], "references": ["Sales rose to 12"]},
}


def asked(answer, scale="", kind="span"):
    return {"outputs": {"answer": answer, "scale": scale, "type": kind}}


@pytest.mark.parametrize(("name", "sizes"), [("public.csv", (21, 14)), ("public_2025-05_first5.csv", (3, 2))])
def test_both_rubric_syntaxes_load(public_data, name, sizes):
    splits = benchmark.load(public_data / "finance/finance_agent_bench" / name)
    assert (len(splits.train), len(splits.test)) == sizes
    for example in splits.train + splits.test:
        assert list(example["inputs"]) == ["question", "as_of"]
        assert example["outputs"]["criteria"]
        assert len(example["outputs"]["references"]) == 1


@pytest.mark.parametrize("rubric", ["[{", "[]", "[{'operator': 'style', 'criteria': 'x'}]"])
def test_a_faulty_rubric_names_its_row(tmp_path, rubric):
    with pytest.raises(ValueError, match=r"row 1: .*ubric"):
        benchmark.load(write_jsonl(tmp_path / "mine.jsonl", [{"Question": "Why?", "Rubric": rubric}]))


@pytest.mark.parametrize(("marks", "value"), [((1, 1, 1), 1), ((1, 0.5, 1), 0), ((1, 1, 0), 0)])
def test_a_pass_needs_every_criterion_and_no_contradiction(marks, value):
    judge = judge_awarding(*marks)
    reward = benchmark.grade(QUESTION, "Up.", judge)
    assert reward.value == value
    assert "Sales" not in reward.feedback
    assert "Nothing in the answer contradicts" in judge.model.prompts[0]


def test_tatqa_is_split_by_document(public_data):
    splits = tatqa.load(public_data / "finance")
    train, test = ({example["inputs"]["document"] for example in part} for part in (splits.train, splits.test))
    assert (len(splits.train) + len(splits.test), len(train), len(test)) == (1_176, 137, 59)
    assert train | test == splits.documents.keys()


def test_a_document_holds_its_table_and_paragraphs_only(tmp_path):
    question = {
        "question": "Change?",
        "answer": 7.5,
        "derivation": "9-1.5",
        "answer_type": "arithmetic",
        "scale": "",
    }
    paragraphs = [{"order": 2, "text": "Second."}, {"order": 1, "text": "First."}]
    contexts = [
        {"table": {"uid": uid, "table": [[uid, "$  9"]]}, "paragraphs": paragraphs, "questions": [question]}
        for uid in "ab"
    ]
    assert tatqa.load(write_jsonl(tmp_path / "t.json", [contexts])).documents["a"] == "a | $ 9\n\nFirst.\n\nSecond."
    del question["answer"]
    with pytest.raises(ValueError, match="row 1: not a TAT-QA context with answers"):
        tatqa.load(write_jsonl(tmp_path / "t.json", [contexts]))


def test_tatqa_answers_written_as_asked_are_exact_matches(public_data):
    splits = tatqa.load(public_data / "finance")
    missed = []
    for example in splits.train + splits.test:
        outputs = example["outputs"]
        reply = f"Let me see.\nAnswer: {'; '.join(outputs['answer'])} {outputs['scale']}"
        if not tatqa.score_reply(example, reply).exact_match:
            missed.append((*outputs["answer"], outputs["scale"]))
    assert missed == [("$3.0 million", "million")]  # This label states its scale twice.


@pytest.mark.parametrize(
    ("given", "expected", "kind", "result"),
    [
        (Answer(["0.2342"]), Answer(["23.42"], "percent"), "arithmetic", (1, 1)),
        (Answer(["23.42"]), Answer(["23.42"], "percent"), "arithmetic", (0, 0)),
        (Answer(["1.5"], "billion"), Answer(["$1,500"], "million"), "span", (1, 1)),
        (Answer(["-64"]), Answer(["(64)"]), "span", (1, 1)),
        (Answer(["1.234"]), Answer(["1.23"]), "arithmetic", (1, 1)),
        (Answer(["2018", "2019"]), Answer(["2019", "2018"]), "multi-span", (1, 1)),
        (Answer(["The Board."]), Answer(["board of directors"]), "span", (0, 0.5)),
        (Answer(["4", "5"]), Answer(["4"]), "count", (0, 0)),
    ],
)
def test_the_metric(given, expected, kind, result):
    assert score(given, expected, kind) == result


@pytest.mark.parametrize(
    ("reply", "value"),
    [
        ("**Final answer:** -$1,212.6 million.", 1),
        ("Answer: 5\nNo, wait. The answer is \u22121212.604m", 1),
        ("Answer:\n-1212.6\nScale: millions", 1),
        ("Answer: -1212.6 (in millions)", 1),
        (r"So $\boxed{-1,212.6 \text{ million}}$", 1),
        ("Sales changed by -1,212.6 million from 2018 to 2019.", 1),
        ("100 - 1312.6 = -1212.6 million", 1),
        ("Answer: -1,212,600,000", 1),
        ("Answer: 1212.6 million", 0),
        ("Answer: -1212.6 thousand", 0),
        ("Answer: -1212.6 million or 5 million", 0),
        ("Answer: -1212.6 million; 5 million", 0),
        ("", 0),
    ],
)
def test_a_figure_and_its_scale_are_read_from_free_text(reply, value):
    reward = tatqa.grade(asked(["-1212.6"], "million", "arithmetic"), reply)
    assert reward.value == value
    assert "212" not in reward.feedback


@pytest.mark.parametrize(
    ("reply", "too_much"),
    [("Answer: In 2018, at $95,000.", True), ("Answer: In 2019, at $2018.50.", False), ("2018?\nAnswer: 2017", False)],
)
def test_feedback_tells_a_wordy_answer_from_a_wrong_one(reply, too_much):
    reward = tatqa.grade(asked(["2018"], "", "span"), reply)
    assert reward.value < 1
    assert ("says too much" in reward.feedback) == too_much
    assert "2018" not in reward.feedback


@pytest.mark.parametrize("reply", ["Answer: Land and Plant", "Answer: plant; land", "Answer:\n- Plant\n- Land"])
def test_a_list_is_read_in_any_order(reply):
    assert tatqa.score_reply(asked(["Plant", "Land"], kind="multi-span"), reply) == (1, 1)
