"""The ways in which a model call can fail."""

_LONGEST_WAIT_SECONDS = 366 * 24 * 3600
"""A server that asks for more has sent nonsense, such as `inf`."""


class ModelError(Exception):
    """A model call failed. The message is written for a person."""


class BudgetSpent(ModelError):
    pass


class ContextFull(ModelError):
    pass


class RetryableError(ModelError):
    """The same request may succeed later. `retry_after` is the wait that the server asked for."""

    def __init__(self, text: str, retry_after: float = 0) -> None:
        super().__init__(text)
        self.retry_after = retry_after if 0 < retry_after < _LONGEST_WAIT_SECONDS else 0


class RateLimited(RetryableError):
    pass


class Stalled(RetryableError):
    pass
