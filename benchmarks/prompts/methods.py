"""Each method turns a number of model calls into something that answers a request."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, zip_longest
from random import Random
from typing import Any

from langchain_core.embeddings import Embeddings
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph

from benchmarks.prompts.tasks import Row, Task, question
from eom_environments.baselines.gea import train_gea
from langgraph_eom import Budget, Economy, EconomyRouter, Example, Policy, Reward, Solved, evolving

PASTED = 16
Answerer = Callable[[str], str]


@dataclass(frozen=True)
class Setting:
    """What every method is given. `calls` counts the worker's and the writer's together."""

    task: Task
    worker: BaseChatModel
    writer: BaseChatModel
    embeddings: Embeddings | None
    calls: int
    seed: int
    concurrency: int

    @property
    def rows(self) -> list[Row]:
        return Random(self.seed).sample(self.task.train, len(self.task.train))

    @property
    def examples(self) -> list[Example]:
        return [{"inputs": {"messages": row.request}, "outputs": row._asdict()} for row in self.rows]

    def reward(self, example: Example, output: MessagesState) -> Reward:
        return self.task.mark(Row(**example["outputs"]), output["messages"][-1].text)

    def build(self, source: Any) -> Any:
        router, graph = EconomyRouter(source, embeddings=self.embeddings), StateGraph(MessagesState)
        names = [role.name for role in self.task.roles]
        graph.add_edge(START, router.add_to(graph, then=names[0]))
        graph.add_sequence([(name, router.wrap(name, partial(self._act, name))) for name in names])
        return graph.compile()

    def served(self, policy: Policy) -> Answerer:
        app = self.build(policy)
        return lambda request: app.invoke({"messages": request})["messages"][-1].text

    def _act(self, role: str, state: MessagesState) -> dict[str, Any]:
        request, *steps = (message.text for message in state["messages"])
        asked = [("user", question(request, "".join(steps[-1:])))]
        return {"messages": [AIMessage(self.task.reply(evolving(self.worker), role, asked))]}


def untrained(setting: Setting) -> Answerer:
    return setting.served(Policy.from_roles(setting.task.roles))


def pasted(setting: Setting) -> Answerer:
    """The last role's prompt gains labelled examples, spread evenly over the answers."""
    *earlier, last = setting.task.roles
    examples = (Solved(row.request, answer=row.answer).text for row in _by_turns(setting.rows)[:PASTED])
    prompt = "\n\n".join([last.prompt, "Examples:", *examples])
    return setting.served(Policy.from_roles([*earlier, replace(last, prompt=prompt)]))


def labels(setting: Setting) -> Answerer:
    """Ours with no training: the last role is given the labelled rows, which `pasted` and DSPy read too."""
    examples = [Solved(row.request, answer=row.answer) for row in setting.rows]
    return setting.served(Policy.from_roles(setting.task.roles).edit(setting.task.roles[-1].name, examples=examples))


def ours(setting: Setting) -> Answerer:
    economy = Economy(setting.task.roles, mutator=setting.writer, embeddings=setting.embeddings, seed=setting.seed)
    budget, app = Budget(model_calls=setting.calls), setting.build(economy)
    options: dict[str, Any] = {"concurrency": setting.concurrency, "progress": False, "on_settled": _tell}
    result = economy.train(app, setting.examples, setting.reward, budget=budget, **options)
    print(result.decision, file=sys.stderr)
    for agent in result.policy.agents:
        print(f"{agent.name} has {len(agent.examples)} examples and the prompt {agent.prompt!r}", file=sys.stderr)
    return setting.served(result.policy)


def alone(setting: Setting) -> Answerer:
    """Ours, for one complete agent in the team's place."""
    return ours(replace(setting, task=setting.task.alone()))


def gepa(setting: Setting) -> Answerer:
    from eom_environments.baselines.gepa import train_gepa

    return _baseline(train_gepa, setting)


def gea(setting: Setting) -> Answerer:
    return _baseline(train_gea, setting)


def _baseline(train: Callable[..., Policy], setting: Setting) -> Answerer:
    policy = train(
        setting.task.roles,
        setting.build,
        setting.examples,
        setting.reward,
        budget=Budget(model_calls=setting.calls),
        mutator=setting.writer,
        seed=setting.seed,
        concurrency=setting.concurrency,
    )
    return setting.served(policy)


def _tell(_: object, events: Sequence[Any]) -> None:
    for event in events:
        child = f"{event.agent.name} ({event.agent.kind or 'founder'})"
        print(f"episode {event.episode}: {child} {event.kind} {event.detail}", file=sys.stderr)


def _by_turns(rows: Sequence[Row]) -> list[Row]:
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(row.answer, []).append(row)
    return [row for row in chain.from_iterable(zip_longest(*groups.values())) if row]
