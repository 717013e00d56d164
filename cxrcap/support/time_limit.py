"""A time limit for work that can be saved and taken up again."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

# Of the limit, for new work. Without it a run that is slow to resume would hardly move.
_LEAST_SHARE = 0.1


class OutOfTime(Exception):
    """The work has stopped where it can be taken up again. The message says where."""

    @classmethod
    def during(cls, stage: str, done: int, total: int, unit: str) -> "OutOfTime":
        return cls(
            f"The time is up at '{stage}', with {done:,} of {total:,} {unit} done and saved."
        )


@dataclass
class _Limit:
    seconds: float
    start: float
    first_work: float | None = None


_limit: _Limit | None = None


@contextmanager
def time_limit(minutes: float | None) -> Iterator[None]:
    global _limit
    _limit = _Limit(60 * minutes, time.monotonic()) if minutes else None
    try:
        yield
    finally:
        _limit = None


def has_time_limit() -> bool:
    return _limit is not None


def must_stop() -> bool:
    """Ask before each new unit of work. The first answer is no, so every run gets further."""
    if _limit is None:
        return False
    now = time.monotonic()
    if _limit.first_work is None:
        _limit.first_work = now
        return False
    return now >= max(
        _limit.start + _limit.seconds, _limit.first_work + _LEAST_SHARE * _limit.seconds
    )
