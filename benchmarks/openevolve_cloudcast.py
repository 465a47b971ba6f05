"""OpenEvolve on Cloudcast, with the economy's seed program, evaluator and number of evaluations.

    pip install openevolve
    python benchmarks/openevolve_cloudcast.py --model NAME --base-url http://localhost:8000/v1 --seeds 3

The key is read from OPENAI_API_KEY. OpenEvolve loads this file as its evaluator, and never runs a candidate itself.
"""

import argparse
import json
import os
from dataclasses import asdict
from functools import cache
from pathlib import Path
from tempfile import mkdtemp

from langchain_openai import ChatOpenAI
from openevolve import run_evolution
from openevolve.config import Config, DatabaseConfig, EvaluatorConfig, LLMConfig, LLMModelConfig, PromptConfig
from openevolve.evaluation_result import EvaluationResult

from eom_environments.cloudcast.evaluator import SEED_PROGRAM, Evaluator
from eom_environments.cloudcast.network import load_network
from eom_environments.cloudcast.scenarios import load_scenarios
from eom_environments.cloudcast.team import EVALUATIONS_PER_ROUND, GOAL, ROUNDS
from eom_environments.cloudcast.tools import PROGRAM_RULES
from langgraph_eom import Estimate

KEY = os.environ.get("OPENAI_API_KEY", "none")


@cache
def evaluator(data: str | None) -> Evaluator:
    folder = Path(data) if data else None
    return Evaluator(load_network(folder), load_scenarios(folder))


def evaluate(program_path: str, data: str | None = None) -> EvaluationResult:
    result = evaluator(data).evaluate(Path(program_path).read_text(encoding="utf-8"))
    return EvaluationResult({"combined_score": 1 / (1 + result.total)}, {"result": str(result)})


def search(args: argparse.Namespace, seed: int) -> dict[str, object]:
    args.output.mkdir(parents=True, exist_ok=True)
    folder = Path(mkdtemp(prefix=f"seed-{seed}-", dir=args.output))
    (folder / "seed.py").write_text(SEED_PROGRAM, encoding="utf-8")
    config = Config(
        random_seed=seed,
        log_level="WARNING",
        diff_based_evolution=False,  # Whole programs, as the implementer writes them.
        llm=LLMConfig(api_base=args.base_url, api_key=KEY, timeout=300, models=[LLMModelConfig(name=args.model)]),
        prompt=PromptConfig(system_message=f"{GOAL}\n{PROGRAM_RULES}"),
        database=DatabaseConfig(random_seed=seed),
        evaluator=EvaluatorConfig(cascade_evaluation=False, max_retries=0, evaluator_args={"data": args.data}),
    )
    result = run_evolution(folder / "seed.py", __file__, config, args.evaluations, str(folder), cleanup=False)
    return {"seed": seed, "cost": evaluator(args.data).evaluate(result.best_code).total, "folder": str(folder)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", required=True)
    parser.add_argument("--base-url", required=True)
    parser.add_argument("--data")
    parser.add_argument("--evaluations", type=int, default=ROUNDS * EVALUATIONS_PER_ROUND)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--output", type=Path, default=Path("runs/openevolve"))
    args = parser.parse_args()
    # OpenEvolve only logs a model's failures, and would report the seed as its result.
    ChatOpenAI(model=args.model, base_url=args.base_url, api_key=KEY).invoke("Reply with OK.")
    seed_cost = evaluator(args.data).seed.total
    runs = [search(args, seed) for seed in range(args.seeds)]
    costs = [run["cost"] for run in runs]
    print(json.dumps({"seed_cost": seed_cost, "cost": asdict(Estimate.of(costs)), "best": min(costs), "runs": runs}))


if __name__ == "__main__":
    main()
