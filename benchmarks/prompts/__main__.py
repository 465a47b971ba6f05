"""Score against model calls on one task: `python -m benchmarks.prompts intents --data DIR --model NAME`."""

import argparse
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from benchmarks.prompts.calls import Calls
from benchmarks.prompts.methods import Answerer, Setting
from benchmarks.prompts.tasks import TASKS
from benchmarks.vectors import KeptEmbeddings
from langgraph_eom.training.estimates import Estimate, paired_gain

MODEL = "local:HuggingFaceTB/SmolLM2-1.7B-Instruct"
METHODS = dict.fromkeys(("untrained", "pasted", "labels", "ours", "alone", "gepa", "gea"), "methods")
METHODS |= dict.fromkeys(("bootstrap", "mipro"), "dspy_methods")
# These come out the same for any number of calls that is worth trying.
RUN_ONCE = ("untrained", "pasted", "labels", "bootstrap")


def main() -> None:
    options = _options()
    task, calls = TASKS[options.task](options.data), Calls(options.cache / "calls.sqlite")
    worker, writer = calls.model(options.model), calls.model(options.writer or options.model)
    embeddings = None if options.words else KeptEmbeddings(options.cache / "vectors.sqlite")
    setting = Setting(task, worker, writer, embeddings, 0, options.seed, options.concurrency)
    rows, results = task.dev if options.dev else task.test, {}
    names = options.methods or [name for name in METHODS if name != "alone" or len(task.roles) > 1]
    print(f"{options.task}, {len(rows)} rows; worker {options.model}, writer {options.writer or options.model}")
    for name, method in {name: _method(name) for name in names}.items():
        for allowed in [max(options.calls)] if name in RUN_ONCE else sorted(options.calls):
            before = calls.count
            answer = method(replace(setting, calls=allowed))
            spent = calls.count - before
            with ThreadPoolExecutor(options.concurrency) as pool:
                replies = pool.map(answer, (row.request for row in rows))
                scores = [task.mark(row, reply).value for row, reply in zip(rows, replies, strict=True)]
            results[name, allowed] = spent, scores
            print(f"{name}: {sum(scores) / len(scores):.1%} after {spent} calls", flush=True)
    _print_table(results, max(options.calls))


def _method(name: str) -> Callable[[Setting], Answerer]:
    try:
        method: Callable[[Setting], Answerer] = getattr(import_module(f"benchmarks.prompts.{METHODS[name]}"), name)
    except ModuleNotFoundError as error:
        raise SystemExit(f"{name} needs {error.name}: pip install dspy optuna, or choose other --methods.") from None
    return method


def _print_table(results: dict[tuple[str, int], tuple[int, list[float]]], most: int) -> None:
    start, ours = (results.get((name, most), (0, None))[1] for name in ("untrained", "ours"))
    print("\n| Method | Calls | Right | Gain, points (95% interval) | Ours is ahead by |\n|---|---|---|---|---|")
    for (name, _), (spent, scores) in results.items():
        gains = (_points(start, scores), _points(scores, ours))
        print(f"| {name} | {spent} | {sum(scores) / len(scores):.1%} | {' | '.join(gains)} |")


def _points(before: list[float] | None, after: list[float] | None) -> str:
    if not (before and after) or before is after:
        return ""
    gain: Estimate = paired_gain(before, after)[0]
    return f"{100 * gain.mean:+.1f} ({100 * gain.low:+.1f} to {100 * gain.high:+.1f})"


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=TASKS)
    parser.add_argument("--data", type=Path, required=True, help="the folder with routing/, dialogues/ and math/")
    parser.add_argument("--model", default=MODEL, help="the worker, as local:NAME or as LangChain's provider:model")
    parser.add_argument("--writer", help="the model that writes prompts (default: --model)")
    parser.add_argument("--methods", nargs="+", choices=METHODS)
    parser.add_argument("--calls", nargs="+", type=int, default=[150, 300], help="each is a run of its own")
    parser.add_argument("--words", action="store_true", help="match examples by their words, with no embeddings")
    parser.add_argument("--dev", action="store_true", help="score the development rows instead of the test rows")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--concurrency", type=int, default=1)
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache/langgraph-eom/prompts")
    return parser.parse_args()


if __name__ == "__main__":
    main()
