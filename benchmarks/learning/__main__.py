"""Print the learning tables as Markdown: `python -m benchmarks.learning [TABLE ...]`."""

import argparse
import os
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor
from functools import cache
from pathlib import Path

from benchmarks.learning.methods import ABLATIONS, AUTHORS_OPTIONS, PEERS
from benchmarks.learning.worlds import WORLDS
from langgraph_eom import Estimate, Policy, Rules

ACTIONS = 3000
WORSE_BY = 0.02
CHAIN_ROWS = [("chain", ACTIONS), ("chain", ACTIONS // 2), ("chain, drift -0.25", ACTIONS)]
OTHER_ROWS = [(world, ACTIONS) for world in WORLDS if not world.startswith("chain")]
ABLATION_ROWS = [(world, ACTIONS) for world in ("chain", "graded rewards", "specialists", "hidden order")]
SEEDS = {"chain": 40, "worlds": 6, "ablations": 5, "authors": 8, "routing": 3}


def one_run(world_name: str, actions: int, method: str, seed: int) -> tuple[float, float]:
    world = WORLDS[world_name](seed)
    policy = (PEERS | ABLATIONS | AUTHORS_OPTIONS)[method](world, actions)
    return world.quality(Policy.from_roles(world.roles)), world.quality(policy)


def cell(runs: Sequence[tuple[float, float]], digits: int = 2) -> str:
    after = Estimate.of([after for _, after in runs])
    worse = sum(after < before - WORSE_BY for before, after in runs) / len(runs)
    return f"{after.mean:.{digits}f} ± {after.high - after.mean:.{digits}f}, {worse:.0%} worse"


def print_row(cells: Iterable[object]) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_table(rows: Sequence[tuple[str, int]], methods: Mapping[str, object], seeds: int, submit) -> None:
    started = {(*row, name): [submit(*row, name, seed) for seed in range(seeds)] for row in rows for name in methods}
    print_row([f"world ({seeds} seeds)", "actions", "start", *methods])
    print_row(["---"] * (3 + len(methods)))
    for row in rows:
        results = [[future.result() for future in started[*row, name]] for name in methods]
        start = Estimate.of([before for before, _ in results[0]]).mean
        print_row([row[0], f"{row[1]:,}", f"{start:.2f}", *map(cell, results)])
    print()


def print_routing(data: Path, seeds: int, pool: Executor) -> None:
    from benchmarks.learning.routing import DATASETS, accuracy

    rules = {"ours": Rules(), "Rules.paper()": Rules.paper()}
    print_row([f"data ({seeds} seeds)", "actions", "names only", *rules])
    print_row(["---"] * (3 + len(rules)))
    for name, file in DATASETS.items():
        path = data / "routing" / file
        started = [[pool.submit(accuracy, path, seed, ACTIONS, one) for seed in range(seeds)] for one in rules.values()]
        results = [[future.result() for future in futures] for futures in started]
        print_row([name, f"{ACTIONS:,}", f"{results[0][0][0]:.3f}", *(cell(runs, 3) for runs in results)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", metavar="TABLE", help=f"any of {list(SEEDS)}; by default all")
    parser.add_argument("--seeds", type=int, help=f"by default {SEEDS}")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="processes")
    parser.add_argument("--data", type=Path, default=os.environ.get("EOM_TEST_DATA"), help="holds routing/")
    args = parser.parse_args()
    tables = args.tables or list(SEEDS)
    if unknown := set(tables) - set(SEEDS):
        parser.error(f"there is no table {min(unknown)!r}")
    if "routing" in tables and args.data is None:
        parser.error("the routing table needs --data")
    with ProcessPoolExecutor(args.jobs) as pool:
        submit = cache(lambda *run: pool.submit(one_run, *run))
        simulated = {
            "chain": (CHAIN_ROWS, PEERS),
            "worlds": (OTHER_ROWS, PEERS),
            "ablations": (ABLATION_ROWS, ABLATIONS),
            "authors": (CHAIN_ROWS[:1], AUTHORS_OPTIONS),
        }
        for table in tables:
            if table == "routing":
                print_routing(args.data, args.seeds or SEEDS[table], pool)
            else:
                print_table(*simulated[table], args.seeds or SEEDS[table], submit)


if __name__ == "__main__":
    main()
