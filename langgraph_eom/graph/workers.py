"""The user's node, run as an agent of its role: whether an auction, an edge or a `Send` led to it."""

import dataclasses
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any, Literal, TypedDict

from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.config import ensure_config
from langgraph.errors import GraphBubbleUp, ParentCommand
from langgraph.graph import StateGraph
from langgraph.pregel import Pregel
from langgraph.types import Command

from langgraph_eom.common.charges import step_costs
from langgraph_eom.common.effects import Steps
from langgraph_eom.common.lru import LRU
from langgraph_eom.common.prices import Prices
from langgraph_eom.common.text import clip
from langgraph_eom.common.usage import ServingMeter, current_meter
from langgraph_eom.graph import channels, compat, updates
from langgraph_eom.graph.delivery import Delivery
from langgraph_eom.graph.episode import OpenEpisode, View
from langgraph_eom.graph.models import ChoiceCheck, listed_model
from langgraph_eom.graph.policies import Policies
from langgraph_eom.graph.runnables import Node
from langgraph_eom.graph.session import session_in
from langgraph_eom.graph.turn import Turn, current_turn, served_payer
from langgraph_eom.graph.wiring import Shape, Wiring
from langgraph_eom.market import ledger
from langgraph_eom.market.ledger import Line, Progress
from langgraph_eom.policy import Policy
from langgraph_eom.routing.bidding import Bidding
from langgraph_eom.routing.context import Context, Setup
from langgraph_eom.routing.decide import DETAILED_STEPS, appoint
from langgraph_eom.routing.examples import Asked
from langgraph_eom.routing.observation import OUTPUT_CHARS

# Steps that failed are never resumed, so the oldest are forgotten.
PAUSED_STEPS_KEPT = 10_000
# The router reads what a step left as soon as it ends, so this many steps would have to end at once.
FINISHED_STEPS_KEPT = 10_000


class _Unannotated(TypedDict):
    """The input schema that LangGraph gives a worker which asks for none."""


@dataclasses.dataclass
class Workers:
    """What the wrapped nodes of one router share. `wiring` is set once the router is in a graph.

    Attributes:
        prices: The user's own, for served steps.
        finished: What served steps that just return to the router leave for it to write, so that their own updates
            stay as the user wrote them.
    """

    router: object
    policies: Policies
    setup: Setup
    prices: Prices = dataclasses.field(default_factory=dict)
    roles: set[str] = dataclasses.field(default_factory=set)
    readers: set[str] = dataclasses.field(default_factory=set)
    choices: ChoiceCheck = dataclasses.field(default_factory=ChoiceCheck)
    wiring: Wiring | None = None
    paused: LRU[str, Turn] = dataclasses.field(default_factory=lambda: LRU(PAUSED_STEPS_KEPT))
    finished: LRU[str, Line] = dataclasses.field(default_factory=lambda: LRU(FINISHED_STEPS_KEPT))

    def subagents_compete(self, policy: Policy) -> bool:
        """Whether a step may hire a subagent whose models' bids depend on an embedding."""
        roles = policy.roles if policy.experience.reads_embeddings else ()
        return any(role.models[1:] and role.name not in self.policies.team.wrapped for role in roles)

    def left_by_last(self, episode: OpenEpisode) -> Line:
        """Fields for the episode's last step, where it did not write them itself."""
        if not (last := episode.book["last"]):
            return {}
        unread = {} if last["role"] in self.readers else {"unread": True}
        return unread | (self.finished.get(_step_name(episode, last["index"])) or {})

    def wrap(self, role: str, worker: Any) -> "Worker":
        """`add_node` reads a node's input schema and destinations from its annotations, so the wrapper repeats them."""
        spec = StateGraph(_Unannotated).add_node(role, worker).nodes[role]
        assert isinstance(spec.runnable, Runnable)

        def call(self: Worker, state: Any, config: RunnableConfig | None = None) -> Any:
            return self.invoke(state, ensure_config(config))

        call.__annotations__ = {} if spec.input_schema is _Unannotated else {"state": spec.input_schema}
        if spec.ends:
            call.__annotations__["return"] = Command[Literal[tuple(spec.ends)]]  # type: ignore[misc]
        self.roles.add(role)
        self.policies.team.wrapped.add(role)
        kind: type[Worker] = type("Worker", (Worker,), {"__call__": call, "__module__": __name__})
        return kind(role, spec.runnable, worker, self)


class Worker(compat.CachedApart, Node):
    """`inner` is the user's node as LangGraph would run it. Its input reaches it untouched."""

    __call__: Callable[..., Any]

    def __init__(self, role: str, inner: Runnable[Any, Any], original: object, shared: Workers) -> None:
        super().__init__(role, self._act, shared.router)
        self.role, self.inner, self.deps, self._shared = role, inner, [inner], shared
        self._delivery = Delivery(inner, original)
        keys = next(spec.models for spec in shared.policies.current.roles if spec.name == role)
        self._competes = len(keys) > 1
        # What would fail at an agent's first call fails now. A function may hold a model and never call it.
        for key in keys if keys and self._delivery.is_agent and self._delivery.takes_model else ():
            listed_model(shared.policies.code, role, key)
        # Another prompt must not be served this one's cached output.
        self.cache_name = lambda: f"{_qualified_name(original)}@{shared.policies.current.version}"

    def _act(self, state: Any, config: RunnableConfig) -> Steps[Any]:
        shared, task = self._shared, channels.task_of(config)
        kept = OpenEpisode.find(shared.policies, compat.read_channels(config, channels.NAMES), config)
        # An edge may lead here before the episode opens, or in a graph that opens none.
        episode, wiring = (
            kept or OpenEpisode.apart(shared.policies, updates.request(state), config),
            shared.wiring if kept else None,
        )
        index, progress = self._own_step(episode, state), ledger.progress(episode.book)
        context = _once(partial(self._context, episode, wiring, progress, state))
        if index is None:
            step = yield from self._new_step(episode, wiring, context())
        else:
            step = ledger.step_at(episode.book, index)
        # Only roles that were edited in code can have lost the agent that a paused step names.
        agent = episode.policy.by_name.get(step["agent"]) or (yield from appoint(context(), self.role)).winner
        assert agent is not None
        team, code = shared.policies.team, episode.policy.code or shared.policies.code
        turn = Turn(agent, team, episode.policy, progress, context, session_in(config), current_turn(), code)
        if shared.subagents_compete(episode.policy):
            yield from Bidding(context()).read_ahead()
        paused = turn.session.paused if turn.session else shared.paused
        if earlier := paused.pop(task):
            turn.read, turn.inner, turn.calls = earlier.read, earlier.inner, earlier.calls
            turn.charges, turn.used_model, turn.read_key = earlier.charges, earlier.used_model, earlier.read_key
            # A subgraph resumes after its finished nodes, and those will not report again.
            turn.rewards = earlier.rewards if isinstance(self.inner, Pregel) else {}
            self._beside(episode).write()
        given = updates.snapshot(state)
        try:
            with turn.running(), self._metering(turn):
                if episode.policy.has_examples:
                    yield from self._choose_examples(turn, episode.values[channels.OPENING]["task"])
                output = yield from self._delivery.run(turn, state, config)
        except ParentCommand as handoff:
            self._note_end(turn)
            command = handoff.args[0]
            own = self._write(episode, index, step, turn, given, command)
            ours = kept and command.graph != Command.PARENT
            raise ParentCommand(updates.adding(command, own) if ours else command) from None
        except Exception as error:
            paused.put(task, turn)
            # A failed node writes nothing, and training must know who failed even if an error handler goes on.
            raised = "" if isinstance(error, GraphBubbleUp) else type(error).__name__
            holder = self._beside(episode) if index is None else episode
            self._write(holder, index, step, turn, given, None, raised=raised)
            raise
        self._note_end(turn)
        returns = wiring is not None and self._just_returns(wiring.shape, episode, index, output)
        if returns and not (turn.rewards or turn.inner or episode.session):
            shared.finished.put(_step_name(episode, index), step_costs(step, turn.charges))
            return output  # The router reads what it did from the state.
        own = self._write(episode, index, step, turn, given, output, with_output=not returns)
        return [*(output if isinstance(output, list | tuple) else [output]), Command(update=own)] if kept else output

    def _choose_examples(self, turn: Turn, request: str) -> Steps[None]:
        """A subagent cannot wait for an embedding, so those that it may need are made now."""
        unseen = turn.progress.on_trial is not None or bool(turn.session and turn.session.unseen)
        policy, asked = turn.policy, Asked(request, unseen)
        subagents = (agent for agent in policy.by_name.values() if agent.role not in turn.team.wrapped)
        turn.asked = yield from asked.embedded(self._shared.setup.embedder, [turn.agent, *subagents])
        turn.agent = turn.asked.narrowed(turn.agent, policy)

    def _metering(self, turn: Turn) -> AbstractContextManager[None]:
        """Training has a meter of its own, as has a served step around this one."""
        if current_meter():
            return nullcontext()
        return ServingMeter(self._shared.prices, partial(served_payer, turn)).running()

    def _note_end(self, turn: Turn) -> None:
        if turn.read:
            self._shared.readers.add(self.role)
        if self._competes and (turn.used_model or turn.charges or not self._delivery.takes_model):
            self._shared.choices.note(turn.agent, used=turn.used_model, training=turn.steered_by is not None)
        turn.pass_on_charges()

    def _own_step(self, episode: OpenEpisode, state: Any) -> int | None:
        """The index of the step that this run makes, if the ledger has it: one just won, or its own tool loop's."""
        book = episode.book
        if compat.is_sent(episode.config):
            return None
        won = (index for index in book["awarded"].values() if ledger.step_at(book, index)["role"] == self.role)
        looping = book["last"] and book["last"]["role"] == self.role and updates.ends_with_tool_result(state)
        return next(won, book["last"]["index"] if looping else None)

    def _context(self, episode: OpenEpisode, wiring: Wiring | None, progress: Progress, given: Any) -> Context:
        """`signals` reads the graph's state, which a node with its own input schema, or a `Send`, is not given."""
        book, config, setup = episode.book, episode.config, self._shared.setup
        fields = compat.read_channels(config, wiring.keys) if wiring else updates.fields_of(given)
        view = View.of(fields, partial(wiring.build_state, fields) if wiring else lambda: given, setup)
        latest = ledger.step_at(book, book["last"]["index"]).get("output", "") if book["last"] else ""
        return episode.context(setup, episode.policy, progress, view, latest, config)

    def _new_step(self, episode: OpenEpisode, wiring: Wiring | None, context: Context) -> Steps[Line]:
        book, config = episode.book, episode.config
        step = (yield from appoint(context, self.role)).step
        if book["last"] and book["count"] <= DETAILED_STEPS:
            step["saw"] = context.latest
        if session := episode.session:
            session.arrive(wiring.state_reader(config) if wiring and not compat.is_sent(config) else None, config)
            session.begin(step, channels.task_of(config))
            yield from session.keep_fork(step, config)
        return step

    def _just_returns(self, shape: Shape, episode: OpenEpisode, index: int | None, output: Any) -> bool:
        """Whether it won the router's auction, and the router or the end comes next."""
        won = index is not None and episode.book["awarded"] == {shape.main.place: index}
        return won and self.role in shape.returning and not isinstance(output, Command | list | tuple)

    def _write(
        self,
        episode: OpenEpisode,
        index: int | None,
        step: Line,
        turn: Turn,
        state: Any,
        output: Any,
        with_output: bool = True,
        raised: str = "",
    ) -> dict[str, Any]:
        detailed, written = episode.book["count"] <= DETAILED_STEPS, updates.written(state, output)
        fields = (
            _fields(turn, written, detailed) | step_costs(step, turn.charges) | ({"raised": raised} if raised else {})
        )
        if detailed and with_output:
            fields["output"] = updates.as_text(written)
        inner: list[Line] = []
        for part in list(turn.inner.values()):
            if isinstance(part, tuple):
                inner.append(part[0] | {"saw": ""} | _fields(part[1], {}, detailed) | step_costs({}, part[1].charges))
            else:
                inner += channels.joined_steps([part], episode.values[channels.OPENING]["task"])
        inner = [{"within": self.role} | line for line in inner]
        if index is None:
            return episode.write([step | fields, *inner])
        return episode.write(inner, amended=(index, fields))

    def _beside(self, episode: OpenEpisode) -> OpenEpisode:
        """The ledger that holds this step while it is unfinished."""
        return OpenEpisode.apart(self._shared.policies, episode.values[channels.OPENING]["task"], episode.config)


def _once(make: Callable[[], Context]) -> Callable[[], Context]:
    """`functools.cache` takes too long to set up in every step."""
    made: list[Context] = []

    def context() -> Context:
        if not made:
            made.append(make())
        return made[0]

    return context


def _fields(turn: Turn, written: Mapping[str, Any], detailed: bool) -> Line:
    """What a finished step adds to its line in the ledger."""
    fields: Line = {"unread": not turn.read}
    if turn.rewards:
        fields["reward"] = sum(amount for _, amount in turn.rewards.values())
    if detailed and turn.output:
        fields["output"] = clip(turn.output, OUTPUT_CHARS)
    if detailed and turn.steered_by:
        fields["transcript"] = turn.steered_by.transcript(turn.calls, written)
    return fields


def _step_name(episode: OpenEpisode, index: int | None) -> str:
    return f"{episode.book['episode']}:{episode.values[channels.OPENING].get('key')}:{index}"


def _qualified_name(worker: object) -> str:
    return f"{getattr(worker, '__module__', '')}.{getattr(worker, '__qualname__', type(worker).__name__)}"
