"""Choosing, for one request, the nearest of an agent's examples."""

import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Self

import numpy as np
from numpy.typing import NDArray

from langgraph_eom.common import templates
from langgraph_eom.common.effects import Steps
from langgraph_eom.market import tuning
from langgraph_eom.market.agents import Agent, Solved, spread_over_answers
from langgraph_eom.market.bids.vectors import unit_vector, unit_vectors
from langgraph_eom.policy import Policy
from langgraph_eom.routing.embedder import Embedder
from langgraph_eom.routing.likeness import likeness

HEADING = "Similar requests from other conversations:"
_MASK = re.compile(r"\[[a-z ]+\]")


@dataclass(frozen=True)
class Asked:
    """A step's request.

    Attributes:
        unseen: Whether an example of this very request is left out, since it would give the answer away.
        vectors: Of the request and of the examples' requests. Where any is missing, words are compared.
    """

    request: str = ""
    unseen: bool = False
    vectors: Mapping[str, str] = field(default_factory=dict)

    def embedded(self, embedder: Embedder | None, agents: Iterable[Agent]) -> Steps[Self]:
        if not (embedder and (texts := [example.request for agent in agents for example in agent.examples])):
            return self
        try:
            return replace(self, vectors=(yield from embedder.vectors([self.request, *texts])))
        except Exception as error:  # noqa: BLE001 - no failure of the embedding model is worth a failed step
            warnings.warn(f"Embedding failed ({type(error).__name__}), so examples are chosen by words.", stacklevel=1)
            return self

    def narrowed(self, agent: Agent, policy: Policy) -> Agent:
        """The agent with only the examples that fit beside its prompt: the standing ones, and the very nearest last."""
        if not agent.examples:
            return agent
        nearness = self._nearness([example.request for example in agent.examples])
        room = policy.rules.max_prompt_chars - len(agent.prompt) - len(f"\n\n{HEADING}")
        # Among equals, the latest was earned by the best agent.
        by_nearness = (agent.examples[index] for index in np.argsort(nearness, kind="stable")[::-1])
        nearest, room = self._fitting(by_nearness, tuning.EXAMPLES_SHOWN, room)
        standing, _ = self._fitting(spread_over_answers(agent.examples), agent.standing, room)
        return replace(agent, examples=(*standing, *nearest[::-1]))

    def _fitting(self, examples: Iterable[Solved], most: int, room: int) -> tuple[list[Solved], int]:
        """The first that fit, and the room that they leave."""
        chosen: list[Solved] = []
        for example in examples:
            if len(chosen) >= most:
                break
            size = len(f"\n\n{example.text}")
            if size <= room and not (self.unseen and _is_masked(example.request, self.request)):
                chosen.append(example)
                room -= size
        return chosen, room

    def _nearness(self, requests: list[str]) -> list[float]:
        if not all(text in self.vectors for text in (self.request, *requests)):
            return likeness(self.request, requests)
        units = _units(tuple(self.vectors[text] for text in requests))
        cosines: list[float] = (units @ unit_vector(self.vectors[self.request])).round(5).tolist()
        return cosines


def listed(examples: Sequence[Solved]) -> str:
    return "\n\n".join([HEADING, *(example.text for example in examples)]) if examples else ""


def spelled_out(agent: Agent, policy: Policy) -> Agent:
    """A narrowed agent with its examples at the end of its prompt, for a worker that sends the prompt itself."""
    if not agent.examples:
        return agent
    written = next(role.prompt for role in policy.roles if role.name == agent.role)
    examples = templates.escaped(listed(agent.examples), f"{agent.instructions}\n{written}")
    return replace(agent, prompt="\n\n".join(filter(None, [agent.prompt, examples])))


@lru_cache(maxsize=32)
def _units(packed: tuple[str, ...]) -> NDArray[np.float32]:
    return unit_vectors(packed)


def _is_masked(kept: str, request: str) -> bool:
    """Whether `kept` could be what masking makes of `request`."""
    first, *pieces = _MASK.split(kept)
    if not (pieces and request.startswith(first) and request.endswith(pieces[-1])):
        return kept == request
    reached = len(first)
    for piece in pieces:
        if (start := request.find(piece, reached)) < 0:
            return False
        reached = start + len(piece)
    return True
