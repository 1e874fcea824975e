"""How a transport fails."""


class DeliveryError(Exception):
    """`reached` is the hosts that got the file all the same."""

    def __init__(self, message: str, *, reached: frozenset[str] = frozenset()) -> None:
        super().__init__(message)
        self.reached = reached
