"""Refusals that are not the fault of any one field."""


class RefusalError(Exception):
    status = 400


class ConflictError(RefusalError):
    """The request was sound, but the state of the policy does not allow it."""

    status = 409


class NoChangeError(ConflictError):
    """What was asked for is so already, as after a second click."""


class StaleError(RefusalError):
    """The object changed after the writer read it."""

    status = 412


class NotPublishedError(RefusalError):
    status = 404


class BusyError(Exception):
    """Too many changes wait for the database's lock already."""
