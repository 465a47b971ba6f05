"""Doing jobs: the same code on a thread, in an event loop or on another machine."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from langchain_core.runnables import RunnableConfig

from langgraph_eom.effects import Steps
from langgraph_eom.langsmith.evaluators import as_reward
from langgraph_eom.langsmith.rewards import send_reward
from langgraph_eom.market.episodes import Episode, Outcome, Replay, Reward
from langgraph_eom.market.population import BirthOrder
from langgraph_eom.mutators import Mutator
from langgraph_eom.training.arena import Arena
from langgraph_eom.training.branches import Branch
from langgraph_eom.training.breeder import Breeder
from langgraph_eom.training.failures import Trouble, blame
from langgraph_eom.training.jobs import Example, Job, Report, Score, ScoreJob, TrainJob
from langgraph_eom.training.slots import Slots, call_function
from langgraph_eom.usage import Meter, Usage


@dataclass(frozen=True)
class Played:
    """A branch that has run. It has a `reward`, or a `trouble`, or was cut short."""

    episode: Episode
    reward: Reward | None
    trouble: Trouble | None
    usage: Usage

    @property
    def score(self) -> float | None:
        return None if self.reward is None else self.episode.total(self.reward.value)

    @property
    def feedback(self) -> str:
        return self.reward.feedback if self.reward else self.trouble.message if self.trouble else ""

    @property
    def void(self) -> bool:
        """Whether it failed through no fault of any agent."""
        return self.trouble is not None and self.trouble.cause != "worker error"


class Workshop:
    def __init__(self, arena: Arena, reward: Any, slots: Slots, mutator: Mutator | None = None) -> None:
        reward = as_reward(reward)
        if not callable(reward):
            raise TypeError(f"`reward` is a function of (example, output), not {reward!r:.80}.")
        self.arena, self.slots, self._reward = arena, slots, reward
        self._embedder = arena.router.setup.embedder if arena.router else None
        self._breeder = Breeder(mutator, slots, arena.router.wrapped if arena.router else (), bool(self._embedder))

    def do(self, job: Job) -> Steps[Report]:
        try:
            if isinstance(job, BirthOrder):
                return (yield from self._breeder.breed(job))
            return (yield from self._score(job) if isinstance(job, ScoreJob) else self._train(job))
        except BaseException as error:
            # Jobs settle in order, but nothing more should be spent while this one waits its turn.
            self.slots.stop(error)
            raise

    def _score(self, job: ScoreJob) -> Steps[Report]:
        policy: Any = job.policy or (self.arena.router.policy if self.arena.router else None)
        branch = Branch(self.arena, self.slots, policy, policy.version if policy else "", job.episode, None)
        played = yield from self._play(branch, job.example, "evaluation")
        score = None if played.void else Score(job.index, played.score, played.episode, played.feedback)
        return Report(score, replace(played.usage, episodes=0), played.trouble)

    def _train(self, job: TrainJob) -> Steps[Report]:
        plan = job.plan
        challengers = plan.challengers if plan.replays else ()
        base = Branch(self.arena, self.slots, job.policy, job.version, job.episode, list(plan.on_trial), challengers)
        played = yield from self._play(base, job.example, "training")
        if played.void:
            return Report(None, played.usage, played.trouble)
        episode, usage = played.episode, played.usage
        unforked = self._unforkable(episode, job, base.last_risky)
        chosen = [name for name in challengers if name in base.forks and name not in unforked][: plan.replays]
        branches = [self._fork(base, episode, name) for name in chosen]
        replayed = yield from self.slots.gather([self._play(branch, job.example, "replay") for branch in branches])
        seats = {agent.seat: agent.name for agent in job.policy.agents}
        replays = []
        for name, branch, other in zip(chosen, branches, replayed, strict=True):
            usage += other.usage
            score = played.score if branch.cut else other.score
            if branch.cut == "unrepeatable":
                unforked.append(name)
            elif not other.void and (score, played.score) != (None, None):
                replays.append(Replay(name, seats.get(job.policy.by_name[name].seat), score))
        reward = played.reward.value if played.reward else None
        outcome = Outcome(episode, reward, played.feedback, plan.example, tuple(replays), tuple(unforked))
        try:
            return Report((yield from self._with_vectors(outcome)), usage, played.trouble)
        except Exception as error:  # noqa: BLE001 - any error of the embedding model is classified
            return Report(None, usage, blame(error, "outage"))

    def _unforkable(self, episode: Episode, job: TrainJob, last_risky: int) -> list[str]:
        """Novices whose replay would run an unrepeatable role, their own or one that followed."""
        risky = self.arena.unrepeatable
        names = (
            name
            for index, step in enumerate(episode.steps)
            for name in step.contested
            if index <= last_risky or job.policy.by_name[name].role in risky
        )
        return list(dict.fromkeys(names))

    def _fork(self, base: Branch, episode: Episode, novice: str) -> Branch:
        point = base.forks[novice]
        acts_again = any(novice in step.contested for step in episode.steps[point.step + 1 :])
        on_trial = [*(base.on_trial or ()), novice]
        # Replays run side by side, so what one asks the model must not depend on how far another has got.
        answers = dict(base.answers)
        return replace(
            base, on_trial=on_trial, challengers=(), answers=answers, origin=point, tie_if_same=not acts_again
        )

    def _play(self, branch: Branch, example: Example, purpose: str) -> Steps[Played]:
        config: RunnableConfig = {"tags": [f"eom:{purpose}"]}
        trouble = yield from branch.finish(example["inputs"], config)
        episode, reward, judge = branch.record(), None, Meter("judging")
        if not (trouble or branch.cut):
            try:
                scoring = partial(call_function, self._reward, example, branch.output)
                reward = Reward.of((yield from self.slots.retrying(scoring, judge)))
            except Exception as error:  # noqa: BLE001 - any error in the user's reward is classified
                trouble = blame(error, "reward error")
        actions = max(0, len(episode.steps) - (branch.origin.step if branch.origin else 0))
        played = Played(episode, reward, trouble, branch.meter.usage(1, actions) + judge.usage())
        send_reward(branch.run_id, played.score, played.feedback, self.arena.config)
        return played

    def _with_vectors(self, outcome: Outcome) -> Steps[Outcome]:
        if self._embedder is None:
            return outcome
        vectors = yield from self._embedder.vectors_of(outcome.episode)
        return replace(outcome, vectors=vectors, embedding_model=self._embedder.name)
