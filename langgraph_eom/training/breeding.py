"""Having the mutator write a child."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from langchain_core.runnables import Runnable

from langgraph_eom.common.effects import Steps
from langgraph_eom.common.templates import flaw_in
from langgraph_eom.common.usage import Meter
from langgraph_eom.market.agents import Agent
from langgraph_eom.market.births import Rewrite
from langgraph_eom.market.population import BirthOrder
from langgraph_eom.policy.masking import masked_case
from langgraph_eom.training.children import Draft, Nursery
from langgraph_eom.training.jobs import Report
from langgraph_eom.training.mutators import Mutator
from langgraph_eom.training.quotes import quoted_rows
from langgraph_eom.training.runners.failures import TrainingError, blame
from langgraph_eom.training.runners.slots import Slots, call_function
from langgraph_eom.training.tags import UnusableRewrite


@dataclass(frozen=True)
class Breeder:
    """Turns a birth order into a rewrite, whatever kind the mutator is. Every mutator's cases are masked here.

    Attributes:
        prompted: The roles whose workers are handed their prompt.
        learned: Whether conditions are matched by embeddings.
    """

    mutator: Mutator | None
    slots: Slots
    prompted: Collection[str]
    learned: bool

    def breed(self, order: BirthOrder, meter: Meter | None = None) -> Steps[Report]:
        parent, meter = order.parent, meter or Meter("mutating")
        order = replace(
            order,
            cases=tuple(map(masked_case, order.cases)),
            new_prompt=order.new_prompt and parent.role in self.prompted,
            new_condition=order.new_condition and parent.when is not None,
        )
        live = any(case.live for case in order.cases)
        unchanged = Rewrite(parent, order.origin, parent.prompt, parent.when, learned=self.learned, live=live)
        nursery = Nursery(order, self.mutator if isinstance(self.mutator, Runnable) else None)
        try:
            child, shown, rest = yield from self.slots.retrying(lambda: self._child(nursery), meter)
        except UnusableRewrite as unusable:
            return Report(replace(unchanged, flaw=str(unusable), made=nursery.kind, cost=nursery.cost), meter.usage())
        except Exception as error:  # noqa: BLE001 - any error in the user's mutator is classified
            trouble = blame(error, "mutator error")
            return Report(replace(unchanged, flaw=trouble.cause), meter.usage(), trouble)
        prompt = child.prompt if order.new_prompt else parent.prompt
        when = child.when if order.new_condition else parent.when
        rewrite = replace(
            unchanged,
            prompt=prompt,
            when=when,
            flaw=flaw_in(prompt, parent.prompt, order.template, parent.instructions),
            quotes=quoted_rows(replace(order, cases=shown), replace(parent, prompt=prompt, when=when)),
            made=nursery.kind,
            cost=nursery.cost,
            rest=rest,
            examples=child.examples if nursery.kind and not parent.examples else (),
            standing=child.standing if nursery.kind else parent.standing,
        )
        return Report(rewrite, meter.usage())

    def _child(self, nursery: Nursery) -> Steps[Draft]:
        if self.mutator is None or isinstance(self.mutator, Runnable):
            return (yield from nursery.child())
        order = nursery.order
        child = yield from call_function(self.mutator, order.parent, list(order.cases))
        if not isinstance(child, Agent | None):
            raise TrainingError(f"A mutator returns `parent.revised(prompt=..., when=...)`, not {child!r:.80}.")
        return Draft(child or order.parent, order.cases)
