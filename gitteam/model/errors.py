"""The ways in which a model call can fail."""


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
        self.retry_after = retry_after


class RateLimited(RetryableError):
    pass


class Stalled(RetryableError):
    pass
