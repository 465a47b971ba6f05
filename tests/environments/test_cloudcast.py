import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from itertools import permutations

import pytest

from eom_environments.cloudcast.evaluator import SEED_PROGRAM, Evaluator
from eom_environments.cloudcast.network import load_network
from eom_environments.cloudcast.scenarios import Scenario, load_scenarios
from eom_environments.cloudcast.scoring import score
from eom_environments.cloudcast.tools import workspace_tools
from eom_environments.cloudcast.workspace import Workspace

SCENARIO = {"source_node": "s", "dest_nodes": ["a", "b"], "data_vol": 100, "num_partitions": 2}
PRICES = dict.fromkeys(permutations("sab", 2), 0.1) | {("a", "b"): 0.02}


def program(*lines):
    return "\n    ".join(["def search_algorithm(src, dsts, G, num_partitions):", *lines])


DIRECT = "return {d: [[src, d]] * num_partitions for d in dsts}"
RELAY = program("return {'a': [['s', 'a']] * 2, 'b': [['s', 'a', 'b']] * 2}")


@pytest.fixture
def data(public_data):
    return public_data / "cloudcast"


@pytest.fixture
def small(tmp_path):
    """Three regions, on which the seed costs 20 and relaying through `a` costs 12."""
    rows = "".join(f"{u},{v},{price}\n" for (u, v), price in PRICES.items())
    (tmp_path / "cost.csv").write_text("src,dest,cost\n" + rows)
    (tmp_path / "throughput.csv").write_text("src_region,dst_region,throughput_sent\n" + rows)
    return tmp_path


@pytest.fixture
def bubblewrap():
    if not shutil.which("bwrap"):
        pytest.skip("bubblewrap is not installed")


@pytest.fixture
def evaluator(small, bubblewrap):
    return Evaluator(load_network(small), {"small": Scenario(**SCENARIO)})


def scored(plans, folder, data):
    path = folder / "plans.jsonl"
    path.write_text("\n".join(map(json.dumps, plans)))
    return [result.get("reason") or result["egress_cost"] for result in score(path, data)]


def attempt(workspace, source):
    workspace.write(source)
    return workspace.evaluate().reward


def test_golden_plans(data, tmp_path):
    golden = json.loads((data / "golden.json").read_text())
    costs = [plan["expected"]["egress_cost"] for plan in golden["valid"]]
    assert scored(golden["valid"], tmp_path, data) == pytest.approx(costs, abs=1e-6)
    assert scored(golden["invalid"], tmp_path, data) == [plan["reason"] for plan in golden["invalid"]]


def test_the_seed_costs_1035(data, bubblewrap):
    evaluation = Evaluator(load_network(data), load_scenarios(data)).evaluate(SEED_PROGRAM)
    assert evaluation.costs == pytest.approx(json.loads((data / "golden.json").read_text())["seed_egress_cost"])
    assert evaluation.total == pytest.approx(1035)


@pytest.mark.parametrize(
    ("to_b", "expected"),
    [
        ([["s", "a", "b"], ["s", "b"]], 16),
        ([["s", "a", "s", "a", "b"]] * 2, 22),
        ({"1": [["s", "b", {"cost": 0}]], "0": [["s", "b", {"cost": -1}]]}, 20),
        ([["s", "b"]], "missing_partition"),
        ([["s", "b"]] * 3, "extra_partition"),
        ([["s"]] * 2, "empty_path"),
        ([["a", "b"]] * 2, "wrong_start"),
        ([["s", "a"]] * 2, "wrong_end"),
        ([["s", "x", "b"]] * 2, "unknown_region"),
        ([["s", "s", "b"]] * 2, "self_loop"),
        ([[["s", "a"], ["s", "b"]]] * 2, "broken_route"),
        ([["s", 1, "b"]] * 2, "malformed"),
        (["sb"] * 2, "malformed"),
    ],
)
def test_plans_are_priced_or_refused(small, to_b, expected):
    plan = {"scenario": SCENARIO, "paths": {"a": [["s", "a"]] * 2, "b": to_b}}
    assert scored([plan], small, small) == [pytest.approx(expected)]


def test_a_bad_line_does_not_stop_the_rest(small):
    (small / "own.json").write_text(json.dumps(SCENARIO))
    paths = {"a": [["s", "a"]] * 2, "b": [["s", "b"]] * 2}
    scenarios = ["nope", {**SCENARIO, "num_partitions": 10**12}, {**SCENARIO, "source_node": "x"}, "own"]
    plans = [{"scenario": SCENARIO}, *({"scenario": scenario, "paths": paths} for scenario in scenarios)]
    assert scored(plans, small, small) == ["malformed", *["bad_scenario"] * 3, 20]


@pytest.mark.parametrize(
    ("row", "message"),
    [("s,a,0.3", "twice"), ("s,x,nan", "must be a number"), ("s,x,1", "no row from s to x")],
)
def test_a_bad_price_table_is_refused(small, row, message):
    with (small / "cost.csv").open("a") as table:
        table.write(row)
    with pytest.raises(ValueError, match=message):
        load_network(small)


@pytest.mark.parametrize("price", ["0", "-1", "float('nan')"])
def test_a_forged_price_is_not_believed(evaluator, price):
    forger = program(
        "import types",
        f"for d in dsts: G[src][d]['cost'] = {price}",
        "print('done')",
        "paths = {d: {str(i): [[src, d, G[src][d]]] for i in range(num_partitions)} for d in dsts}",
        "return types.SimpleNamespace(paths=paths)",
    )
    assert evaluator.evaluate(forger).total == pytest.approx(20)


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (program("dsts.pop()", DIRECT), "missing_destination"),
        (
            program(
                "for d in dsts: G.add_edges_from([(src, 'x'), ('x', d)], cost=0)",
                "return {d: [[src, 'x', d]] * num_partitions for d in dsts}",
            ),
            "unknown_region",
        ),
        (program("return None"), "malformed"),
        (program("raise SystemExit"), "program_failed"),
        ("pass", "program_failed"),
    ],
)
def test_cheating_and_broken_programs_are_refused(evaluator, source, reason):
    assert evaluator.evaluate(source).reason == reason


def test_the_reward_follows_the_change_in_score(evaluator):
    workspace = Workspace(evaluator)
    rewards = [attempt(workspace, source) for source in (RELAY, "broken(", RELAY, program(DIRECT))]
    assert rewards == pytest.approx([0.8, -0.6, 0, -0.96])
    workspace.restore_best()
    assert (workspace.program, workspace.spent) == (RELAY, 4)


def test_threads_share_one_budget_and_a_gain_is_paid_once(evaluator):
    workspace = Workspace(evaluator, evaluations=3)
    with ThreadPoolExecutor(5) as pool:
        rewards = sorted(pool.map(attempt, [workspace] * 5, [RELAY] * 5))
    assert (rewards, workspace.spent) == (pytest.approx([0, 0, 0, 0, 0.8]), 3)


def test_branches_are_rewarded_alike_and_the_best_is_saved(evaluator, tmp_path):
    path = tmp_path / "run" / "cloudcast.json"
    workspace = Workspace(evaluator, path=path)
    branches = [workspace.fork(), workspace.fork()]
    assert [attempt(branch, RELAY) for branch in branches] == pytest.approx([0.8, 0.8])
    assert (workspace.program, workspace.best.program) == (SEED_PROGRAM, RELAY)
    resumed = Workspace(evaluator, evaluations=2, path=path)
    assert (resumed.program, resumed.evaluate().evaluation.reason) == (RELAY, "budget_spent")


def test_the_tools_work_on_one_program(evaluator):
    workspace = Workspace(evaluator)
    read, write, build, evaluate = workspace_tools(workspace).values()
    assert "Not written" in write.invoke({"source": "#" * 200_000})
    assert read.invoke({}) == SEED_PROGRAM
    write.invoke({"source": "def broken("})
    assert "SyntaxError" in build.invoke({})
    write.invoke({"source": RELAY})
    assert (build.invoke({}), workspace.spent) == ("The program compiles.", 0)
    message = evaluate.invoke({"type": "tool_call", "id": "1", "name": evaluate.name, "args": {}})
    assert "12.00" in message.text
    assert message.artifact == {"reward": pytest.approx(0.8)}
