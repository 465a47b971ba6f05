"""A frozen economy: who serves, at what bid, under which conditions."""

import math
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import Annotated, Any, Self

from pydantic import ConfigDict, Field

from langgraph_eom.common.display import Block, Displayed, counted
from langgraph_eom.common.formats import Alias
from langgraph_eom.market import auction
from langgraph_eom.market.agents import Agent, Solved
from langgraph_eom.market.bids.experience import Experience
from langgraph_eom.market.renaming import Renaming
from langgraph_eom.market.roles import Role, RoleSpec, checked
from langgraph_eom.market.rules import Rules
from langgraph_eom.policy import binding, editing, encoding, files, migration
from langgraph_eom.policy.display import policy_blocks


@dataclass(frozen=True, repr=False)
class Policy(Displayed):
    """What a router serves. It is immutable data, so any number of threads can share one.

    Attributes:
        agents: The agents that serve, in role order.
        novices: Agents on trial. They act only in the `trial_share` of episodes, which is zero by default.
        experience: What the conditions have learned.
        code: The `Role`s that supply predicates and tools. They are never stored.
        alias: Keeps the version of a policy that was bound to edited roles.
        reward_value: The dollars that one unit of reward is worth. Without it, the cheaper wins only among equals.
        locked: The roles whose agents training and feedback leave as they are.
        renamings: What each migration renamed or removed, oldest first. They are no part of the version.

    Example:
        >>> policy = Policy.from_roles([Role("writer", final=True)])
        >>> Policy.from_json(policy.to_json()) == policy
        True
    """

    # A key misspelt in an edited file must not fall back on its default.
    __pydantic_config__ = ConfigDict(extra="forbid")

    roles: tuple[RoleSpec, ...]
    agents: tuple[Agent, ...]
    rules: Rules = field(default_factory=Rules)
    seed: int = 0
    novices: tuple[Agent, ...] = ()
    trial_share: float = 0.0
    experience: Experience = field(default_factory=Experience, repr=False)
    code: Annotated[tuple[Any, ...], Field(exclude=True)] = field(default=(), compare=False, repr=False)
    alias: Alias | None = field(default=None, compare=False, repr=False)
    reward_value: float | None = None
    locked: tuple[str, ...] = ()
    renamings: tuple[Renaming, ...] = field(default=(), compare=False, repr=False)

    def __post_init__(self) -> None:
        roles, served = {role.name for role in self.roles}, {agent.role for agent in self.agents}
        unmatched = (roles ^ served) | ({novice.role for novice in self.novices} - roles)
        if unmatched or not roles:
            raise ValueError(f"Every role needs an agent, and every agent a role; see {sorted(unmatched)}.")
        if len(self.by_name) != len(self.agents) + len(self.novices):
            raise ValueError("Two agents of this policy have the same name.")
        if odd := [a.name for a in self.by_name.values() if not (0 <= a.bid < math.inf and math.isfinite(a.wealth))]:
            raise ValueError(f"Agent {odd[0]!r} needs a bid of zero or more, and a finite wealth.")
        if not 0 <= self.trial_share <= 1:
            raise ValueError(f"`trial_share` is a share from 0 to 1, not {self.trial_share}.")
        if (rate := self.reward_value) is not None and not (isinstance(rate, int | float) and 0 < rate < math.inf):
            raise ValueError(f"`reward_value` is a number of dollars above zero, not {rate!r}.")

    @classmethod
    def from_roles(cls, roles: Iterable[Role], rules: Rules | None = None, seed: int = 0) -> Self:
        """The untrained policy: one founding agent for each role, or for each of its models."""
        code, rules = checked(roles), rules or Rules()
        specs = tuple(role.spec for role in code)
        return cls(specs, _founders(specs, rules), rules, seed, code=code)

    @cached_property
    def version(self) -> str:
        """A digest of the content, the same in every release. Equal policies have equal versions."""
        digest = encoding.digest(self)
        return self.alias.version if self.alias and self.alias.digest == digest else digest

    @cached_property
    def by_name(self) -> Mapping[str, Agent]:
        return MappingProxyType({agent.name: agent for agent in (*self.agents, *self.novices)})

    @cached_property
    def has_examples(self) -> bool:
        return any(agent.examples for agent in self.by_name.values())

    @cached_property
    def has_conditions_as_text(self) -> bool:
        return any(agent.when is not None for agent in self.by_name.values())

    @cached_property
    def tiers(self) -> auction.Tiers:
        return tuple(map(tuple, auction.bid_tiers(self.agents, self.rules)))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Policy):
            return NotImplemented
        same = all(getattr(self, part.name) == getattr(other, part.name) for part in fields(self) if part.compare)
        return same and (self.alias == other.alias or self.version == other.version)

    def __hash__(self) -> int:
        return hash(self.version)

    def __repr__(self) -> str:
        return f"<Policy {self.version}: {counted(len(self.agents), 'agent')} in {counted(len(self.roles), 'role')}>"

    def _blocks(self) -> Iterator[Block]:
        return policy_blocks(self.version, self.roles, self.agents, self.novices, self.experience)

    def __getstate__(self) -> dict[str, Any]:
        # Copies, and policies sent to remote workers, rebuild their caches.
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    def at(self, reward_value: float | None) -> Self:
        """The policy that bids as if one unit of reward were worth this many dollars."""
        return replace(self, reward_value=reward_value)

    def prepare(self) -> Self:
        """Work out now the bids and the version, for which the first request would otherwise wait."""
        self.experience.fit.prepare(self.reward_value)
        _ = self.version
        return self

    def bind(self, roles: Iterable[Role], *, quiet: bool = False) -> Self:
        """This policy as the code's `roles` run it, under the same version.

        The code supplies all that is not learned: instructions, tools, predicates, `final` and so on. Prompts, text
        conditions and bids stay the policy's, and an edit of those in the code gets a warning unless `quiet`.
        """
        code = binding.matched(self.roles, checked(roles))
        specs = binding.bound_specs(self.roles, [role.spec for role in code])
        agents, novices = (tuple(binding.instructed(a, code) for a in group) for group in (self.agents, self.novices))
        edited = (specs, agents, novices) != (self.roles, self.agents, self.novices)
        if not edited and list(map(id, code)) == list(map(id, self.code)):
            return self
        if not quiet and (edits := list(binding.unserved_edits(self.roles, code, (*agents, *novices)))):
            warnings.warn(
                f"The code changes {', '.join(edits)}, but policy {self.version} goes on serving its own, which "
                "training may have improved. To serve the edit and keep what was learned, call `migrate(roles)` "
                "or run `eom migrate`.",
                stacklevel=2,
            )
        bound = replace(self, roles=specs, agents=agents, novices=novices, code=code)
        if edited:
            digest = encoding.digest(bound)
            bound = replace(bound, alias=None if digest == self.version else Alias(self.version, digest))
        if "version" in vars(self):
            vars(bound)["version"] = self.version
        return bound

    def migrate(self, roles: Iterable[Role], renamed: migration.Renamed | None = None, *, quiet: bool = False) -> Self:
        """This policy for a changed team, with all that it has learned about the roles that stay.

        A new role or model gets a founding agent. An edit of a written prompt or condition is made in the learned
        ones too, and gets a warning, unless `quiet`, where they may still say what was taken out.

        Args:
            renamed: Old names to new ones: of a role, or of a model as "role:key". What is not listed keeps its name.
        """
        code = checked(roles)
        specs = tuple(role.spec for role in code)
        renaming = migration.renaming_between(self.roles, specs, renamed or {}, self.renamings)
        if specs == self.roles and not renaming.seats:
            return self.bind(code)
        change = migration.Migration(self.roles, specs, renaming, self.rules, self.locked, self.agents)
        if not quiet and (edits := list(change.unserved_edits())):
            warnings.warn(f"{'; '.join(edits)}. Read it, and `edit` it if need be.", stacklevel=2)
        return self._after(change, code)

    def for_team_of(self, later: "Policy") -> Self:
        """This policy under the same version for the roles of a later one, so that its paused threads can finish."""
        if not any(binding.differences(self.roles, later.roles)):
            return self
        renamed = migration.renamed_by(later.renamings[len(self.renamings) :], self.roles, later.roles)
        renaming = migration.renaming_between(self.roles, later.roles, renamed, ())
        change = migration.Migration(self.roles, later.roles, renaming, self.rules, self.locked, self.agents)
        after = self._after(change.without_edits(), later.code)
        return replace(after, alias=Alias(self.version, after.version))

    def _after(self, change: migration.Migration, code: tuple[Role, ...]) -> Self:
        renaming = replace(change.renaming, versions=(self.version,))
        return replace(
            self,
            roles=tuple(change.new),
            agents=change.serving(),
            novices=change.carried(self.novices),
            experience=change.experience(self.experience),
            code=code,
            alias=None,
            locked=tuple(sorted(renaming.role(role) for role in self.locked if role in change.pairs)),
            renamings=(*self.renamings, renaming) if renaming.seats else self.renamings,
        )

    def edit(
        self,
        name: str,
        *,
        prompt: str | None = None,
        when: str | None = None,
        examples: Iterable[Solved] = (),
        drop_examples: bool = False,
    ) -> Self:
        """This policy with your own prompt, condition or examples. Training goes on from it.

        Args:
            name: A role, for all its agents; or one serving agent, or its seat.
            examples: Requests whose answers you know. They join the agents' own, masked.
            drop_examples: Whether the agents' own examples go.
        """
        added = editing.checked_examples(examples, self.rules.max_prompt_chars)
        role, agents = editing.edited(self.agents, name, prompt, when, added, drop_examples)
        return replace(self, agents=agents, novices=editing.others(self.novices, [role]))

    def lock(self, *roles: str) -> Self:
        """This policy with the prompts and conditions of `roles` fixed. Their bids are still learned."""
        locked = tuple(sorted({*self.locked, *editing.checked_roles(self.roles, roles)}))
        return replace(self, locked=locked, novices=editing.others(self.novices, locked))

    def unlock(self, *roles: str) -> Self:
        return replace(self, locked=tuple(sorted({*self.locked} - editing.checked_roles(self.roles, roles))))

    def untrained(self) -> Self:
        """The policy that its roles found, as the user last wrote them."""
        founders = _founders(self.roles, self.rules)
        return type(self)(self.roles, founders, self.rules, self.seed, code=self.code, reward_value=self.reward_value)

    def to_json(self) -> str:
        outdated = self.alias and self.alias.version != self.version
        return encoding.encode(replace(self, alias=None) if outdated else self)

    @classmethod
    def from_json(cls, text: str | bytes, *, roles: Iterable[Role] | None = None) -> "Policy":
        policy = encoding.decode(Policy, text)
        return policy if roles is None else policy.bind(roles)

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the policy as JSON. A reader sees the old file or the new one, never a part."""
        files.write(Path(path), self.to_json())
        return Path(path)

    @classmethod
    def load(cls, path: str | os.PathLike[str], roles: Iterable[Role] | None = None) -> "Policy":
        """Read a saved policy, and `bind` it to `roles`. Without them it serves the instructions that it holds."""
        try:
            return cls.from_json(files.read(Path(path)), roles=roles)
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from None


def _founders(specs: Iterable[RoleSpec], rules: Rules) -> tuple[Agent, ...]:
    return tuple(agent for spec in specs for agent in migration.founders(spec, rules))
