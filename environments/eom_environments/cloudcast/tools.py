"""The LangChain tools with which agents read, write, build and evaluate the program."""

from langchain_core.tools import BaseTool, tool

from eom_environments.cloudcast.workspace import Workspace

COMPILES = "The program compiles."
PROGRAM_RULES = """\
The program may import networkx, numpy and the standard library. It must define
search_algorithm(src, dsts, G, num_partitions), where G is a networkx.DiGraph with a "cost" on each edge, and return
{destination: [route for each piece]}. A route lists regions from src. Any region may relay, and a piece pays once
for each link it crosses, however many destinations it goes on to reach."""


def workspace_tools(workspace: Workspace) -> dict[str, BaseTool]:
    """The tools by name. An evaluation's reward is in the message's artifact, which no model reads."""

    @tool
    def read_program() -> str:
        """Return the program's source."""
        return workspace.program

    @tool(description=f"Replace the whole program.\n{PROGRAM_RULES}")
    def write_program(source: str) -> str:
        try:
            workspace.write(source)
        except ValueError as error:
            return f"Not written: {error}"
        return "Written."

    @tool
    def build_program() -> str:
        """Check that the program compiles. This uses up no evaluation."""
        return workspace.evaluator.build(workspace.program) or COMPILES

    @tool(response_format="content_and_artifact")
    def evaluate_program() -> tuple[str, dict[str, float]]:
        """Run the program on each scenario and return its egress cost in dollars. Lower is better."""
        outcome = workspace.evaluate()
        return str(outcome.evaluation), {"reward": outcome.reward}

    return {each.name: each for each in (read_program, write_program, build_program, evaluate_program)}
