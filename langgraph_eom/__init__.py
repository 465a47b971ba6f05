"""A market in place of a LangGraph supervisor."""
