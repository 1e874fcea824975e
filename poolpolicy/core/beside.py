"""Doing two things at once, on two cores."""

import multiprocessing
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, TypeVar

A = TypeVar("A")
B = TypeVar("B")


def in_turn(first: Callable[[], A], second: Callable[[], B]) -> tuple[A, B]:
    return first(), second()


def side_by_side(first: Callable[[], A], second: Callable[[], B]) -> tuple[A, B]:
    """Runs `first` in a fork, so its result must pickle, and the process must have no other thread."""
    context = multiprocessing.get_context("fork")
    reading, writing = context.Pipe(duplex=False)
    child = context.Process(target=_send_outcome, args=(first, reading, writing), daemon=True)
    child.start()
    writing.close()
    try:
        try:
            of_second = second()
        except Exception:
            # The first one's failure is the one that `in_turn` would raise.
            _outcome(reading)
            raise
        return _outcome(reading), of_second
    finally:
        child.kill()
        child.join()


def _send_outcome(work: Callable[[], object], reading: Connection, writing: Connection) -> None:
    reading.close()
    try:
        writing.send((work(), None))
    except KeyboardInterrupt:
        return
    except Exception as error:
        writing.send((None, error))


def _outcome(reading: Connection) -> Any:
    try:
        result, error = reading.recv()
    except EOFError:
        raise MemoryError("The second process was killed, perhaps for lack of memory") from None
    if error:
        raise error
    return result
