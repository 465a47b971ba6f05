"""`Economy`: a population that learns from training and from live feedback."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self, Unpack

from langchain_core.embeddings import Embeddings
from langchain_core.runnables import Runnable
from langsmith.evaluation import RunEvaluator

from langgraph_eom.common.effects import Steps, arun, run
from langgraph_eom.economy.state import EconomyState, Location
from langgraph_eom.langsmith.datasets import Examples
from langgraph_eom.market.agents import Agent, Solved
from langgraph_eom.market.episodes import Reward
from langgraph_eom.market.population import Population
from langgraph_eom.market.roles import Role, checked
from langgraph_eom.market.rules import Rules
from langgraph_eom.policy import Policy
from langgraph_eom.policy.amending import fixing, migrating
from langgraph_eom.policy.binding import instructed
from langgraph_eom.routing.embedder import Embedder, check_embeddings
from langgraph_eom.training import feedback
from langgraph_eom.training.breeding import Breeder
from langgraph_eom.training.budget import Budget
from langgraph_eom.training.evaluation import DEFAULT_CONCURRENCY
from langgraph_eom.training.feedback import Rated
from langgraph_eom.training.frontier import Frontier, Pick
from langgraph_eom.training.gate import CompareOptions
from langgraph_eom.training.jobs import RewardFunction
from langgraph_eom.training.mutators import Mutator
from langgraph_eom.training.options import EvaluateOptions, run_options
from langgraph_eom.training.promotion import Build, Promotion
from langgraph_eom.training.result import TrainingResult
from langgraph_eom.training.rollout.play import Player
from langgraph_eom.training.rollout.user_graph import App, UserGraph
from langgraph_eom.training.run import DEFAULT_BUDGET, Run, TrainOptions
from langgraph_eom.training.runners.cluster import Cluster
from langgraph_eom.training.runners.local import Runner, in_event_loop, local_runner
from langgraph_eom.training.runners.remote import on_cluster
from langgraph_eom.training.runners.slots import Retries, Slots

# Storage is imported where it is used, so that an economy in memory does not load SQLAlchemy.
if TYPE_CHECKING:
    from langgraph_eom.storage.store import RunStore


class Economy:
    """The agents, their wealth and their lineage.

    Args:
        source: Roles to found it from, or a `Policy` to go on from.
        mutator: A chat model, or a function `(parent, cases) -> child`. Without one, children absorb examples.
        embeddings: Selects learned conditions. A router built on this economy inherits them.
        reward_value: The dollars that one unit of reward is worth; by default the policy's. With it, training
            maximises reward less cost. Without it, the cheaper wins only among equals.
        rules: `Rules()` by default, or the policy's.
        seed: One seed and one concurrency give one run.
        run_dir: A folder or a database URL in which the economy lives. If it is there already, it is taken up.
    """

    def __init__(
        self,
        source: Iterable[Role] | Policy,
        *,
        mutator: Mutator | None = None,
        embeddings: Embeddings | None = None,
        reward_value: float | None = None,
        rules: Rules | None = None,
        seed: int | None = None,
        run_dir: Location | None = None,
    ) -> None:
        if not (mutator is None or callable(mutator) or isinstance(mutator, Runnable)):
            raise TypeError(f"`mutator` is a chat model or a function of (parent, cases), not {mutator!r}.")
        start = source if isinstance(source, Policy) else Policy.from_roles(source, rules)
        start = replace(start, rules=rules or start.rules, seed=start.seed if seed is None else seed)
        start = start if reward_value is None else start.at(reward_value)
        self.mutator = mutator
        self.embedder = None if embeddings is None else Embedder(embeddings)
        self._state = EconomyState(start, self.embedder)
        if run_dir is not None:
            self._state.attach(self._state.join(run_dir))

    @classmethod
    def open(
        cls,
        run_dir: Location,
        *,
        roles: Iterable[Role] | None = None,
        mutator: Mutator | None = None,
        embeddings: Embeddings | None = None,
    ) -> Self:
        """The economy that lives in a run, as it is now. `roles` supplies its code, as in `Policy.bind`."""
        from langgraph_eom.storage.store import RunStore

        store = RunStore(run_dir)
        founding = store.founding_policy
        economy = cls(founding if roles is None else founding.bind(roles), mutator=mutator, embeddings=embeddings)
        economy._state.attach(store)
        return economy

    @property
    def store(self) -> "RunStore | None":
        """The run that it lives in, if any."""
        return self._state.store

    @property
    def agents(self) -> tuple[Agent, ...]:
        """Every living agent with its wealth, novices included."""
        accounts = list(self._population.accounts.values())
        return tuple(instructed(account.snapshot(), self._state.code) for account in accounts)

    def policy(self, *, trial_share: float = 0.0, unconfirmed: bool = False) -> Policy:
        """Freeze the economy as it is now, but for a change that training made and failed to confirm.

        Args:
            trial_share: The share of the episodes that novices, and untried routes, get.
            unconfirmed: Whether to include such a change all the same.
        """
        return self._state.current.of(self._population, trial_share, unconfirmed=unconfirmed)

    def train(
        self,
        graph: App | Cluster | str,
        trainset: Examples,
        reward: RewardFunction | RunEvaluator,
        *,
        valset: Examples | None = None,
        budget: Budget = DEFAULT_BUDGET,
        concurrency: int = DEFAULT_CONCURRENCY,
        run_dir: Location | None = None,
        **options: Unpack[TrainOptions],
    ) -> TrainingResult:
        """Train on your own compiled graph, whose router is built on this economy. Ctrl-C keeps what was learned.

        Args:
            graph: Its checkpointer and cache are left out, and writes to its store go to a scratch layer.
                "module:build", or a `Cluster`, builds it on Ray workers instead.
            trainset: Examples like `{"inputs": ..., "outputs": ...}`, cycled until the budget is reached.
            reward: `(example, output) -> float | Reward`, on any scale.
            valset: The examples on which a change must be confirmed, or else the starting policy is kept.
                By default, a part of `trainset` is held out for that.
            concurrency: How many episodes, replays, mutations and rewards run at once.
            run_dir: A folder or a database URL in which to keep the run. The same call again resumes it.
                The economy lives there from then on.
        """
        job, spread = self._prepare(graph, trainset, reward, valset, budget, concurrency, options)
        return self._state.train(job, run_dir, spread(local_runner(job.player)))

    async def atrain(
        self,
        graph: App | Cluster | str,
        trainset: Examples,
        reward: RewardFunction | RunEvaluator,
        *,
        valset: Examples | None = None,
        budget: Budget = DEFAULT_BUDGET,
        concurrency: int = DEFAULT_CONCURRENCY,
        run_dir: Location | None = None,
        **options: Unpack[TrainOptions],
    ) -> TrainingResult:
        """`train`, with the graph run in the current event loop. If cancelled, the economy keeps what it learned."""
        job, spread = self._prepare(graph, trainset, reward, valset, budget, concurrency, options)
        return await in_event_loop(job.player, lambda runner: self._state.train(job, run_dir, spread(runner)))

    def check_training(
        self,
        graph: App | Cluster | str,
        trainset: Examples,
        reward: RewardFunction | RunEvaluator,
        *,
        valset: Examples | None = None,
        budget: Budget = DEFAULT_BUDGET,
        concurrency: int = DEFAULT_CONCURRENCY,
        **options: Unpack[TrainOptions],
    ) -> Run:
        """Raise whatever would keep `train` from starting, and change and spend nothing."""
        return self._prepare(graph, trainset, reward, valset, budget, concurrency, options)[0]

    @property
    def frontier(self) -> Frontier:
        """The policies that the last training offers, cheapest first."""
        return self._state.results.last().frontier

    def pick(self, *, max_cost: float | None = None, within: float | None = None) -> Policy:
        """Save and serve a point of the `frontier`, now and after further training. With no argument, undo that.

        Args:
            max_cost: The most dollars an example. The best point that costs no more is picked.
            within: The cheapest point is picked whose reward is within so much of that best.
        """
        self._state.refuse_in_training("pick", "Give `train` the same arguments, or wait until it has finished.")
        result, pick = self._state.results.last(), Pick(max_cost, within)
        if pick:
            result.frontier.pick(max_cost=max_cost, within=within)
        with self._state.change():
            self._state.results.picked(result := result.picking(pick))
            self._state.current.follow(result, self._population)
        return result.policy

    def learn(self, episode: Mapping[str, Any], reward: float | Reward) -> bool:
        """Settle a served episode's record. Returns false, and changes nothing, if it was given before."""
        return self.learn_many([(episode, reward)]) == 1

    def learn_many(self, feedback: Rated) -> int:
        """`learn` for a batch of (record, reward). Returns how many were new. One bad item refuses them all.

        While the economy's run is being trained, the items are queued, and settled when training finishes.
        """
        if self.store is None:
            self._state.refuse_in_training(
                "learn", "Give it a `run_dir`, and feedback is queued until training finishes."
            )
            with self._state.change():
                new = self._state.feedback.add(feedback)
                self._state.feedback.settle()
        else:
            new = self._state.feedback.add(feedback)
            self.settle()
        return new

    def settle(self) -> None:
        """Take in what other processes have learned, and settle the feedback queued in the run.

        During training it does nothing: the trainer settles the queue when it finishes.
        """
        self._state.settle()

    def evolve(self) -> list[Agent]:
        """Have the mutator write the children that feedback calls for, and return them.

        Those written from live requests or comments are `pending` until you `approve` them. A child then serves only
        after winning a trial: offline in `train`, or live under `policy(trial_share=...)`.
        """
        self._state.refuse_in_training("evolve", "Training writes children itself.")
        roles = [role.name for role in self._population.roles]
        with self._state.change():
            breeder = Breeder(self.mutator, Slots(1, Retries()), roles, bool(self.embedder))
            return feedback.evolve(self._state.feedback, breeder, self._state.code)

    @property
    def pending(self) -> tuple[Agent, ...]:
        """The children written from live text, for a person to read. They are in no policy until approved."""
        return tuple(child.agent for child in list(self._population.pending.values()))

    def approve(self, child: Agent | str) -> None:
        """Let a pending child into the economy, where its text may reach other users."""
        self._review("approve", child)

    def reject(self, child: Agent | str) -> None:
        """Discard a pending child, and the live cases that its role has kept."""
        self._review("reject", child)

    def migrate(self, roles: Iterable[Role], renamed: Mapping[str, str | None] | None = None) -> Policy:
        """`Policy.migrate`, for the economy and all the policies of its run. Build the graph again afterwards."""
        code = checked(roles)
        return self._state.amend("migrate", lambda current: migrating(current, code, renamed), code)

    def edit(
        self,
        name: str,
        *,
        prompt: str | None = None,
        when: str | None = None,
        examples: Iterable[Solved] = (),
        drop_examples: bool = False,
    ) -> Policy:
        """`Policy.edit`. The edit is served at once, and a rollback does not undo it."""
        edit = partial(
            Policy.edit, name=name, prompt=prompt, when=when, examples=[*examples], drop_examples=drop_examples
        )
        return self._state.amend("edit", lambda current: fixing(edit(current), [name]))

    def lock(self, *roles: str) -> Policy:
        """`Policy.lock`, with the agents that `policy()` has for these roles."""
        return self._state.amend("lock", lambda current: fixing(current.lock(*roles), roles))

    def unlock(self, *roles: str) -> Policy:
        return self._state.amend("unlock", lambda _: lambda policy: policy.unlock(*roles))

    @property
    def serving(self) -> Policy:
        """The policy promoted last. Before any promotion, the result of training, or else the founding policy."""
        return self._state.current.bound(self._state.stored("serving").serving_policy())

    def promote(
        self,
        build: Build,
        dataset: Examples,
        reward: RewardFunction | RunEvaluator,
        *,
        candidate: Policy | None = None,
        **options: Unpack[CompareOptions],
    ) -> Promotion:
        """Score a candidate and `serving` on `dataset`. The candidate then serves if it is better and passes the gate.

        Args:
            build: Makes your graph from a policy. It may be async.
            candidate: By default, the economy as it is now, unconfirmed changes included.
            options: As for `evaluate`, with half of a `budget` for each policy; and the gate's `slices`, `must_pass`,
                `pass_mark`, `max_drop` and `fail_under`.
        """
        return run(self._promoting(build, dataset, reward, candidate, options))

    async def apromote(
        self,
        build: Build,
        dataset: Examples,
        reward: RewardFunction | RunEvaluator,
        *,
        candidate: Policy | None = None,
        **options: Unpack[CompareOptions],
    ) -> Promotion:
        """`promote`, with the graphs run in the current event loop."""
        return await arun(self._promoting(build, dataset, reward, candidate, options))

    def rollback(self) -> Policy:
        """Undo the last promotion, and return the policy that serves again. What was learned is kept."""
        from langgraph_eom.storage import serving

        serving.pop(self._state.stored("rollback"))
        return self.serving

    @property
    def _population(self) -> Population:
        return self._state.population

    def _review(self, action: str, child: Agent | str) -> None:
        self._state.refuse_in_training(action, "Try again when training has finished.")
        with self._state.change():
            feedback.review(self._state.feedback, child, approved=action == "approve")

    def _promoting(
        self,
        build: Build,
        dataset: Examples,
        reward: RewardFunction | RunEvaluator,
        candidate: Policy | None,
        options: EvaluateOptions,
    ) -> Steps[Promotion]:
        from langgraph_eom.storage import serving

        store, incumbent = self._state.stored("promote"), self.serving
        candidate = candidate or self.policy(unconfirmed=True)
        candidate = candidate if candidate.code else self._state.current.bound(candidate)
        serving.check_candidate(candidate, incumbent)
        promotion = yield from Promotion.decide(build, incumbent, candidate, dataset, reward, options)
        if promotion.promoted:
            serving.push(store, candidate, incumbent)
        return promotion

    def _prepare(
        self,
        graph: App | Cluster | str,
        trainset: Examples,
        reward: RewardFunction | RunEvaluator,
        valset: Examples | None,
        budget: Budget,
        concurrency: int,
        options: TrainOptions,
    ) -> tuple[Run, Callable[[Runner], Runner]]:
        """The run, and a function from the local runner to the one that it is to use."""
        graph = Cluster(graph) if isinstance(graph, str) else graph
        app = graph.graph(self) if isinstance(graph, Cluster) else graph
        retries = options.get("retries", Retries())
        running = run_options(options)
        player = Player(UserGraph.of(app, self, running), reward, Slots(concurrency, retries), self.mutator)
        job = Run.prepare(player, self.mutator, trainset, valset, budget, options)
        check_embeddings(self._population.experience.embedding_model, player.graph.embedder)
        if not isinstance(graph, Cluster):
            return job, lambda runner: runner
        embeddings = self.embedder.embeddings if self.embedder else None
        return job, on_cluster(graph, Economy, self.policy(), embeddings, reward, player.slots, running)
