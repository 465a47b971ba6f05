"""The market inside a running LangGraph graph: it reads a policy and writes a record."""
