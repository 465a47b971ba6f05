"""Usage: python -m benchmarks.speed [ROW ...] [--quick]"""

import argparse
import os
import sys
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from benchmarks.speed.rows import ROWS, SHARING, SLOW, measure
from benchmarks.speed.table import markdown

CORES = 2


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description="Measure cost and speed.")
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"any of {', '.join(ROWS)}; by default all but {SLOW}")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, only to show that each row runs")
    args = parser.parse_args(argv)
    if unknown := set(args.rows) - set(ROWS):
        parser.error(f"there is no row {min(unknown)!r}; the rows are {', '.join(ROWS)}")
    rows = [row for row in ROWS if row in args.rows or not (args.rows or row == SLOW)]
    # Idle BLAS threads spin, which would count as CPU time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    lines = {}
    for places, batch in (1, [row for row in rows if row not in SHARING]), (CORES, [r for r in SHARING if r in rows]):
        with ProcessPoolExecutor(places, get_context("spawn"), max_tasks_per_child=1) as pool:
            for row, measured in zip(batch, pool.map(measure, batch, [args.quick] * len(batch)), strict=True):
                lines[row] = measured
                print(f"measured {row}", file=sys.stderr)
    print(markdown(line for row in rows for line in lines[row]))


if __name__ == "__main__":
    main()
