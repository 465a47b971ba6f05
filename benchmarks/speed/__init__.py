"""The cost and speed targets, each measured beside its peers. See docs/speed.md."""
