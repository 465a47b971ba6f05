"""`EconomyRouter`: an auction in the place of a supervisor."""

import time
import uuid
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cache, partial
from random import Random
from typing import Any, Protocol, TypeVar, runtime_checkable

from langchain_core.embeddings import Embeddings
from langchain_core.runnables import Runnable, RunnableConfig
from langgraph.config import get_stream_writer
from langgraph.graph import END
from langgraph.types import StateSnapshot

from langgraph_eom.effects import Steps
from langgraph_eom.graph import auctioneer, channels, tracing, wiring
from langgraph_eom.graph.channels import LEDGER, OPENING, PAGES
from langgraph_eom.graph.embedder import Embedder, check_embeddings
from langgraph_eom.graph.judges import judge_for
from langgraph_eom.graph.nodes import Edge, Node
from langgraph_eom.graph.observation import Observation
from langgraph_eom.graph.scene import Scene, Setup
from langgraph_eom.graph.session import Session, session_of
from langgraph_eom.graph.shelf import Shelf
from langgraph_eom.market import auction, ledger
from langgraph_eom.market.agents import Agent
from langgraph_eom.market.episodes import FINAL_ROLE, NOBODY_ELIGIBLE, STEP_CAP
from langgraph_eom.market.roles import Role
from langgraph_eom.policy import Policy
from langgraph_eom.usage import Cost, count_waking

W = TypeVar("W")
Values = Mapping[str, Any]


@runtime_checkable
class LiveSource(Protocol):
    """An `Economy`, whose policy changes as it learns."""

    embedder: Embedder | None

    def policy(self) -> Policy: ...


Source = Iterable[Role] | Policy | LiveSource


def policy_of(source: Source) -> Policy:
    if isinstance(source, Policy):
        return source
    return source.policy() if isinstance(source, LiveSource) else Policy.from_roles(source)


class EconomyRouter:
    """Chooses which node acts next by auction, and keeps the episode's ledger in a private channel.

    Args:
        source: Roles (untrained), an `Economy` (training) or a `Policy` (frozen).
        model: A chat model or decision model, needed only for conditions given as text.
        embeddings: Selects learned conditions, with or without a model. An `Economy`'s are inherited.
        max_steps: The most actions in one episode.
        fallback: The role that acts when nobody is eligible. Without one, the episode ends.
        observe: Turns the state into the text that conditions read.
        name: The router's node name.
        earlier: Policies with learned conditions under which threads may still be paused.

    Example:
        >>> from langgraph.graph import START, MessagesState, StateGraph
        >>> router = EconomyRouter([Role("writer", final=True)])
        >>> graph = StateGraph(MessagesState)
        >>> graph = graph.add_edge(START, router.add_to(graph))
        >>> graph = graph.add_node("writer", lambda state: {"messages": [("ai", "Done.")]})
        >>> graph.add_edge("writer", "router").compile().invoke({"messages": "Hi"})["messages"][-1].text
        'Done.'
    """

    def __init__(
        self,
        source: Source,
        *,
        model: Runnable[Any, Any] | None = None,
        embeddings: Embeddings | None = None,
        max_steps: int = 12,
        fallback: str | None = None,
        observe: Callable[[Any], str] | None = None,
        name: str = "router",
        earlier: Iterable[Policy] = (),
    ) -> None:
        self.name = name
        self.economy = source if isinstance(source, LiveSource) else None
        self._policy = policy = policy_of(source)
        self._roles = [role.name for role in policy.roles]
        embedder = self.economy.embedder if self.economy else None
        if embeddings is not None and not (embedder and embedder.embeddings is embeddings):
            embedder = Embedder(embeddings)
        self.setup = Setup(
            predicates={role.name: role.when for role in policy.code if callable(role.when)},
            finals=frozenset(role.name for role in policy.roles if role.final),
            judge=None if model is None else judge_for(model),
            embedder=embedder,
            observe=observe,
            max_steps=max_steps,
            fallback=fallback,
        )
        self.wrapped: set[str] = set()
        self._graph: wiring.Graph | None = None
        self._shelf = Shelf()
        self._check_settings(policy)
        for known in (*earlier, policy):
            self._shelve(known)

    @property
    def policy(self) -> Policy:
        """The policy under which the next episode starts."""
        return self.economy.policy() if self.economy else self._policy

    def swap(self, policy: Policy) -> None:
        """Serve `policy` from the next episode on. Those in flight or paused keep the one they began with."""
        self._policy, self.economy = self._shelve(policy), None

    def add_to(self, graph: wiring.Graph) -> str:
        """Add the router's nodes to `graph`, and return the name of the one that opens an episode."""
        if self._graph is not None or LEDGER in graph.channels:
            raise ValueError("A graph takes one router, and a router serves one graph. Nest graphs to use several.")
        self._graph, entry = graph, f"{self.name}_entry"
        self._state_keys = graph.schemas[graph.state_schema]
        self._build_state = channels.state_builder(graph.state_schema, self._state_keys)
        graph.add_node(entry, Node(entry, self._open), input_schema=channels.Channels)
        graph.add_node(self.name, Node(self.name, self._route), input_schema=channels.Channels)
        graph.add_edge(entry, self.name)
        # A conditional edge survives a pause and an edit of the state; a `Command(goto=)` does not.
        graph.add_conditional_edges(self.name, Edge("winner", _destination), [*self._roles, END])
        branch = graph.branches[self.name]["winner"]
        graph.branches[self.name]["winner"] = branch._replace(
            input_schema=wiring.reading(graph, {LEDGER: graph.channels[LEDGER]})
        )
        wiring.before_compile(graph, partial(self._fit, graph, entry))
        return entry

    def wrap(self, role: str, worker: W) -> W:
        """Mark the node of `role` to be run as the auction's winner, so that its prompt evolves.

        A function reads `current_agent()`. An agent or subgraph with messages is also given the prompt
        as a first system message, which never reaches the shared history.
        """
        self._check_role(role, "wrap")
        self.wrapped.add(role)
        return worker

    def episode(self, state: StateSnapshot | Values) -> dict[str, Any]:
        """The JSON record of the latest episode in `app.get_state(config)`. Its `end` is `None` while paused."""
        values = state.values if isinstance(state, StateSnapshot) else state
        if not values.get(LEDGER):
            raise ValueError("This state holds no episode. Pass `app.get_state(config)` of a thread that has run.")
        finished = isinstance(state, StateSnapshot) and not state.next and not state.interrupts
        return channels.record(values, self.setup.finals if finished else None)

    def _check_settings(self, policy: Policy) -> None:
        if self.setup.max_steps < 1:
            raise ValueError(f"`max_steps` must be at least 1, not {self.setup.max_steps}.")
        if self.setup.fallback is not None:
            self._check_role(self.setup.fallback, "fall back on")
        if self.name in self._roles:
            raise ValueError(f"A role is named {self.name!r}, like the router; give the router another `name=`.")
        if unbound := [role.name for role in policy.roles if (role.predicate or role.tools) and not policy.code]:
            raise ValueError(
                f"Role {unbound[0]!r} is unbound: it has a predicate or tools, which a policy cannot store. "
                "Load the policy with `Policy.load(path, roles=roles)`."
            )

    def _check_role(self, role: str, verb: str) -> None:
        if role not in self._roles:
            raise ValueError(f"There is no role {role!r} to {verb}. The roles are: {self._roles}.")

    def _shelve(self, policy: Policy) -> Policy:
        shape = {(role.name, role.predicate, role.final) for role in policy.roles}
        if differing := shape ^ {(role.name, role.predicate, role.final) for role in self._policy.roles}:
            raise ValueError(f"The policy does not fit this graph: role {min(differing)[0]!r} differs.")
        check_embeddings(policy.experience.embedding_model, self.setup.embedder)
        if not (self.setup.judge or self.setup.embedder):
            for agent in policy.agents:
                if agent.when is not None:
                    raise ValueError(f"Role {agent.role!r} has a text condition: pass `model=` or `embeddings=`.")
        return self._shelf.put(policy)

    def _fit(self, graph: wiring.Graph, entry: str) -> None:
        wiring.check_nodes(graph, self._roles, own=(entry, self.name))
        exits = wiring.close_through(graph, self.name, self._roles)
        self.setup = replace(self.setup, finals=self.setup.finals | exits)
        for node in (entry, self.name):
            wiring.let_read(graph, node, {**graph.channels, **self._state_keys})
        for role in self.wrapped:
            wiring.wrap_node(graph, role, partial(self._acting, role))

    def _serving(self, values: Values, session: Session | None) -> Policy:
        return session.policy if session else self._shelf.get(values[LEDGER]["policy"], values[OPENING])

    def _acting(self, role: str, values: Values, config: RunnableConfig) -> Agent:
        session, steps = session_of(self, config), values.get(LEDGER, {}).get("steps")
        policy = self._serving(values, session) if steps or session else self.policy
        if steps and steps[-1]["role"] == role:
            return policy.by_name[steps[-1]["agent"]]
        return next(agent for agent in policy.agents if agent.role == role)  # Reached by an edge, not by auction.

    def _view(self, values: Values) -> tuple[Callable[[], Any], Observation]:
        state, observe = cache(partial(self._build_state, values)), self.setup.observe
        own = {key: values[key] for key in self._state_keys if key in values}
        return state, Observation(own, (lambda: observe(state())) if observe else None)

    def _open(self, values: Values, config: RunnableConfig) -> Steps[dict[str, Any]]:
        copy = None
        if session := session_of(self, config):
            episode, version, on_trial = session.episode, session.version, session.on_trial
        else:
            policy = self._shelf.put(self.policy)
            episode, version = uuid.uuid4().hex, policy.version
            on_trial = _live_trial(policy, Random(episode))
            if "thread_id" in config.get("configurable", {}):
                copy = self._shelf.portable_copy(policy)
        run_id = tracing.label_trace(config, {"eom_policy": version, "eom_episode": episode})
        opening = {"task": self._view(values)[1].task(), "run_id": run_id, "policy": copy}
        yield from ()
        return {LEDGER: ledger.opening(episode, version, on_trial), OPENING: opening, PAGES: []}

    def _route(self, values: Values, config: RunnableConfig) -> Steps[dict[str, Any]]:
        if not (book := values.get(LEDGER)):
            raise ValueError("No episode is open. Start with `graph.add_edge(START, router.add_to(graph))`.")
        if book["end"]:
            return {}
        if session := session_of(self, config):
            session.arrive(values)
            book = book | {"on_trial": session.on_trial}
        state, observation = self._view(values)
        latest, seen = self._last_output(book, observation)
        finished = book["steps"] and book["steps"][-1]["role"] in self.setup.finals
        if finished or book["count"] >= self.setup.max_steps:
            return (yield from self._close(values, FINAL_ROLE if finished else STEP_CAP, seen, config))

        policy, task = self._serving(values, session), values[OPENING]["task"]
        # A frozen graph draws the same way on the same task; exploration must not.
        seed = f"{policy.seed}:{task if book['on_trial'] is None else book['episode']}:{book['count']}"
        answers = session.answers if session else {}
        scene = partial(Scene, self.setup, policy, book, state, observation, task, latest, seed, answers=answers)
        started = time.perf_counter()
        held = yield from tracing.named_run(
            "auction", {"step": book["count"]}, config, lambda c: auctioneer.hold(scene(c)), lambda a: a.report
        )
        count_waking(Cost(seconds=time.perf_counter() - started))
        get_stream_writer()(held.report)
        if held.winner is None:
            return (yield from self._close(values, NOBODY_ELIGIBLE, seen, config))
        if session:
            session.award(book["count"], held.step)
        entry = ledger.transfer(book, held.step, held.winner.wealth, seen)
        page = ledger.full_page(book, entry)
        return {LEDGER: entry, PAGES: [*values[PAGES], page]} if page else {LEDGER: entry}

    def _last_output(self, book: ledger.Ledger, observation: Observation) -> tuple[str, dict[str, Any]]:
        """What the previous step added, and the part of it that the ledger keeps."""
        detailed = book["count"] <= auctioneer.DETAILED_STEPS
        if not (detailed or self.setup.embedder):
            return "", {}
        added, marks = observation.change(book["marks"])
        latest = added if book["count"] else ""
        return latest, {"marks": marks, "output": latest if detailed else ""}

    def _close(self, values: Values, reason: str, seen: Values, config: RunnableConfig) -> Steps[dict[str, Any]]:
        entry = ledger.closing(values[LEDGER], reason, seen)
        record = channels.record({**values, LEDGER: ledger.apply(values[LEDGER], entry)})
        get_stream_writer()(record)
        yield from tracing.show("episode", record, config)
        return {LEDGER: entry}


def _live_trial(policy: Policy, rng: Random) -> list[str] | None:
    return list(auction.draw_on_trial(policy.novices, rng)) if rng.random() < policy.trial_share else None


def _destination(values: Values) -> str:
    book = values[LEDGER]
    return END if book.get("end") or not book.get("steps") else str(book["steps"][-1]["role"])
