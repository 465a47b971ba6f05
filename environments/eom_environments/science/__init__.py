"""Open research problems: FrontierScience-Research."""
