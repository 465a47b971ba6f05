"""LangSmith's datasets, evaluators and feedback, as training and learning use them."""
