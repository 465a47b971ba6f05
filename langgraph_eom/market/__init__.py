"""The rules of the economy. Nothing here touches LangGraph, a model, a clock or a file."""
