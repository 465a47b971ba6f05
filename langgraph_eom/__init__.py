"""A market in place of a LangGraph supervisor: agents bid for each step, pay each other and evolve."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from langgraph_eom.economy import Economy
    from langgraph_eom.environment import Environment, Resources
    from langgraph_eom.estimates import Estimate
    from langgraph_eom.explaining import explain
    from langgraph_eom.following import follow_policy
    from langgraph_eom.graph.factory import capped, create_economy
    from langgraph_eom.graph.judges import UnreadableReply
    from langgraph_eom.graph.router import EconomyRouter
    from langgraph_eom.graph.workers import current_agent, report_reward
    from langgraph_eom.judge import JudgeError, RubricJudge, Verdict
    from langgraph_eom.langsmith.feedback import pull_feedback
    from langgraph_eom.market.agents import Agent, Case
    from langgraph_eom.market.episodes import Reward
    from langgraph_eom.market.roles import Role
    from langgraph_eom.market.rules import Rules
    from langgraph_eom.mutators import absorb
    from langgraph_eom.policy import Policy
    from langgraph_eom.report import write_report
    from langgraph_eom.rows import Row, read_rows
    from langgraph_eom.storage.database import StoreError
    from langgraph_eom.storage.store import RunStore
    from langgraph_eom.training.budget import Budget
    from langgraph_eom.training.cluster import Cluster
    from langgraph_eom.training.evaluation import Evaluation, aevaluate, evaluate
    from langgraph_eom.training.failures import TrainingError
    from langgraph_eom.training.result import TrainingResult
    from langgraph_eom.training.slots import Retries

# Names load on first use, so that `eom --help` does not wait for LangGraph.
_HOMES = {
    "Agent": "market.agents",
    "Budget": "training.budget",
    "Case": "market.agents",
    "Cluster": "training.cluster",
    "Economy": "economy",
    "EconomyRouter": "graph.router",
    "Environment": "environment",
    "Estimate": "estimates",
    "Evaluation": "training.evaluation",
    "JudgeError": "judge",
    "Policy": "policy",
    "Resources": "environment",
    "Retries": "training.slots",
    "Reward": "market.episodes",
    "Role": "market.roles",
    "Row": "rows",
    "RubricJudge": "judge",
    "Rules": "market.rules",
    "RunStore": "storage.store",
    "StoreError": "storage.database",
    "TrainingError": "training.failures",
    "TrainingResult": "training.result",
    "UnreadableReply": "graph.judges",
    "Verdict": "judge",
    "absorb": "mutators",
    "aevaluate": "training.evaluation",
    "capped": "graph.factory",
    "create_economy": "graph.factory",
    "current_agent": "graph.workers",
    "evaluate": "training.evaluation",
    "explain": "explaining",
    "follow_policy": "following",
    "pull_feedback": "langsmith.feedback",
    "read_rows": "rows",
    "report_reward": "graph.workers",
    "write_report": "report",
}

__all__ = [
    "Agent",
    "Budget",
    "Case",
    "Cluster",
    "Economy",
    "EconomyRouter",
    "Environment",
    "Estimate",
    "Evaluation",
    "JudgeError",
    "Policy",
    "Resources",
    "Retries",
    "Reward",
    "Role",
    "Row",
    "RubricJudge",
    "Rules",
    "RunStore",
    "StoreError",
    "TrainingError",
    "TrainingResult",
    "UnreadableReply",
    "Verdict",
    "absorb",
    "aevaluate",
    "capped",
    "create_economy",
    "current_agent",
    "evaluate",
    "explain",
    "follow_policy",
    "pull_feedback",
    "read_rows",
    "report_reward",
    "write_report",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
