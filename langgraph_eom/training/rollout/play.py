"""Doing jobs: the same code on a thread, in an event loop or on another machine.

The graph leaves an `Episode`, its reward makes that an `Outcome`, and a `Report` carries it back with its cost.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from langchain_core.runnables import RunnableConfig

from langgraph_eom.common.effects import Steps
from langgraph_eom.common.usage import Allowance, Meter, OverBudget, Usage
from langgraph_eom.langsmith.evaluators import as_reward
from langgraph_eom.langsmith.rewards import send_reward
from langgraph_eom.market.credit import dollars
from langgraph_eom.market.episodes import Outcome, Replay, Reward, Step
from langgraph_eom.training.breeding import Breeder
from langgraph_eom.training.jobs import BirthJob, Example, Job, Report, Score, ScoreJob, TrainJob
from langgraph_eom.training.mutators import Mutator
from langgraph_eom.training.rollout.answers import expected_and_got
from langgraph_eom.training.rollout.branch import Branch
from langgraph_eom.training.rollout.user_graph import UserGraph
from langgraph_eom.training.runners.failures import Trouble, blame
from langgraph_eom.training.runners.slots import Slots, call_function

# An output that the reward cannot read is as bad as none. Any other trouble is no fault of the agents.
CHARGED = ("worker error", "reward error")


class Player:
    def __init__(self, graph: UserGraph, reward: Any, slots: Slots, mutator: Mutator | None = None) -> None:
        reward = as_reward(reward)
        if not callable(reward):
            raise TypeError(f"`reward` is a function of (example, output), not {reward!r:.80}.")
        self.graph, self.slots, self._reward = graph, slots, reward
        self._embedder = graph.embedder
        self._breeder = Breeder(mutator, slots, graph.prompted, bool(self._embedder))

    def do(self, job: Job) -> Steps[Report]:
        try:
            if isinstance(job, BirthJob):
                return (yield from self._breed(job))
            return (yield from self._score(job) if isinstance(job, ScoreJob) else self._train(job))
        except BaseException as error:
            # Jobs settle in order, but nothing more should be spent while this one waits its turn.
            self.slots.stop(error)
            raise

    def _breed(self, job: BirthJob) -> Steps[Report]:
        meter = Meter("mutating", job.allowance, self.graph.prices)
        with suppress(OverBudget):
            return (yield from self._breeder.breed(job, meter))
        return Report(None, meter.usage())

    def _score(self, job: ScoreJob) -> Steps[Report]:
        policy: Any = job.policy or (self.graph.router.policy if self.graph.router else None)
        version = policy.version if policy else ""
        branch = Branch(self.graph, self.slots, policy, version, job.episode, None, unseen=job.unseen)
        report = yield from self._play(branch, job.example, "evaluation", job.allowance)
        if isinstance(outcome := report.result, Outcome):
            answers = expected_and_got(job.example, branch.output, outcome.episode)
            return replace(
                report, result=Score(job.index, _total(outcome), outcome.episode, outcome.feedback, *answers)
            )
        return report

    def _train(self, job: TrainJob) -> Steps[Report]:
        plan = job.plan
        challengers = plan.challengers if plan.replays else ()
        base = Branch(self.graph, self.slots, job.policy, job.version, job.episode, list(plan.on_trial), challengers)
        report = yield from self._play(base, job.example, "training", job.allowance)
        if not isinstance(outcome := report.result, Outcome):
            return report
        outcome = replace(outcome, example=plan.example, fresh=plan.fresh)
        outcome, replaying = yield from self._replay(job, base, outcome, report.usage)
        usage, embedding = report.usage + replaying, Meter("waking", prices=self.graph.prices)
        try:
            outcome = yield from self._with_vectors(outcome, embedding)
            return Report(outcome, usage + embedding.usage(), report.trouble)
        except Exception as error:  # noqa: BLE001 - any error of the embedding model is classified
            return Report(None, usage, blame(error, "outage"))

    def _replay(self, job: TrainJob, base: Branch, outcome: Outcome, spent: Usage) -> Steps[tuple[Outcome, Usage]]:
        """Add to `outcome` what each challenger scores in the incumbent's place."""
        unforked = base.unforkable(outcome.episode)
        chosen = [name for name in base.challengers if name in base.forks and name not in unforked][: job.plan.replays]
        branches = [base.fork(outcome.episode, name, dict(job.plan.priced).get(name)) for name in chosen]
        plays = [
            self._play(branch, job.example, "replay", job.allowance.after(spent, len(branches))) for branch in branches
        ]
        reports = yield from self.slots.gather(plays)
        seats = {agent.seat: agent.name for agent in job.policy.agents}
        replays = []
        for name, branch, report in zip(chosen, branches, reports, strict=True):
            if branch.cut == "unrepeatable":
                unforked.append(name)
            elif isinstance(other := report.result, Outcome):
                replay = Replay(name, seats.get(job.policy.by_name[name].seat), _total(other))
                replay = _against(outcome, replay, other.episode.steps, branch)
                if (replay.score, outcome.reward) != (None, None):
                    replays.append(replay)
        usage = sum((report.usage for report in reports), Usage())
        return replace(outcome, replays=tuple(replays), unforked=tuple(unforked)), usage

    def _play(self, branch: Branch, example: Example, purpose: str, allowance: Allowance) -> Steps[Report]:
        """Run the graph and reward it. The report has no outcome if that failed through no fault of any agent."""
        config: RunnableConfig = {"tags": [f"eom:{purpose}"]}
        acting, judging, reward, trouble = branch.meter, Meter("judging", prices=self.graph.prices), None, None
        acting.allowance = allowance
        with suppress(OverBudget):
            trouble = yield from branch.finish(example, config)
            if not (trouble or branch.cut or acting.over_budget):
                judging.allowance = allowance.after(acting.usage())
                reward, trouble = yield from self._reward_for(example, branch.output, judging)
        usage = acting.usage(episodes=1) + judging.usage()
        if acting.over_budget or judging.over_budget:
            return Report(None, usage)
        feedback = reward.feedback if reward else trouble.message if trouble else ""
        outcome = Outcome(branch.record(), reward.value if reward else None, feedback)
        send_reward(branch.run_id, _total(outcome), feedback, self.graph.config)
        return Report(outcome if trouble is None or trouble.cause in CHARGED else None, usage, trouble)

    def _reward_for(self, example: Example, output: Any, meter: Meter) -> Steps[tuple[Reward | None, Trouble | None]]:
        try:
            scoring = partial(call_function, self._reward, example, output)
            return Reward.of((yield from self.slots.retrying(scoring, meter))), None
        except Exception as error:  # noqa: BLE001 - any error in the user's reward is classified
            return None, blame(error, "reward error")

    def _with_vectors(self, outcome: Outcome, meter: Meter) -> Steps[Outcome]:
        if self._embedder is None:
            return outcome
        with meter.running():
            vectors = yield from self._embedder.vectors_of(outcome.episode)
        return replace(outcome, vectors=vectors, embedding_model=self._embedder.name)


def _against(base: Outcome, replay: Replay, steps: Sequence[Step], branch: Branch) -> Replay:
    """`replay` with what it gained and saved. One that was cut short is held against as much of the episode."""
    usual, total, score = base.episode.steps, _total(base), replay.score
    if branch.cut:
        starts = [at for at, step in enumerate(usual) if not step.within]
        usual = usual[: [*starts, len(usual)][min(len(starts), sum(not step.within for step in steps))]]
        earned = sum(step.reward for step in steps) - sum(step.reward for step in usual)
        score = None if total is None else total + earned + branch.dearer
    known = all(step.dollars is not None or not step.costs for step in (*usual, *steps))
    saved, rate = dollars(usual) - dollars(steps) if known else 0.0, branch.policy.reward_value
    gain = None if score is None or total is None else score - total + (saved / rate if rate else 0.0)
    return replace(replay, score=score, gain=gain, by_price=branch.cut == "price", saved=saved)


def _total(outcome: Outcome) -> float | None:
    return None if outcome.reward is None else outcome.episode.total(outcome.reward)
