"""Tasks to train on, each a client of the public API of `langgraph_eom`."""
