"""The embedding model of tasks whose conditions are always learned."""

from langchain_core.embeddings import Embeddings

from langgraph_eom import Resources


def chosen_or_local(resources: Resources) -> Embeddings:
    if resources.embeddings is not None:
        return resources.embeddings
    from eom_tools.local import LocalEmbeddings

    return LocalEmbeddings()
