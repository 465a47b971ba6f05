"""Running episodes, trials and mutations, and handing their outcomes to the market."""
