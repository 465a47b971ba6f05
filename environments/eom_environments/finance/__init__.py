"""Financial research: the Finance Agent Benchmark, and TAT-QA offline."""
