"""Work on many films that `--minutes` may stop, for a later run to take up."""

from collections.abc import Iterable, Iterator

from cxrcap.support.progress import Item, progress
from cxrcap.support.time_limit import OutOfTime, must_stop


def while_time_lasts(
    items: Iterable[Item], stage: str, total: int, done: int = 0, unit: str = "films"
) -> Iterator[Item]:
    """The items after the first `done`, with their progress. The caller keeps each as it comes."""
    for count, item in enumerate(progress(items, stage, total, unit, done), done):
        if must_stop():
            raise OutOfTime.during(stage, count, total, unit)
        yield item
