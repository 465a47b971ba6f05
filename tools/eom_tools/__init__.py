"""LangChain tools and local models that agents use."""
