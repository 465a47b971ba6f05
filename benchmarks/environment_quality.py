"""Untrained, trained and one complete agent, on a real local model and the same test rows.

python benchmarks/environment_quality.py math --data DIR --set dataset=gsm8k --rows 20 --actions 90
"""

import argparse
import time
from pathlib import Path

from langchain_core.caches import InMemoryCache

from eom_tools.local import LocalChatModel
from langgraph_eom import Budget, Economy, Evaluation, Resources, Retries, evaluate
from langgraph_eom.environment import find_environment

# A busy CPU is slow, not stalled.
PATIENT = Retries(timeout=3600)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("environment")
    parser.add_argument("--data", type=Path)
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("--model", default=LocalChatModel().model)
    parser.add_argument("--max-tokens", type=int, default=256)
    parser.add_argument("--rows", type=int, default=20, help="test rows, drawn by the seed")
    parser.add_argument("--actions", type=int, default=90, help="the training budget")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    # The model is greedy, so the cache changes no reply. It saves repeating the steps that training left alone.
    model = LocalChatModel(model=args.model, max_tokens=args.max_tokens, cache=InMemoryCache())
    options = dict(option.split("=", 1) for option in args.set)
    task = find_environment(args.environment)(Resources(model=model, data=args.data, seed=args.seed, options=options))
    data = task.load()
    test = data.test[: args.rows]

    def score(source: object) -> Evaluation:
        app = task.build(source).compile(store=task.store)
        return evaluate(app, test, task.reward, concurrency=1, retries=PATIENT)

    def show(name: str, result: Evaluation) -> Evaluation:
        counts = f"{len(result.scores)} rows, {result.usage.model_calls} calls, {len(result.troubles)} errors"
        print(f"{name}: {result.estimate}; {counts}; {time.process_time():.0f} CPU seconds so far", flush=True)
        return result

    before = show("before", score(task.roles))
    show("complete agent", task.baselines["react"](data.train, test, task.budget, 1))
    economy = Economy(task.roles, seed=args.seed)
    app = task.build(economy).compile(store=task.store)
    budget = Budget(actions=args.actions)
    result = economy.train(
        app, data.train, task.reward, budget=budget, concurrency=1, shuffle=task.shuffle, retries=PATIENT
    )
    print(f"{result.usage.episodes} episodes; serving {[agent.name for agent in result.policy.agents]}", flush=True)
    print(show("after", score(result.policy)).compared_with(before))


if __name__ == "__main__":
    main()
