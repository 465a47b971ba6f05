import csv
import json
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from eom_environments.accelerator.cost import Design, evaluate
from eom_environments.accelerator.layers import Layer, load_layers, resnet50
from eom_environments.accelerator.mapping import EXAMPLE, InvalidDesign
from eom_environments.accelerator.scoring import score
from eom_environments.accelerator.search import Search
from eom_environments.accelerator.tools import design_tool

LAYER = Layer(R=3, S=3, P=28, Q=28, C=128, K=128)
GOOD = Design(EXAMPLE)
BETTER = replace(GOOD, sp_kb=64)
BEST = replace(GOOD, sp_kb=32)
OVERFLOWING = replace(GOOD, sp_kb=1)


@pytest.fixture
def data(public_data):
    return public_data / "accelerator"


def table(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def edited(old, new):
    return Design(EXAMPLE.replace(old, new))


def test_a_known_design():
    assert evaluate(LAYER, GOOD) == (451584, pytest.approx(434.229348))


@pytest.mark.parametrize("name", ["timeloop_published.csv", "timeloop_resnet50.csv", "best_known.csv"])
def test_matches_timeloop(data, name):
    for row, result in zip(table(data / name), score(data / name, None), strict=True):
        assert abs(result["cycles"] - int(row["cycles"])) <= 1
        assert result["energy_uj"] == pytest.approx(float(row["energy_uj"]), rel=2e-5)


def test_published_invalid_designs_get_their_reasons(data):
    path = data / "invalid_designs.csv"
    assert [result["reason"] for result in score(path, None)] == [row["reason"] for row in table(path)]


def test_derived_layers_equal_the_published_ones(data):
    layers, repeats = load_layers(), Counter(resnet50())
    assert list(layers.items()) == list(load_layers(data).items())
    assert all(repeats[layers[row["layer"]]] == int(row["repeats"]) for row in table(data / "layers.csv"))


@pytest.mark.parametrize(
    ("design", "reason"),
    [
        (edited("K8", "K0"), "syntax"),
        (edited("K8", "K\N{ARABIC-INDIC DIGIT EIGHT}"), "syntax"),
        (edited("K8", "K" + "9" * 10**6), "syntax"),
        (edited("K8", "K8 K1"), "duplicate"),
        (edited("K8", "K8X"), "spatial_place"),
        (edited("P4", "P4 C2"), "register_loop"),
        (replace(GOOD, pe_dim=10**400), "hardware_range"),
        (edited("K8", "K" + "9" * 500), "factor_product"),
        (replace(GOOD, pe_dim=15), "spatial_too_large"),
        (replace(GOOD, sp_kb=20), "scratchpad_overflow"),
        (replace(GOOD, acc_kb=6), "accumulator_overflow"),
    ],
)
def test_each_rule_has_its_reason(design, reason):
    with pytest.raises(InvalidDesign) as error:
        evaluate(LAYER, design)
    assert error.value.reason == reason


def test_empty_blocks_and_loops_of_one_change_nothing():
    layer = Layer(1, 1, 4, 1, 1, 2)
    bare = evaluate(layer, Design("L3[WIO] K2 P4 - L2[WI] - L1[O] - L0[W]"))
    assert bare == evaluate(layer, Design("L3[WIO] K2 P4 C1 - L2[WI] N1 - L1[O] C1X - L0[W] K1"))


def test_a_bad_row_does_not_stop_the_rest(tmp_path):
    path = tmp_path / "designs.csv"
    rows = [
        "R,S,P,Q,C,K,N,stride,pe_dim,sp_kb,acc_kb,mapping",
        f"3,3,28,28,128,1e99,1,1,16,128,32,{EXAMPLE}",
        f"3,3,28,28,128,128,1,1,16.5,128,32,{EXAMPLE}",
        "3,3,28,28,128,128,1,1,16,128,32,",
        f"3,3,28,28,128,128,1,1,16.0,128,32,{EXAMPLE}",
    ]
    path.write_text("\n".join(rows))
    outcomes = [result.get("reason") or result["cycles"] for result in score(path, None)]
    assert outcomes == ["bad_layer", "hardware_range", "syntax", 451584]


def test_a_missing_column_is_named(tmp_path):
    path = tmp_path / "designs.csv"
    path.write_text(f"layer,pe_dim,sp_size,acc_kb,mapping\n_outputs_input.46,16,128,32,{EXAMPLE}")
    with pytest.raises(ValueError, match="missing: sp_kb"):
        list(score(path, None))


def test_own_layers_load_without_a_total_row(tmp_path):
    rows = ["Layer;R;S;P;Q;C;K;N;Stride", "conv;3;3;28;28;128;128;1;1", "Total;3;3;28;28;128;128;1;1"]
    (tmp_path / "layers.csv").write_text("\n".join(rows))
    assert load_layers(tmp_path) == {"conv": LAYER}


def test_new_records_earn_the_reward():
    search = Search(LAYER)
    assert search.submit([GOOD, GOOD, BETTER]).reward == 1.5
    assert search.submit([BETTER, GOOD]).reward == 0
    assert search.submit([BEST]).reward == 1
    assert search.record.design == BEST


def test_overflows_are_charged_and_malformed_designs_are_not():
    search = Search(LAYER)
    search.submit([OVERFLOWING, replace(GOOD, acc_kb=1), Design("?"), edited("K8", "K4")])
    assert (search.remaining, search.record) == (48, None)
    with pytest.raises(ValueError, match="at most 5"):
        search.submit([GOOD] * 6)


def test_threads_share_one_budget_and_a_record_is_paid_once():
    search = Search(LAYER)
    with ThreadPoolExecutor(8) as pool:
        turns = list(pool.map(search.submit, [[GOOD] * 3] * 40))
    assert sum(turn.reward for turn in turns) == 1
    assert Counter(a.reason for turn in turns for a in turn.attempts) == {None: 50, "budget_spent": 70}


def test_a_saved_search_continues(tmp_path):
    path = tmp_path / "run" / "layer.json"
    search = Search(LAYER, path=path)
    search.submit([BETTER, OVERFLOWING, GOOD])
    saved = json.loads(path.read_text())
    assert (saved["version"], Design(**saved["best"]["design"])) == (1, BETTER)
    assert Search(LAYER, path=path).describe() == search.describe()
    with pytest.raises(ValueError, match="another layer"):
        Search(replace(LAYER, K=64), path=path)
    path.write_text(json.dumps({**saved, "version": 2}))
    with pytest.raises(ValueError, match="version 1"):
        Search(LAYER, path=path)


def test_the_tool_reports_costs_and_keeps_the_reward_apart():
    arguments = {"designs": [{"mapping": EXAMPLE}, {"mapping": "{oops}"}]}
    call = {"type": "tool_call", "id": "1", "name": "evaluate_designs", "args": arguments}
    message = design_tool(Search(LAYER)).invoke(call)
    assert all(part in message.text for part in ("451584 cycles", "{oops} => syntax", "left: 49"))
    assert message.artifact == {"reward": 1, "spent": 1}
