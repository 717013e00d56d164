"""How far a device's results are from the CPU's, and how long each took."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

Result = TypeVar("Result")

_MOST_RUNS, _ENOUGH_SECONDS = 5, 1.0


@dataclass
class Comparison:
    differences: dict[str, dict[str, Any]] = field(default_factory=dict)
    milliseconds: dict[str, dict[str, float]] = field(default_factory=dict)

    def add(self, name: str, difference: float, tolerance: float) -> None:
        self.differences[name] = {
            # As text, so that JSON can hold a NaN and a table shows a millionth.
            "difference": f"{difference:.2g}",
            "tolerance": f"{tolerance:.2g}",
            "agrees": bool(difference <= tolerance),
        }

    def timed(self, name: str, side: str, work: Callable[[], Result], items: int = 1) -> Result:
        """What `work` first gives. That run only warms up; the median of later ones is kept.

        It must end by reading its result, or a GPU would still be working on it.
        """
        result, seconds = work(), list[float]()
        while len(seconds) < _MOST_RUNS and sum(seconds) < _ENOUGH_SECONDS:
            start = time.perf_counter()
            work()
            seconds.append(time.perf_counter() - start)
        row = self.milliseconds.setdefault(name, {})
        row[side] = round(1000 * statistics.median(seconds) / items, 1)
        return result

    @property
    def mismatches(self) -> list[str]:
        return [name for name, row in self.differences.items() if not row["agrees"]]

    def tables(self) -> dict[str, Any]:
        return {"against the CPU": self.differences, "milliseconds": self.milliseconds}
