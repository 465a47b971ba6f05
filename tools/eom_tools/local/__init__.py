"""Small models that run in this process on the CPU, behind the ordinary LangChain interfaces."""

try:
    from eom_tools.local.chat import LocalChatModel
    from eom_tools.local.embeddings import LocalEmbeddings
except ModuleNotFoundError as error:
    raise ImportError(
        f"Local models need the 'local' extra ({error.name} is missing): pip install 'langgraph-eom[local]'"
    ) from None

__all__ = ["LocalChatModel", "LocalEmbeddings"]
