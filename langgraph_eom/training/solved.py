"""Examples that training earns: a step that went well, or one whose feedback names the right answer."""

import ast
import json
import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from langgraph_eom.common.named_answers import named_answers
from langgraph_eom.common.text import CUT
from langgraph_eom.market import tuning
from langgraph_eom.market.agents import Agent, Solved
from langgraph_eom.market.episodes import Outcome
from langgraph_eom.market.population import Population
from langgraph_eom.policy.masking import masked_solved

_MARKUP = re.compile(r'[{}[\]<>"`:]')
_WORD = re.compile(r"\w[\w.,'-]*")
_REPLY = re.compile(r"(?ms)^assistant: (.*?)(?=^(?:assistant: |tool \w+: |calls |wrote )|\Z)")
_CALLED = re.compile(r"\bcalls ([\w.-]+)\(\{")
_ARGUMENTS = re.compile(r"(?m)\bcalls [\w.-]+\((\{.*\})\)$")


def named_answer(feedback: str, output: str) -> str:
    """The answer that feedback names, if it could stand in the place of `output`.

    A bare answer in the place of reasoning, JSON or code would teach an agent to leave those out.
    """
    fitting = (answer for answer in named_answers(feedback) if answer != output.strip() and _is_like(output, answer))
    return next(fitting, "")


def _is_like(output: str, answer: str) -> bool:
    as_short = len(_WORD.findall(output)) <= 2 * len(_WORD.findall(answer)) + 2
    return as_short and set(_MARKUP.findall(output)) <= set(_MARKUP.findall(answer))


def note_solved(population: Population, outcome: Outcome, score: float) -> None:
    """Keep what each role's last step earned, and pass it to the agents that choose examples by nearness."""
    if outcome.reward is None or not population.rules.trials:
        return
    rules, steps = population.rules, outcome.episode.steps
    good = population.scale.good(score) and not population.scale.flat
    for role, index in {step.role: index for index, step in enumerate(steps) if not step.unread}.items():
        known = population.solved.get(role, ())
        solved = _earned(outcome, index, good, {example.answer for example in known})
        if not solved or CUT in solved.text or not solved.fits(rules.max_prompt_chars):
            continue
        population.solved[role] = with_example(known, solved)
        for account in population.accounts.values():
            if (agent := account.agent).examples and agent.role == role and role not in population.locked:
                account.agent = replace(agent, examples=with_example(agent.examples, masked_solved(solved)))


def rows_quoted(population: Population, agents: Sequence[Agent]) -> dict[str, tuple[int, ...]]:
    """The training rows that each agent has in its text or among its examples, for those that have any."""
    quoted = population.quoted_rows(agents)
    for agent in (agent for agent in agents if agent.examples):
        own, earned = {example.request for example in agent.examples}, population.solved.get(agent.role, ())
        if rows := {one.row for one in earned if one.row is not None and masked_solved(one).request in own}:
            quoted[agent.name] = tuple(sorted(rows.union(quoted.get(agent.name, ()))))
    return quoted


def with_example(examples: Sequence[Solved], new: Solved) -> tuple[Solved, ...]:
    """One for each request, the latest last. An answer stays, so that a policy changes only when it has learned."""
    if any(old.request == new.request and (old.answer or not new.answer) for old in examples):
        return tuple(examples)
    return (*(old for old in examples if old.request != new.request), new)[-tuning.EXAMPLES_KEPT :]


def _in_form(feedback: str, output: str, answers: Collection[str]) -> str:
    """A reply that rambled says nothing of the form that is wanted, if most of the role's good ones are bare."""
    if answer := named_answer(feedback, output):
        return answer
    good, answer = [own for own in answers if own], next(named_answers(feedback), "")
    return answer if good and 2 * sum(_is_like(own, answer) for own in good) > len(good) else ""


def _arguments(done: str) -> str:
    """As JSON, if the step made just one call, and its transcript has the whole of it."""
    try:
        (written,) = _ARGUMENTS.findall(done)
        return "" if CUT in written else json.dumps(ast.literal_eval(written), ensure_ascii=False)
    except (ValueError, SyntaxError, TypeError):
        return ""


def _earned(outcome: Outcome, index: int, good: bool, answers: Collection[str]) -> Solved | None:
    episode, feedback = outcome.episode, outcome.feedback.strip()
    step = episode.steps[index]
    solved = Solved(episode.request(index), episode.saw(index), row=outcome.example)
    if not solved.request.strip():
        return None
    done = step.transcript.rpartition("\nuser: ")[2]
    # What the node wrote to the state may be in another form than the model's reply, which an example is to teach.
    reply = "".join(_REPLY.findall(done)[-1:]).strip()
    output = step.output if not reply or CUT in reply or _CALLED.search(reply) else reply
    tools = dict.fromkeys(name for name in _CALLED.findall(done) if name != output)
    if good:
        return replace(solved, answer=output, tools=", ".join(tools), arguments=_arguments(done)) if output else None
    # Feedback is about the last reply. An earlier role takes from it only an answer that it is known to give.
    last = all(later.unread or later.within is not None for later in episode.steps[index + 1 :])
    # Without the calls that would have found it, an answer would teach the agent to guess.
    if not tools and (answer := _in_form(feedback, output, answers)) and (last or answer in answers):
        return replace(solved, answer=answer)
    return replace(solved, feedback=feedback) if last and feedback else None
