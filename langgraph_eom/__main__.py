"""`python -m langgraph_eom` is `eom`."""

from langgraph_eom.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
