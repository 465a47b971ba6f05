"""Failures that are no agent's fault. A model's own mistake is a `ToolException`, which it gets as text."""


class ServiceUnavailable(OSError):
    """An outage or a rate limit: the same call may succeed later."""

    is_retryable = True


class ServiceRefused(OSError):
    """A bad key, a spent plan or a refused identity: no call will succeed until the user acts."""

    is_retryable = False
