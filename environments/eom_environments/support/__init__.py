"""A phone company's support desk, small enough to train on a laptop: the task of `eom demo`."""
