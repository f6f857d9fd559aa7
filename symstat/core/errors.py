"""The ways in which a derivation ends without an answer."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """The input is wrong. The message says where, and how to mend it."""


@contextmanager
def reading_input(advice: str) -> Iterator[None]:
    """Around code that only reads, where a value of the wrong kind or size is the input's fault."""
    try:
        yield
    except InputError:
        raise
    except (TypeError, ValueError, AttributeError, OverflowError, RecursionError, MemoryError) as error:
        raise InputError(advice) from error


class Stuck(Exception):
    """No rule applies. The message says where the derivation stopped."""


class Absent(Exception):
    """What was asked for is proved not to exist. The message gives the reason."""


class Divergent(Absent):
    """An integral or a series is proved not to converge absolutely."""


class Timeout(BaseException):
    """The time ran out. It is no `Exception`, so that library code does not swallow it."""
