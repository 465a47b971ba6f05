"""The user's own task as an environment: from a config file, or from a module with a graph."""
