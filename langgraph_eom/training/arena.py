"""The user's compiled graph, and what training needs to know about it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

from langchain_core.runnables import RunnableConfig
from langgraph.channels import LastValue, UntrackedValue
from langgraph.pregel import Pregel

from langgraph_eom.graph.clerk import Clerk
from langgraph_eom.graph.nodes import owner_of
from langgraph_eom.graph.router import EconomyRouter
from langgraph_eom.graph.wiring import calls_tools
from langgraph_eom.market.roles import RoleSpec

App = Pregel[Any, Any, Any, Any]


@dataclass(frozen=True)
class Arena:
    """`config` and `context` are passed to every run of the graph."""

    app: App
    router: EconomyRouter | None
    config: RunnableConfig
    context: Any = None

    @classmethod
    def of(cls, app: App, economy: object = None, config: RunnableConfig | None = None, context: Any = None) -> "Arena":
        """Find the router that is built on `economy`; with none given, the outermost router, if any."""
        if not isinstance(app, Pregel):
            raise TypeError(f"Expected a compiled graph, not {type(app).__name__}. Call `.compile()` on it first.")
        routers = [router for router, _ in _routers(app) if economy is None or router.economy is economy]
        if economy is not None and len(set(routers)) != 1:
            raise ValueError(
                f"The graph has {len(set(routers))} routers built on this economy, and training needs one: "
                "pass the `Economy` itself to `EconomyRouter` or `create_economy`. "
                "A subgraph compiled with `checkpointer=False` hides its router."
            )
        return cls(app, routers[0] if routers else None, config or {}, context)

    @cached_property
    def channels(self) -> dict[str, Any]:
        """Training holds state by reference, so a replay keeps even the values that checkpointers leave out."""
        return {
            name: LastValue(channel.typ, name) if isinstance(channel, UntrackedValue) and channel.guard else channel
            for name, channel in self.app.channels.items()
        }

    @cached_property
    def vouched_for(self) -> frozenset[str]:
        """Roles marked as repeatable, whatever tools they call."""
        roles = self.router.policy.roles if self.router else ()
        return frozenset(role.name for role in roles if role.repeatable)

    @cached_property
    def _home(self) -> App:
        return next(graph for router, graph in _routers(self.app) if router is self.router)

    @cached_property
    def clerk(self) -> Clerk:
        assert self.router is not None
        return cast(Clerk, owner_of(self._home.nodes[self.router.name].bound))

    @cached_property
    def unrepeatable(self) -> frozenset[str]:
        """Roles that no replay may run. A tool node outside the roles could follow any of them."""
        if self.router is None:
            return frozenset()
        roles, nodes = self.router.policy.roles, self._home.nodes
        names = {role.name for role in roles}
        outside = [node for name, node in nodes.items() if name not in names]
        if self._home is not self.app:
            outside += [node for node in self.app.nodes.values() if not any(map(_holds_router, node.subgraphs))]
        tools_outside = any(map(_has_tools, outside))

        def is_repeatable(role: RoleSpec) -> bool:
            if role.repeatable is not None:
                return role.repeatable
            return not (role.tools or tools_outside or _has_tools(nodes[role.name]))

        return frozenset(role.name for role in roles if not is_repeatable(role))

    @cached_property
    def has_breakpoints(self) -> bool:
        return any(graph.interrupt_before_nodes or graph.interrupt_after_nodes for graph in _graphs(self.app))

    def resumes_inside(self, role: str) -> bool:
        """Whether a failed step picks up where it stopped, instead of running the whole node again."""
        return bool(self._home.nodes[role].subgraphs)

    @cached_property
    def evolvable(self) -> frozenset[str]:
        """Roles whose rewrites can matter: the prompt is handed over, or a mutator writes the condition."""
        assert self.router is not None
        policy = self.router.policy
        learned = self.router.setup.embedder is not None and policy.rules.learn_conditions
        return frozenset(
            role.name for role in policy.roles if role.name in self.router.wrapped or (role.when and not learned)
        )


def _graphs(app: App) -> list[App]:
    return [app, *(graph for _, graph in app.get_subgraphs(recurse=True) if isinstance(graph, Pregel))]


def _routers(app: App) -> Iterator[tuple[EconomyRouter, App]]:
    for graph in _graphs(app):
        for node in graph.nodes.values():
            if isinstance(clerk := owner_of(node.bound), Clerk) and isinstance(clerk.router, EconomyRouter):
                yield clerk.router, graph


def _has_tools(node: Any) -> bool:
    return any(map(calls_tools, (node.bound, *node.subgraphs)))


def _holds_router(graph: object) -> bool:
    return isinstance(graph, Pregel) and any(_routers(graph))
