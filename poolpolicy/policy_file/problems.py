"""What is wrong with a policy file, and where."""

from collections.abc import Iterable
from dataclasses import dataclass

MAX_REPORTED = 20


@dataclass(frozen=True, order=True)
class Problem:
    line: int
    path: str
    message: str

    def __str__(self) -> str:
        return f"line {self.line}{f', {self.path}' if self.path else ''}: {self.message}"


class PolicyFileError(Exception):
    def __init__(self, problems: Iterable[Problem]) -> None:
        ordered = sorted(problems)
        self.messages = [str(problem) for problem in ordered[:MAX_REPORTED]]
        if len(ordered) > MAX_REPORTED:
            self.messages.append(f"{len(ordered) - MAX_REPORTED:,} more problems are not shown.")
        super().__init__("\n".join(self.messages))


def refusal(line: int, path: str, message: str) -> PolicyFileError:
    return PolicyFileError([Problem(line, path, message)])


def path_to(parent: str, key: str) -> str:
    shown = key[:100] if key.isprintable() else repr(key[:100])
    return f"{parent}.{shown}" if parent else shown
