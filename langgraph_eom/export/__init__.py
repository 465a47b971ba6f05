"""Writing a frozen policy out as a LangGraph app."""
