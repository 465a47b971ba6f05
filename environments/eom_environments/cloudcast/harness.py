"""Runs inside the sandbox: calls the candidate on each scenario and prints its routes as JSON.

The candidate shares this process, so the evaluator trusts nothing that is printed here.
"""

import json
import runpy
import sys
from contextlib import redirect_stdout
from pathlib import Path

import networkx as nx


def names_only(value: object) -> object:
    """Drop the link attributes from hops `[u, v, attributes]`, and whatever else is not a name."""
    match value:
        case [str(u), str(v), attributes, *_] if not isinstance(attributes, str):
            return [u, v]
        case list() | tuple():
            return [names_only(item) for item in value]
        case dict():
            return {str(key): names_only(item) for key, item in value.items()}
    return value if isinstance(value, str) else None


def main() -> None:
    problem = json.loads(Path("problem.json").read_bytes())
    plans = []
    with redirect_stdout(sys.stderr):
        search_algorithm = runpy.run_path("candidate.py", run_name="candidate").get("search_algorithm")
        if not callable(search_algorithm):
            sys.exit("The program must define search_algorithm(src, dsts, G, num_partitions)")
        for source, destinations, pieces in problem["scenarios"]:
            plan = search_algorithm(source, destinations, nx.DiGraph(problem["links"]), pieces)
            plans.append(names_only(getattr(plan, "paths", plan)))
    print(json.dumps(plans))


if __name__ == "__main__":
    main()
