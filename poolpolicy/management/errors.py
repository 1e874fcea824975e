"""The failure that a command reports in one line, with no traceback."""


class CommandFailed(Exception):
    pass
