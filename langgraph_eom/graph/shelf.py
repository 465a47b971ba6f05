"""The policies that a router serves now, and those that its unfinished episodes began with."""

import threading
from collections.abc import Mapping
from typing import Any

from langgraph_eom.market.ledger import pack, unpack
from langgraph_eom.policy import Policy

KEPT_POLICIES = 16


class Shelf:
    """Recent policies by version. Older ones come back from the copy in the thread's checkpoint."""

    def __init__(self) -> None:
        self._policies: dict[str, Policy] = {}
        self._copies: dict[str, str | None] = {}
        self._lock = threading.Lock()

    def put(self, policy: Policy, version: str | None = None) -> Policy:
        version = version or policy.version
        with self._lock:
            self._policies.pop(version, None)
            self._policies[version] = policy
            if len(self._policies) > KEPT_POLICIES:
                oldest = next(iter(self._policies))
                del self._policies[oldest]
                self._copies.pop(oldest, None)
        return policy

    def portable_copy(self, policy: Policy) -> str | None:
        """The policy packed for a checkpoint; `None` if its vectors make it too large for one."""
        if policy.version not in self._copies:
            self._copies[policy.version] = None if policy.experience.sample else pack(policy.to_json())
        return self._copies.get(policy.version)

    def get(self, version: str, opening: Mapping[str, Any]) -> Policy:
        if policy := self._policies.get(version):
            return policy
        if copy := opening.get("policy"):
            return self.put(Policy.from_json(unpack(copy)), version)
        raise ValueError(
            f"This episode began under policy {version}, whose learned conditions are too large for a checkpoint. "
            "Give that policy to the router in `earlier=[...]`, and resume the thread again."
        )
