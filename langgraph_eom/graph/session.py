"""How training steers one run of a graph, through its config."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol, TypeVar

from langchain_core.runnables import RunnableConfig

from langgraph_eom.common.effects import Steps
from langgraph_eom.common.lru import LRU
from langgraph_eom.graph.channels import Values
from langgraph_eom.graph.policies import Team
from langgraph_eom.policy import Policy
from langgraph_eom.routing.context import Answers

T = TypeVar("T")
SESSION_KEY = "eom_session"


class Session(Protocol):
    """What training hands the graph for one episode or replay.

    Attributes:
        team: The routers that it steers. Any other router in the graph serves as usual.
        on_trial: The novices that act; `None` in an evaluation, which runs as serving does.
        unseen: Whether the request stands for new ones, so that no agent is shown an example of that very request.
        paused: Steps that stopped half-way, by task. A replay's tasks are named like its episode's.
    """

    team: Team | None
    policy: Policy
    version: str
    episode: str
    on_trial: list[str] | None
    unseen: bool
    answers: Answers
    paused: LRU[str, Any]

    def arrive(self, state: Callable[[], Any] | None, config: RunnableConfig) -> None:
        """Called between steps. `state` reads all that decides what follows; a `Send` brings more, and gives `None`."""

    def begin(self, step: Mapping[str, Any], task: str) -> None:
        """Called before an agent acts, and again with the same `task` if that is resumed."""

    def keep_fork(self, step: Mapping[str, Any], config: RunnableConfig) -> Steps[None]:
        """Called after `begin`, from a node at which a replay could start."""

    def note(self, values: Values) -> None:
        """Called with the channels of a graph that is inside no step, whenever they change."""

    def transcript(self, calls: Sequence[str], written: Mapping[str, Any]) -> str:
        """A step's calls and its writes to the state, for the mutator."""

    def call_model(self, call: Callable[[], Steps[T]]) -> Steps[T]:
        """Make one model call, again if it fails for a passing reason."""


def session_in(config: RunnableConfig) -> Session | None:
    session: Session | None = config.get("configurable", {}).get(SESSION_KEY)
    return session


def session_of(team: Team, config: RunnableConfig) -> Session | None:
    return session if (session := session_in(config)) is not None and session.team is team else None
