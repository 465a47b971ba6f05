"""A person's own changes to what was learned."""

import json
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from langgraph_eom.common.text import did_you_mean
from langgraph_eom.market import tuning
from langgraph_eom.market.agents import Agent, Solved, standing_among
from langgraph_eom.market.roles import RoleSpec
from langgraph_eom.policy.masking import masked_solved


def named(agents: Sequence[Agent], name: str) -> list[Agent]:
    """The agents of a role, or the one with this name or seat."""
    if found := [agent for agent in agents if name in (agent.role, agent.seat, agent.name)]:
        return found
    names = [*dict.fromkeys(agent.role for agent in agents), *(agent.name for agent in agents)]
    hint = did_you_mean(str(name), names, f" The names are {names}.")
    raise ValueError(f"No role or serving agent is named {name!r:.80}.{hint}")


def edited(
    agents: Sequence[Agent], name: str, prompt: str | None, when: str | None, added: Sequence[Solved], drop: bool
) -> tuple[str, tuple[Agent, ...]]:
    """The role that `name` belongs to, and all the agents after the edit."""
    chosen = named(agents, name)
    if prompt is None and when is None and not (added or drop):
        raise ValueError("Give a new `prompt`, a new `when`, some `examples`, or `drop_examples=True`.")
    if when is not None and (chosen[0].when is None or not str(when).strip()):
        raise ValueError(f"`when` is some text that replaces a text condition. To change its kind, migrate {name!r}.")
    # A role's specialists keep the conditions that tell them from its main agent.
    mains = [agent for agent in chosen if not agent.specialist] or chosen
    revised = {agent.name: agent.revised(prompt=prompt, when=when if agent in mains else None) for agent in chosen}
    if added or drop:
        revised = {
            name: _with_examples(agent, () if drop else agent.examples, added) for name, agent in revised.items()
        }
    return chosen[0].role, tuple(revised.get(agent.name, agent) for agent in agents)


def checked_examples(examples: Iterable[Solved], max_prompt_chars: int) -> list[Solved]:
    """A person's examples, masked."""
    given = list(examples)
    if len(given) > tuning.EXAMPLES_KEPT:
        raise ValueError(f"An agent keeps {tuning.EXAMPLES_KEPT} examples, not {len(given):,}. Give a sample of them.")
    for number, example in enumerate(given, 1):
        if flaw := flaw_of(example, max_prompt_chars):
            raise ValueError(f"Example {number} {flaw}.")
    return list(map(masked_solved, given))


def flaw_of(example: object, max_prompt_chars: int) -> str:
    if not isinstance(example, Solved):
        return f'is a {type(example).__name__}. Give `Solved("the request", answer="the reply")`'
    if odd := [name for name, value in vars(example).items() if name != "row" and not isinstance(value, str)]:
        return f"needs text as its `{odd[0]}`, not {getattr(example, odd[0])!r:.80}"
    if not (example.request.strip() and (example.answer + example.feedback).strip()):
        return "needs a request, and an `answer` or some `feedback`"
    if example.arguments and not _is_json_object(example.arguments):
        return f"needs a JSON object as its `arguments`, not {example.arguments!r:.80}"
    if not example.fits(max_prompt_chars):
        return (
            f"has {len(example.text):,} characters, and {tuning.EXAMPLES_SHOWN} such must fit in "
            f"`Rules.max_prompt_chars`, which is {max_prompt_chars:,}"
        )
    return ""


def _is_json_object(text: str) -> bool:
    with suppress(ValueError):
        return isinstance(json.loads(text), dict)
    return False


def _with_examples(agent: Agent, kept: Sequence[Solved], added: Sequence[Solved]) -> Agent:
    """A later example of a request replaces an earlier one. The oldest make room."""
    new = {example.request: example for example in added}
    examples = (*(old for old in kept if old.request not in new), *new.values())[-tuning.EXAMPLES_KEPT :]
    return replace(agent, examples=examples, standing=agent.standing if kept else standing_among(examples))


def others(agents: Sequence[Agent], roles: Collection[str]) -> tuple[Agent, ...]:
    return tuple(agent for agent in agents if agent.role not in roles)


def checked_roles(specs: Sequence[RoleSpec], roles: Sequence[str]) -> set[str]:
    names = [spec.name for spec in specs]
    if not roles:
        raise ValueError(f"Name one or more of the roles {names}.")
    for role in roles:
        if role not in names:
            hint = did_you_mean(str(role), names, f" The roles are {names}.")
            raise ValueError(f"A lock is for a whole role, and there is no role {role!r:.80}.{hint}")
    return set(roles)
