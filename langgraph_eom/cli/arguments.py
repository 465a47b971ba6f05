"""Every command's arguments. Nothing heavy is imported here, so `eom --help` is instant."""

import argparse
import math
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NoReturn

from langgraph_eom.cli.output import note
from langgraph_eom.common.text import did_you_mean

BUDGET_LIMITS = ("actions", "episodes", "model_calls", "tokens", "seconds", "dollars")
FRACTIONAL_LIMITS = ("seconds", "dollars")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        note(f"{self.prog}: {message} (see `{self.prog} --help`)")
        raise SystemExit(2)

    def check_options(self, words: Iterable[str]) -> None:
        """Done before parsing, which would report the missing option rather than the mistyped one."""
        known = [word.strip("[]()") for word in self.format_usage().split()] + ["--help"]
        for option in (word.partition("=")[0] for word in words if word.startswith("--") and word != "--"):
            if option not in known:
                self.error(f"There is no option {option}.{did_you_mean(option, known)}")


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    words = list(sys.argv[1:] if argv is None else argv) or ["--help"]
    parser = _Parser(prog="eom", description="Train, test and serve a market of LangGraph agents.")
    parser.add_argument("--version", action="store_true", help="print the version")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    commands = {}
    for name, (summary, add_arguments) in _COMMANDS.items():
        commands[name] = subparsers.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        add_arguments(commands[name])
        commands[name].add_argument("--json", action="store_true", help="print the result as JSON")
    if words[0] == "--version":
        from importlib.metadata import version

        print(f"eom {version('langgraph-eom')}")
        parser.exit()
    if words[0] in commands:
        commands[words[0]].check_options(words[1:])
    elif words[0] not in ("-h", "--help"):
        parser.error(f"There is no command {words[0]!r}.{did_you_mean(words[0], commands)}")
    args = parser.parse_args(words)
    # Settled here, since a config or a run's folder may supply a URL later.
    args.send_key = getattr(args, "base_url", None) is not None
    return args


def _number(kind: Callable[[str], float], wanted: str, allowed: Callable[[float], bool]) -> Callable[[str], float]:
    def read(text: str) -> float:
        try:
            if allowed(value := kind(text)):
                return value
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"expected {wanted}, not {text!r}")

    return read


_count = _number(int, "a whole number above 0", lambda value: value > 0)
_whole = _number(int, "a whole number, 0 or more", lambda value: value >= 0)
_amount = _number(float, "a number above 0", lambda value: 0 < value < math.inf)
_dollars = _number(float, "a number of dollars, 0 or more", lambda value: 0 <= value < math.inf)
_reward = _number(float, "a number", math.isfinite)
_drop = _number(float, "a number, 0 or more", lambda value: 0 <= value < math.inf)
_share = _number(float, "a share from 0 to below 1", lambda value: 0 <= value < 1)


def _path(text: str) -> Path:
    if "://" in text:
        # Not quoted, since it may hold a password.
        raise argparse.ArgumentTypeError("expected a file or a folder, not a URL")
    return Path(text).expanduser()


def _setting(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (equals and name.strip()):
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, not {text!r}")
    return name.strip().replace("-", "_"), value.strip()


def _rename(text: str) -> tuple[str, str | None]:
    old, _, new = (part.strip() for part in text.partition("="))
    if not (old and new):
        raise argparse.ArgumentTypeError(f"expected OLD=NEW, not {text!r}")
    return old, None if new == "None" else new


def _price(text: str) -> tuple[str, str]:
    name, _, amounts = text.rpartition("=")
    if not (name.strip() and 2 <= len(amounts.split(",")) <= 4):
        raise argparse.ArgumentTypeError(f"expected MODEL=INPUT,OUTPUT, such as my-model=0.2,0.8, not {text!r}")
    return name.strip(), ",".join(str(_dollars(amount)) for amount in amounts.split(","))


def _models(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("models").add_argument
    add("--model", metavar="NAME", help="provider:name, or local:NAME (default: the embedded SmolLM2-360M)")
    add("--base-url", metavar="URL", help="an OpenAI-compatible server, which is sent OPENAI_API_KEY")
    add("--embeddings", metavar="NAME", help="provider:name or local, to learn the wake-up conditions")
    add("--judge", metavar="NAME", help="the model that marks rubrics (default: --model)")
    add("--mutator", metavar="NAME", help="a model, or absorb (default: --model, but absorb for a local: one)")
    add("--reply-tokens", type=_count, metavar="N", help="the longest reply, unless a role sets its own")
    add("--requests-per-second", type=_amount, metavar="N", help="a cap shared by the chat models")


def _target(parser: argparse.ArgumentParser, name: str = "target") -> None:
    add = parser.add_argument
    add(name, metavar="TARGET", help="an environment's name, a .toml config, or module:build")
    add("--data", type=_path, metavar="PATH", help="the task file, or a folder that holds it")
    add("--set", type=_setting, action="append", default=[], metavar="NAME=VALUE", help="a setting of the target")
    add("--seed", type=_whole, metavar="N", help="default: the policy's, else 0")
    _models(parser)


def _experiment(parser: argparse.ArgumentParser) -> None:
    _target(parser)
    add = parser.add_argument
    add("--seeds", type=_count, default=1, metavar="N", help="run N seeds, and give their mean, interval and best")
    add("--rules", choices=("default", "paper"), help="the economy's rules")
    add("--rule", type=_setting, action="append", default=[], metavar="NAME=VALUE", help="change one rule")
    _scoring(
        parser,
        "For each seed; the first limit reached ends training. Scoring the test rows counts against all but "
        "--actions and --episodes. Default: the target's.",
    )


def _scoring(parser: argparse.ArgumentParser, about_budget: str) -> None:
    add = parser.add_argument
    add("--limit", type=_whole, metavar="N", help="score only N test rows (0: all)")
    add("--concurrency", type=_count, metavar="N", help="episodes at once (default: 8, or 1 on the embedded models)")
    budget = parser.add_argument_group("budget", about_budget)
    for limit in BUDGET_LIMITS:
        kind = _amount if limit in FRACTIONAL_LIMITS else _count
        budget.add_argument(f"--{limit.replace('_', '-')}", type=kind, metavar="N")
    budget.add_argument(
        "--price",
        type=_price,
        action="append",
        default=[],
        metavar="MODEL=IN,OUT",
        help="your own dollars for a million tokens; cache reads and writes may follow; may be repeated",
    )


def _demo(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=_whole, default=0, metavar="N")
    parser.add_argument("--output", type=_path, metavar="PATH", help="where to save the policy")
    _models(parser)


def _init(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", nargs="?", type=_path, default=Path(), help="a folder or a .toml name (default: here)")


def _train(parser: argparse.ArgumentParser) -> None:
    _experiment(parser)
    add = parser.add_argument
    add("--validation", type=_share, metavar="SHARE", help="training rows set aside to confirm a change (default: 0.2)")
    add("--run-dir", metavar="DIR", help="the folder or database URL that keeps the run (default: under runs/)")
    add("--output", type=_path, metavar="FILE", help="where to save the policy (default: in the run's folder)")
    add("--ray", nargs="?", const="", metavar="ADDRESS", help="play episodes on Ray (default: a private cluster)")
    add("--workers", type=_count, metavar="N", help="Ray processes (default: one a CPU)")
    add("--from", dest="source", metavar="POLICY", help="go on from this policy or run, migrated to today's roles")
    _renames(parser)
    add("--dry-run", action="store_true", help="check everything and estimate the cost, with no model call")
    add("--reward-value", type=_amount, metavar="DOLLARS", help="what one unit of reward is worth, to weigh its cost")
    _pick(parser)


def _pick(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group(
        "frontier", "Which point to serve. Default: the one that was confirmed."
    ).add_argument
    add("--max-cost", type=_dollars, metavar="DOLLARS", help="the best that costs at most so much an example")
    add("--within", type=_drop, metavar="REWARD", help="the cheapest whose mean reward is so near the best")


def _frontier(parser: argparse.ArgumentParser) -> None:
    _rollback(parser)
    _pick(parser)
    parser.add_argument("--undo", action="store_true", help="forget the pick")
    parser.add_argument("--output", type=_path, metavar="FILE", help="a second place for the policy that serves")


def _eval(parser: argparse.ArgumentParser) -> None:
    _experiment(parser)
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    add("--policy", metavar="FILE", help="a saved policy, a run's folder, RUN@serving or RUN@latest")
    add("--baseline", metavar="NAME", help="untrained, or one of the environment's baselines")
    parser.add_argument("--against", metavar="OLD", help="fail if worse than this policy or run, or than `untrained`")
    _gate(parser)


def _gate(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group(
        "gate", "Status 3 if the policy fails it, 4 if too much went unscored."
    ).add_argument
    add("--fail-under", type=_reward, metavar="X", help="the least mean reward")
    add(
        "--slice", action="append", dest="slices", metavar="COLUMN", help="none of its values may fall; may be repeated"
    )
    add("--max-drop", type=_drop, metavar="X", help="the mean reward that any slice may lose")
    add("--pass-mark", type=_reward, metavar="X", help="the reward that a must_pass row needs (default: 1)")
    add("--all-rows", action="store_true", help="score every row of the data, not only its test rows")


def _comparison(parser: argparse.ArgumentParser, target: str) -> None:
    _target(parser, target)
    _scoring(parser, "Each of the two policies gets half. Default: none.")
    _gate(parser)


def _diff(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("old", nargs="?", default="untrained", metavar="OLD", help="as NEW (default: untrained)")
    add("new", metavar="NEW", help="a policy file, a run, RUN@start, RUN@trained, RUN@latest, a config or module:build")
    add("--markdown", action="store_true", help="print it for a pull request")
    add("--check", action="store_true", help="with --target, exit with the gate's status, as any gate option does")
    for action in ("approve", "reject"):
        add(f"--{action}", action="append", default=[], metavar="AGENT", help=f"{action} text from live traffic")
    _comparison(parser, "--target")


def _promote(parser: argparse.ArgumentParser) -> None:
    _rollback(parser)
    parser.add_argument("--policy", metavar="NEW", help="the candidate, as for diff (default: RUN@latest)")
    _comparison(parser, "target")


def _rollback(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a run's folder or database URL")


def _renames(parser: argparse.ArgumentParser) -> None:
    about = "a role, or a model as ROLE:KEY, has a new name; OLD=None discards it; may be repeated"
    parser.add_argument("--rename", type=_rename, action="append", default=[], metavar="OLD=NEW", help=about)


def _amended(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="POLICY", help="a policy file, or a run's folder or database URL")
    parser.add_argument("--output", type=_path, metavar="FILE", help="write a policy here, and leave POLICY as it is")


def _migrate(parser: argparse.ArgumentParser) -> None:
    _target(parser)
    _amended(parser)
    _renames(parser)


def _edit(parser: argparse.ArgumentParser) -> None:
    _amended(parser)
    parser.add_argument("name", metavar="NAME", help="a role, or one of its agents; alone, it prints the prompt")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--prompt", metavar="TEXT", help="the new prompt")
    add("--prompt-file", type=_path, metavar="FILE", help="a file that holds the new prompt")
    parser.add_argument("--when", metavar="TEXT", help="the new wake-up condition")
    parser.add_argument("--examples", type=_path, metavar="FILE", help="add this file's labelled rows as examples")
    parser.add_argument("--columns", nargs=2, metavar=("REQUEST", "ANSWER"), help="in that file (request answer)")
    parser.add_argument("--sheet", metavar="NAME", help="in that file, if it is a workbook")
    parser.add_argument("--drop-examples", action="store_true", help="remove the examples that it has now")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--lock", action="store_true", help="keep training from changing the role's prompts and conditions")
    add("--unlock", action="store_true", help="undo --lock")


def _score(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="the scorer, such as accelerator or cloudcast")
    parser.add_argument("file", type=_path, metavar="FILE", help="one design or plan a row")
    parser.add_argument("--data", type=_path, metavar="DIR", help="the environment's data")


def _report(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a run's folder or database URL")
    parser.add_argument(
        "--output", type=_path, default=Path("report.html"), metavar="FILE", help="default: report.html"
    )
    parser.add_argument(
        "--episode", action="append", default=[], metavar="N|ID", help="include it even in a long run; may be repeated"
    )
    parser.add_argument(
        "--agent", action="append", default=[], metavar="NAME", help="likewise, with its children and some episodes"
    )


def _export(parser: argparse.ArgumentParser) -> None:
    _target(parser)
    add = parser.add_argument
    add("--policy", type=_path, required=True, metavar="FILE", help="a saved policy, or a run's folder")
    add("--output", type=_path, required=True, metavar="DIR", help="the folder to write")


_COMMANDS: dict[str, tuple[str, Callable[[argparse.ArgumentParser], None]]] = {
    "demo": ("train a support desk on the embedded model", _demo),
    "init": ("write a config and sample tasks to start from", _init),
    "train": ("train a policy, and score it before and after on the test rows", _train),
    "eval": ("score a policy or a baseline on the test rows", _eval),
    "frontier": ("show a run's reward against cost, and pick the point to serve", _frontier),
    "diff": ("show how two policies differ; with --target, on its test rows too", _diff),
    "promote": ("have a run serve a candidate, if it is better and passes the gate", _promote),
    "rollback": ("undo a run's last promotion", _rollback),
    "migrate": ("fit a policy or a run to changed roles, keeping what it learned", _migrate),
    "edit": ("print, replace or lock a learned prompt", _edit),
    "report": ("draw a run as one HTML page", _report),
    "export": ("write a policy out as a LangGraph app", _export),
    "score": ("score a file of designs or plans, with no model", _score),
}
