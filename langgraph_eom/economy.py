"""`Economy`: a population that learns from training and from live feedback."""

import os
import threading
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

from langchain_core.embeddings import Embeddings
from langchain_core.runnables import Runnable

from langgraph_eom.effects import run
from langgraph_eom.freezing import freeze, thaw
from langgraph_eom.graph.embedder import Embedder, check_embeddings
from langgraph_eom.market import evolution
from langgraph_eom.market.agents import Agent
from langgraph_eom.market.episodes import Episode, Outcome, Reward
from langgraph_eom.market.population import Event
from langgraph_eom.market.roles import Role
from langgraph_eom.market.rules import Rules
from langgraph_eom.mutators import Mutator
from langgraph_eom.policy import Policy
from langgraph_eom.training.arena import App, Arena
from langgraph_eom.training.breeder import Breeder
from langgraph_eom.training.budget import Budget
from langgraph_eom.training.evaluation import DEFAULT_CONCURRENCY
from langgraph_eom.training.failures import TrainingError
from langgraph_eom.training.jobs import Example, Report, RewardFunction
from langgraph_eom.training.result import TrainingResult
from langgraph_eom.training.run import DEFAULT_BUDGET, Run, TrainOptions
from langgraph_eom.training.runners import Runner, ThreadRunner, in_event_loop
from langgraph_eom.training.settler import apply_to_population
from langgraph_eom.training.slots import Retries, Slots
from langgraph_eom.training.workshop import Workshop

Location = str | os.PathLike[str]
LIVE_PLACES = 2


class Economy:
    """The agents, their wealth and their lineage.

    Args:
        source: Roles to found it from, or a `Policy` to go on from.
        mutator: A chat model, or a function `(parent, cases) -> child`. Without one, children absorb examples.
        embeddings: Selects learned conditions. A router built on this economy inherits them.
        rules: `Rules()` by default, or the policy's.
        seed: One seed and one concurrency give one run.
    """

    def __init__(
        self,
        source: Iterable[Role] | Policy,
        *,
        mutator: Mutator | None = None,
        embeddings: Embeddings | None = None,
        rules: Rules | None = None,
        seed: int | None = None,
    ) -> None:
        if not (mutator is None or callable(mutator) or isinstance(mutator, Runnable)):
            raise TypeError(f"`mutator` is a chat model or a function of (parent, cases), not {mutator!r}.")
        start = source if isinstance(source, Policy) else Policy.from_roles(source, rules)
        start = replace(start, rules=rules or start.rules, seed=start.seed if seed is None else seed)
        self.mutator = mutator
        self.embedder = None if embeddings is None else Embedder(embeddings)
        self._code, self._population = start.code, thaw(start)
        self._frozen: Policy | None = None
        self._learned: set[str] = set()
        self._changing = threading.RLock()

    @property
    def agents(self) -> tuple[Agent, ...]:
        """Every living agent with its wealth, novices included."""
        return tuple(account.snapshot() for account in list(self._population.accounts.values()))

    def policy(self, *, trial_share: float = 0.0) -> Policy:
        """Freeze the economy as it is now. Novices, and untried routes, get `trial_share` of the episodes."""
        if trial_share:
            return replace(freeze(self._population, with_novices=True), code=self._code, trial_share=trial_share)
        self._frozen = self._frozen or replace(freeze(self._population), code=self._code)
        return self._frozen

    def train(
        self,
        graph: App,
        trainset: Iterable[Example],
        reward: RewardFunction,
        *,
        valset: Iterable[Example] | None = None,
        budget: Budget = DEFAULT_BUDGET,
        concurrency: int = DEFAULT_CONCURRENCY,
        run_dir: Location | None = None,
        **options: Unpack[TrainOptions],
    ) -> TrainingResult:
        """Train on your own compiled graph, whose router is built on this economy. Ctrl-C keeps what was learned.

        Args:
            graph: Its checkpointer and cache are left out, and writes to its store go to a scratch layer.
            trainset: Examples like `{"inputs": ..., "outputs": ...}`, cycled until the budget is reached.
            reward: `(example, output) -> float | Reward`, on any scale.
            valset: Scores the policy before and after. If training did worse, the starting policy is kept.
            concurrency: How many episodes, replays, mutations and rewards run at once.
            run_dir: A folder or a database URL in which to keep the run. The same call again resumes it.
        """
        job = Run.prepare(self._workshop(graph, reward, concurrency, options), trainset, valset, budget, options)
        return self._execute(job, run_dir, ThreadRunner(job.workshop))

    async def atrain(
        self,
        graph: App,
        trainset: Iterable[Example],
        reward: RewardFunction,
        *,
        valset: Iterable[Example] | None = None,
        budget: Budget = DEFAULT_BUDGET,
        concurrency: int = DEFAULT_CONCURRENCY,
        run_dir: Location | None = None,
        **options: Unpack[TrainOptions],
    ) -> TrainingResult:
        """`train`, with the graph run in the current event loop. If cancelled, the economy keeps what it learned."""
        job = Run.prepare(self._workshop(graph, reward, concurrency, options), trainset, valset, budget, options)
        return await in_event_loop(job.workshop, partial(self._execute, job, run_dir))

    def _workshop(self, graph: App, reward: RewardFunction, concurrency: int, options: TrainOptions) -> Workshop:
        arena = Arena.of(graph, self, options.get("config"), options.get("context"))
        return Workshop(arena, reward, Slots(concurrency, options.get("retries", Retries())), self.mutator)

    def _execute(self, job: Run, run_dir: Location | None, runner: Runner) -> TrainingResult:
        if not self._changing.acquire(blocking=False):
            raise TrainingError("This economy is already being trained.")
        try:
            state = job.first_state(self._population)
            self._frozen = None
            return job.execute(runner, state, self.policy(), (), lambda *_: None)
        finally:
            self._frozen = None
            self._changing.release()

    def learn(self, episode: Mapping[str, Any], reward: float | Reward) -> bool:
        """Settle a served episode's record. Returns false, and changes nothing, if it was settled before."""
        return self.learn_many([(episode, reward)]) == 1

    def learn_many(self, feedback: Iterable[tuple[Mapping[str, Any], float | Reward]]) -> int:
        """`learn` for a batch of (record, reward). Returns how many were new. One bad item refuses them all."""
        items = [(_finished(record), Reward.of(reward)) for record, reward in feedback]
        with self._changing:
            known = len(self._learned)
            for episode, reward in items:
                if episode.id not in self._learned:
                    self._apply(self._report(episode, reward))
                    self._learned.add(episode.id)
            return len(self._learned) - known

    def evolve(self) -> list[Agent]:
        """Have the mutator write the children that feedback calls for, and return them.

        They serve only after winning a trial: offline in `train`, or live under `policy(trial_share=...)`.
        """
        with self._changing:
            population, born = self._population, []
            roles = [role.name for role in population.roles]
            breeder = Breeder(self.mutator, Slots(1, Retries()), roles, self.embedder is not None)
            for attempt in range(population.capacity):
                rng = population.rng("live birth", population.episodes, population.births, attempt)
                if not (order := evolution.next_birth(population, roles, (), LIVE_PLACES, rng)):
                    break
                report = run(breeder.breed(order))
                if report.trouble:
                    raise TrainingError(f"The mutator failed: {report.trouble.message}") from report.trouble.error
                born += [event.agent for event in self._apply(report) if event.kind == "born"]
            return born

    def _report(self, episode: Episode, reward: Reward) -> Report:
        check_embeddings(self._population.experience.embedding_model, self.embedder)
        outcome = Outcome(episode, reward.value, reward.feedback)
        if self.embedder:
            outcome = replace(
                outcome, vectors=run(self.embedder.vectors_of(episode)), embedding_model=self.embedder.name
            )
        return Report(outcome)

    def _apply(self, report: Report) -> list[Event]:
        self._frozen = None
        return apply_to_population(self._population, report)


def _finished(record: Mapping[str, Any]) -> Episode:
    episode = Episode.from_record(record)
    if episode.end is None:
        raise ValueError(f"Episode {episode.id} has not ended; take its record again once it has.")
    return episode
