import json
from collections import Counter

import pytest

from eom_environments.routing.data import load
from tests.environments.support import write_jsonl


def texts(examples):
    return [example["inputs"]["text"] for example in examples]


def test_clinc150_has_ten_domains_or_without_them_150_intents(public_data, tmp_path):
    folder = public_data / "routing/clinc150"
    splits = load(folder)
    assert (len(splits.train) + splits.shared, len(splits.test), len(splits.labels)) == (15_000, 3_150, 10)
    assert len({example["outputs"]["label"] for example in splits.train[:100]}) == 10
    (tmp_path / "renamed.json").write_bytes((folder / "data_full.json").read_bytes())
    assert len(load(tmp_path / "renamed.json").labels) == 150


def test_banking77_keeps_its_labels_and_trains_on_no_test_text(public_data):
    folder = public_data / "routing/banking77"
    splits = load(folder / "train.csv")
    assert splits.labels == sorted(json.loads((folder / "categories.json").read_text()))
    assert (len(splits.train) + splits.shared, len(splits.test)) == (10_003, 2_156)
    assert splits.shared >= 4
    assert not set(texts(splits.train)) & set(texts(splits.test))
    assert load(folder.parent, dataset="banking77") == splits


def test_own_file_is_split_by_label_and_the_seed_changes_only_the_order(tmp_path):
    path = tmp_path / "tickets.csv"
    teams = ["Billing"] * 19 + ["billing. "] + ["Tech"] * 10
    path.write_text("Tickets\nMessage;Team\n" + "".join(f"Hi, no. {i};{team}\n" for i, team in enumerate(teams)))
    first, second = load(path), load(path, seed=1)
    assert first.labels == ["Billing", "Tech"]
    assert Counter(example["outputs"]["label"] for example in first.test) == {"Billing": 4, "Tech": 2}
    assert texts(first.train) != texts(second.train)
    assert set(texts(first.train)) == set(texts(second.train))
    assert load(path) == first


def test_rows_shared_with_the_test_file_leave_training_and_are_counted(tmp_path):
    write_jsonl(tmp_path / "train.jsonl", [{"text": "Hello  you", "label": 0}, {"text": "Bye", "label": 1}])
    write_jsonl(tmp_path / "test.jsonl", [{"text": "hello you", "label": 0}])
    splits = load(tmp_path)
    assert (texts(splits.train), splits.shared, splits.labels) == (["Bye"], 1, ["0", "1"])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "text,lable\na,b\n", "Did you mean 'lable'"),
        ("t.csv", "text,label\na,b\n", "too few"),
        ("t.json", '[{"text": "a", "label": ["b", "c"]}]', "row 1: 'label' must be one label"),
        ("t.json", '{"train": [["a", "b"], ["c"]]}', "row 2 of 'train'"),
        ("t.json", '{"train": [["a", "b"]', "not valid JSON"),
    ],
)
def test_faulty_data_is_explained(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(ValueError, match=message):
        load(tmp_path / name)
