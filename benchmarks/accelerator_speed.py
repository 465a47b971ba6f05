"""Evaluations a second of the accelerator's cost model, beside a JSON round trip of the same rows.

Usage: python benchmarks/accelerator_speed.py timeloop_published.csv
"""

import argparse
import json
import time
import timeit
from collections.abc import Callable
from pathlib import Path

from eom_environments.accelerator.cost import Design, evaluate
from eom_environments.accelerator.layers import layer_from
from eom_environments.accelerator.scoring import score
from langgraph_eom import read_rows


def rate(work: Callable[[], list[object]]) -> float:
    """Items a CPU second, in the best of five passes."""
    return len(work()) / min(timeit.repeat(work, timer=time.process_time, number=1, repeat=5))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("designs", type=Path, help="a table of valid designs with their layers' shapes")
    path = parser.parse_args().designs
    rows = read_rows(path)
    cells = [dict(row) for row in rows]
    cases = [
        (layer_from(row), Design(row["mapping"], int(row["pe_dim"]), int(row["sp_kb"]), int(row["acc_kb"])))
        for row in rows
    ]
    peer = rate(lambda: [json.loads(json.dumps(row)) for row in cells])
    for name, speed in {
        "JSON round trip": peer,
        "parse, check and cost": rate(lambda: [evaluate(layer, design) for layer, design in cases]),
        "score, with reading the file": rate(lambda: list(score(path))),
    }.items():
        print(f"{name:30}{speed:10,.0f} a second{peer / speed:7.1f} times the round trip's time")


if __name__ == "__main__":
    main()
