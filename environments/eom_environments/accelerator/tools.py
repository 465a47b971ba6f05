"""The LangChain tool with which agents evaluate designs."""

from typing import Annotated

from langchain_core.tools import BaseTool, tool
from pydantic import Field

from eom_environments.accelerator.cost import Design
from eom_environments.accelerator.mapping import EXAMPLE
from eom_environments.accelerator.search import DESIGNS_PER_TURN, Search

DESIGN_RULES = f"""\
A design is a mapping with its hardware: pe_dim (2 to 128), sp_kb and acc_kb (1 to 2048). Lower EDP is better.
A mapping has four blocks, for DRAM, scratchpad, accumulator and register. For another layer, one reads:
{EXAMPLE}
P7 is a loop of 7 steps over P. Left is outer. Each dimension's factors must multiply to the layer's size.
To tile, move a factor inwards: K64 in L3 may become K4 in L3 and K16X in L2.
X spreads a loop over the array: only K in L2 and C in L1, each at most pe_dim.
A block has a dimension at most once plain and once with X. L0 takes only P and Q. A block may be empty.
The weights and inputs of L2, L1 and L0 must fit 1024 * sp_kb words.
The P, Q and K loops of L1 and L0 must multiply to at most 256 * acc_kb / pe_dim."""


def design_tool(search: Search) -> BaseTool:
    """The tool `evaluate_designs`. Its message's artifact, which no model reads, has `reward` and `spent`."""

    @tool(
        description=f"Get the energy-delay product (EDP) of accelerator designs.\n{DESIGN_RULES}",
        response_format="content_and_artifact",
    )
    def evaluate_designs(
        designs: Annotated[list[Design], Field(min_length=1, max_length=DESIGNS_PER_TURN)],
    ) -> tuple[str, dict[str, float]]:
        turn = search.submit(designs)
        return "\n".join([*map(str, turn.attempts), search.describe(recent=0)]), {
            "reward": turn.reward,
            "spent": turn.spent,
        }

    evaluate_designs.handle_validation_error = lambda error: f"Error: {error!s:.500}"
    return evaluate_designs
