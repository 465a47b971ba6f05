"""`eom edit`: print, replace, lock or unlock a learned prompt, or give it examples, in a policy or a run."""

import argparse
import json

from langgraph_eom.cli import earlier
from langgraph_eom.cli.output import note, say, say_json
from langgraph_eom.common.display import counted
from langgraph_eom.economy import Economy
from langgraph_eom.market.agents import Solved
from langgraph_eom.policy import Policy
from langgraph_eom.policy.editing import flaw_of, named
from langgraph_eom.tasks.rows import read_rows


def run(args: argparse.Namespace) -> None:
    policy = earlier.policy_in(args.source)
    role = named(policy.agents, args.name)[0].role
    if args.prompt_file:
        args.prompt = args.prompt_file.read_text(encoding="utf-8-sig").strip()
        if not args.prompt:
            raise ValueError(f'{args.prompt_file} is empty. To remove the prompt, give --prompt "".')
    if (args.columns or args.sheet) and not args.examples:
        raise ValueError("--columns and --sheet are those of a file: name it with --examples.")
    examples = _examples(args, policy) if args.examples else []
    change = {"prompt": args.prompt, "when": args.when, "examples": examples, "drop_examples": args.drop_examples}
    edits = args.prompt is not None or args.when is not None or examples or args.drop_examples
    if not (edits or args.lock or args.unlock):
        if args.output:
            raise ValueError("--output needs a change, such as --prompt, --when, --examples or --lock.")
        _show(policy, args)
        return
    if earlier.is_run(args.source) and not args.output:
        economy = Economy.open(args.source)
        assert economy.store is not None
        if edits:
            economy.edit(args.name, **change)
        if args.lock or args.unlock:
            (economy.lock if args.lock else economy.unlock)(role)
        policy, place = economy.policy(), economy.store.label
    else:
        policy = policy.edit(args.name, **change) if edits else policy
        policy = policy.lock(role) if args.lock else policy.unlock(role) if args.unlock else policy
        place = str(policy.save(args.output or earlier.file_of(args.source)))
    if args.json:
        say_json({"policy": policy.version, "locked": policy.locked, "output": place})
    else:
        state = "is locked" if role in policy.locked else "is not locked, so training may change it"
        say(f"{place} now has policy {policy.version}. Role {role!r} {state}.")


def _examples(args: argparse.Namespace, policy: Policy) -> list[Solved]:
    columns, examples = args.columns or ["request", "answer"], []
    for row in read_rows(args.examples, columns, sheet=args.sheet):
        cells = (row[column] for column in columns)
        request, answer = (cell if isinstance(cell, str) else json.dumps(cell, ensure_ascii=False) for cell in cells)
        examples.append(Solved(request, answer=answer))
        if flaw := flaw_of(examples[-1], policy.rules.max_prompt_chars):
            raise ValueError(f"{row.where}: the example {flaw}.")
    return examples


def _show(policy: Policy, args: argparse.Namespace) -> None:
    """Only prompts go to stdout, so that one can be sent to a file and edited there."""
    agents = named(policy.agents, args.name)
    if args.json:
        shown = [
            {"name": agent.name, "prompt": agent.prompt, "when": agent.when, "examples": len(agent.examples)}
            for agent in agents
        ]
        say_json({"agents": shown, "locked": agents[0].role in policy.locked})
        return
    for agent in agents:
        note(f"{agent.name}{', locked' * (agent.role in policy.locked)}:")
        say(agent.prompt)
        if agent.examples:
            note(f"It is followed by the nearest of {counted(len(agent.examples), 'example')}, which `eom diff` shows.")
