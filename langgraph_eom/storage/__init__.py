"""Runs kept in SQLite or PostgreSQL: a log of what was settled, and snapshots of the state."""
