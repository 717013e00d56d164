"""How much a demo takes from whom."""

from limits import parse
from limits.storage import MemoryStorage
from limits.strategies import MovingWindowRateLimiter

from cxrcap.errors import TooManyError

# Anyone can become a new visitor, so the rates go by address as well.
RATES = {
    "films from one visitor": "30/hour",
    "films from one address": "60/hour",
    "uploads from one address": "60/hour",
    "films in all": "600/hour",
    "new visitors from one address": "60/hour",
    "requests from one address": "1200/minute",
    "writing aids from one address": "600/minute",
}


class RateLimiter:
    def __init__(self) -> None:
        self._limiter = MovingWindowRateLimiter(MemoryStorage())

    def count(self, keys: dict[str, str]) -> None:
        """What one rate refuses is not counted toward those after it."""
        for name, key in keys.items():
            if not self._limiter.hit(rate := parse(RATES[name]), name, key):
                raise TooManyError(
                    f"This demo takes {rate.amount} {name} per {rate.GRANULARITY.name}. "
                    "Try again later, or run cxrcap on your own computer."
                )
