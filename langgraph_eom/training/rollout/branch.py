"""One run of the user's graph: an episode from its start, or a replay from a contested step."""

import asyncio
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal, TypeVar
from uuid import UUID

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import merge_configs
from langgraph.types import Interrupt, interrupt
from langsmith import uuid7

from langgraph_eom.common.effects import Call, Steps, invoke
from langgraph_eom.common.lru import LRU
from langgraph_eom.common.usage import Meter, Payer
from langgraph_eom.graph import channels, compat
from langgraph_eom.graph.channels import LEDGER, OPENING, Values
from langgraph_eom.graph.session import SESSION_KEY
from langgraph_eom.graph.turn import caller_of
from langgraph_eom.graph.workers import PAUSED_STEPS_KEPT
from langgraph_eom.market.episodes import LEFT_ROUTER, Episode
from langgraph_eom.policy import Policy
from langgraph_eom.routing.context import Answers
from langgraph_eom.training.rollout import transcript
from langgraph_eom.training.rollout.conversation import Conversation
from langgraph_eom.training.rollout.copies import fingerprint
from langgraph_eom.training.rollout.interrupts import breakpoint_before
from langgraph_eom.training.rollout.plain_nodes import PlainCharges
from langgraph_eom.training.rollout.saver import ScratchSaver
from langgraph_eom.training.rollout.store import OverlayStore
from langgraph_eom.training.rollout.user_graph import UserGraph
from langgraph_eom.training.rollout.watch import Watch
from langgraph_eom.training.runners.failures import Trouble, blame
from langgraph_eom.training.runners.slots import Slots, Stopped

T = TypeVar("T")
_attempt: ContextVar[object] = ContextVar("eom_attempt", default=None)
SAVER_POLL = 0.0005
Cut = Literal["same action", "price", "unrepeatable"]


class Unrepeatable(BaseException):
    """Ends a replay just before an action that must not be repeated, whatever the worker catches."""


@dataclass
class ForkPoint:
    """The run just before a contested step.

    Attributes:
        task, tick: The node that began the step, and its superstep.
        ledgers: The channels of each graph so far.
        left: The state that the incumbent's step left, once that is known.
        follower, price: The task that came next, and the price at its auction if that was learned.
    """

    task: str
    tick: int
    saver: ScratchSaver
    store: OverlayStore | None
    conversation: Conversation
    ledgers: dict[str, Values]
    plain: PlainCharges
    left: Any = None
    follower: str = ""
    price: float | None = None

    def is_followed_by(self, config: RunnableConfig) -> bool:
        """Whether this node runs in the same graph, once the step is over."""
        same_graph = channels.task_of(config).rpartition("|")[0] == self.task.rpartition("|")[0]
        return same_graph and config["metadata"]["langgraph_step"] > self.tick


@dataclass
class Branch:
    """Steers the graph's routers as their `Session`, on a checkpointer and a store of its own.

    Attributes:
        challengers: Novices for which to keep a fork point at their first contested step.
        origin: Where this branch starts, if it is a replay.
        tie_if_same: Whether an action equal to the incumbent's settles the replay.
        clear: How far from the incumbent's the next auction's price must be to settle the replay, if it may.
        cut: Why a replay was stopped early. If by "price", `dearer` is how much more its output fetched.
    """

    graph: UserGraph
    slots: Slots
    policy: Policy
    version: str
    episode: str
    on_trial: list[str] | None
    challengers: Collection[str] = ()
    answers: Answers = field(default_factory=dict)
    origin: ForkPoint | None = None
    tie_if_same: bool = False
    clear: float | None = None
    unseen: bool = False

    def __post_init__(self) -> None:
        origin, store = self.origin, self.graph.app.store
        self.team = self.graph.router.policies.team if self.graph.router else None
        self.meter = Meter("acting", prices=self.graph.prices, payer_of=self._payer_of)
        self.paused: LRU[str, Any] = LRU(PAUSED_STEPS_KEPT)
        self.forks: dict[str, ForkPoint] = {}
        self.cut: Cut | None = None
        self.dearer, self._follower = 0.0, ""
        self.output: Any = None
        self.run_id: UUID | None = None
        self._saver = origin.saver.fork(deep=True) if origin else ScratchSaver()
        self._store = origin.store and origin.store.fork() if origin else None if store is None else OverlayStore(store)
        self._ledgers = dict(origin.ledgers) if origin else {}
        self._plain = origin.plain.fork() if origin else PlainCharges()
        self._begun: set[str] = set()
        self._contested: Counter[str] = Counter()
        self._forkable: set[str] = set()
        self._before_risk: set[str] = set()
        self._live_attempt: object = None
        self._watch, self._lock = Watch(self.graph.repeats, self._on_risk), threading.Lock()

    def finish(self, example: Mapping[str, Any], config: RunnableConfig) -> Steps[Trouble | None]:
        """Play every turn of the example, or what a replay has left of it."""
        self._talk = talk = replace(self.origin.conversation) if self.origin else Conversation(self.graph, example)
        config = merge_configs(self.graph.config, example.get("config"), config)
        context = _merged(self.graph.context, example.get("context"))
        try:
            given = None if self.origin else (yield from self._next_turn())
            while True:
                pauses = yield from self._run(given, config, context)
                if self.cut:
                    return None
                talk.output = self.output
                if pauses:
                    given = yield from self.slots.retrying(partial(talk.answer, pauses), self.meter)
                elif (given := (yield from self._next_turn())) is None:
                    return None
        except Unrepeatable:
            return None
        except Exception as error:  # noqa: BLE001 - any error in the user's graph is classified
            return blame(error, "worker error")
        finally:
            self._live_attempt = None

    def record(self) -> Episode:
        """One episode, however many turns and routed graphs the example took."""
        if not (graphs := list(self._ledgers.values())):
            return Episode(self.episode, self.version, (), None)
        record = channels.record(graphs[0])
        steps = record["steps"] + channels.joined_steps(graphs[1:], record["task"])
        record["steps"] = self._plain.added_to(steps, graphs)
        ends = (values[LEDGER]["end"] for values in reversed(graphs))
        return Episode.from_record(record | {"end": next(filter(None, ends), LEFT_ROUTER)})

    def unforkable(self, episode: Episode) -> list[str]:
        """Novices whose replay could not start, or would run something unrepeatable."""
        contested = dict.fromkeys(name for step in episode.steps for name in step.contested)
        barred = {name for name in contested if self.policy.by_name[name].role in self.graph.repeats.barred}
        return [name for name in contested if name in barred | self._before_risk or name not in self._forkable]

    def fork(self, episode: Episode, novice: str, clear: float | None = None) -> "Branch":
        """The replay in which `novice` acts from its first contested step on."""
        on_trial, once = [*(self.on_trial or ()), novice], self._contested[novice] == 1
        # Replays run side by side, so what one asks the model must not depend on how far another has got.
        answers = dict(self.answers)
        replay = replace(self, on_trial=on_trial, challengers=(), answers=answers, origin=self.forks[novice])
        replay.tie_if_same, replay.clear = once, clear
        return replay

    def _next_turn(self) -> Steps[Any]:
        talk = self._talk
        return (yield from self.slots.retrying(talk.next_turn, self.meter) if talk.next_is_played else talk.next_turn())

    def _run(self, given: Any, config: RunnableConfig, context: Any) -> Steps[list[Interrupt]]:
        """Run to the end or a pause. After a passing error it resumes, so that no finished step is paid for twice."""
        writes = self._saver.writes
        pauses = yield from self.slots.retrying(
            lambda: self._attempt(given if self._saver.writes == writes else None, config, context),
            self.meter,
            lambda: self._saver.progress,
            lambda error: not self._watch.in_doubt,
        )
        self._live_attempt = None
        return pauses

    def _attempt(self, given: Any, config: RunnableConfig, context: Any) -> Steps[list[Interrupt]]:
        if self._live_attempt is not None:
            # A try that timed out may still be running, and must not write where the next one reads.
            self._saver = self._saver.fork(deep=False)
        # Each try is a trace of its own, and the last one gets the reward.
        self.run_id = self._live_attempt = attempt = uuid7()
        _attempt.set(attempt)
        self._watch = Watch(self.graph.repeats, self._on_risk)
        scratch = {"checkpointer": self._saver, "store": self._store, "cache": None, "auto_validate": False}
        app = self.graph.app.copy(scratch | {"channels": self.graph.channels})
        own: RunnableConfig = {"run_id": attempt, "configurable": {"thread_id": self.episode, SESSION_KEY: self}}
        # Only training shows its steps to a mutator.
        callbacks = [self._watch] if self.on_trial is None or self.origin else [self._watch, transcript.Recorder()]
        config = merge_configs(config, own, {"callbacks": list(callbacks), "configurable": compat.NO_CACHE})
        output = yield from invoke(app, given, config, context=context)
        if self._live_attempt is attempt:
            self.output = output
        pauses = list(output.get("__interrupt__", ())) if isinstance(output, dict) else []
        if pauses or not self.graph.has_breakpoints:
            return pauses
        waiting = (yield Call(lambda: app.get_state(own), lambda: app.aget_state(own))).next
        return [breakpoint_before(waiting)] if waiting else []

    def arrive(self, state: Callable[[], Any] | None, config: RunnableConfig) -> None:
        self._check_wanted()
        self.meter.last_progress = time.monotonic()
        for point in list(self.forks.values()):
            if point.left is None and point.is_followed_by(config):
                point.left, point.follower = self._left(state, config), channels.task_of(config)
        if self.tie_if_same and self.origin and self.origin.is_followed_by(config):
            self.tie_if_same, self._follower = False, channels.task_of(config)
            if self.origin.left == self._left(state, config):
                self._stop("same action")

    def begin(self, step: Mapping[str, Any], task: str) -> None:
        self._check_wanted()
        # A replay that starts inside a nested graph passes again through the steps around it.
        around = self.origin is not None and self.origin.task.startswith(f"{task}|")
        with self._lock:
            if around or task in self._begun:
                return
            self._begun.add(task)
            self._contested.update(step.get("contested", ()))
        if step.get("priced"):
            self._note_price(max([step["bid"], *step.get("bids", {}).values()]), task)
        if step["role"] in self.graph.repeats.barred:
            if self.origin:
                self._stop("unrepeatable")
            self._on_risk()
        self.meter.add_action()

    def _note_price(self, price: float, task: str) -> None:
        for point in list(self.forks.values()):
            if point.follower == task:
                point.price = price
        origin = self.origin
        if origin and origin.price is not None and task == self._follower and _node(task) == _node(origin.follower):
            dearer = price - origin.price
            if self.clear and abs(dearer) >= self.clear:
                self.dearer = dearer
                self._stop("price")

    def keep_fork(self, step: Mapping[str, Any], config: RunnableConfig) -> Steps[None]:
        if not self._saver.serves(checkpoints := config["configurable"]["checkpoint_map"]):
            return
        self._forkable.update(contested := step.get("contested", ()))
        if new := [name for name in contested if name in self.challengers and name not in self.forks]:
            # Checkpoints are written in the background: `durability="sync"` breaks subgraphs that keep none.
            while not self._saver.holds(checkpoints):
                yield Call(partial(time.sleep, SAVER_POLL), partial(asyncio.sleep, SAVER_POLL))
                self._check_wanted()
            task, tick = channels.task_of(config), config["metadata"]["langgraph_step"]
            saver, store = self._saver.fork(deep=True), self._store and self._store.fork()
            saver.forget_writes(checkpoints)
            point = ForkPoint(task, tick, saver, store, replace(self._talk), dict(self._ledgers), self._plain.fork())
            for name in new:
                self.forks.setdefault(name, point)

    def note(self, values: Values) -> None:
        if _attempt.get() is self._live_attempt:
            self._ledgers[values[OPENING]["key"]] = values
            self._plain.note(values)

    def transcript(self, calls: Sequence[str], written: Mapping[str, Any]) -> str:
        return "" if self.on_trial is None or self.origin else transcript.transcript(calls, written)

    def call_model(self, call: Callable[[], Steps[T]]) -> Steps[T]:
        return self.slots.retrying_call(call)

    def _payer_of(self, metadata: Mapping[str, Any]) -> Payer:
        """A node that is not wrapped is known by its name. Another team's step is part of the step around it."""
        turn = caller_of(metadata)
        while turn and not turn.steered_by:
            turn = turn.outer
        if turn:
            return Payer(turn.agent.role, turn.charges)
        nodes = [task.partition(":")[0] for task in channels.task_of({"metadata": dict(metadata)}).split("|")]
        roles = {role.name for role in self.policy.roles} if self.policy else ()
        return Payer(next((node for node in reversed(nodes) if node in roles), nodes[0]), self._plain.latest)

    def _on_risk(self) -> None:
        with self._lock:
            self._before_risk.update(self._contested)
        if self.origin:
            self.cut = "unrepeatable"
            raise Unrepeatable

    def _check_wanted(self) -> None:
        if self.slots.stopped or _attempt.get() is not self._live_attempt:
            raise Stopped

    def _stop(self, why: Cut) -> None:
        self.cut = why
        interrupt(why)

    def _left(self, state: Callable[[], Any] | None, config: RunnableConfig) -> Any:
        """Equal for two runs only if the same is to follow in both."""
        if state is None:
            return object()
        values = state()
        steps = [(step["role"], step.get("reward")) for step in channels.steps_in(values)]
        own = {key: value for key, value in values.items() if key not in channels.NAMES}
        return fingerprint([config["metadata"]["langgraph_node"], steps, own, self._store and self._store.changes])


def _node(task: str) -> str:
    return task.rpartition("|")[2].partition(":")[0]


def _merged(shared: Any, own: Any) -> Any:
    if isinstance(shared, Mapping) and isinstance(own, Mapping):
        return {**shared, **own}
    return shared if own is None else own
