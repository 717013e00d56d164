"""How far long work has got, on stderr. It shows counts and times, and nothing of the items."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sized
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")

_FIRST_LINE_SECONDS, _SECONDS_BETWEEN_LINES = 5.0, 30.0
_COUNT = "{n_fmt}/{total_fmt} {unit}, {elapsed} so far, {remaining} left{postfix}"
_BAR, _LINE = "{desc}: {percentage:3.0f}%|{bar}| " + _COUNT, "{desc}: " + _COUNT
_OPEN_ENDED = "{desc}: {n_fmt} {unit}, {elapsed} so far"


def progress(
    items: Iterable[Item],
    action: str,
    total: int | None = None,
    unit: str = "films",
    done: int = 0,
    note: Callable[[], str] = str,
) -> Iterator[Item]:
    """Yields the items, with a bar on a terminal and now and then a line in a log.

    `total` includes the `done` of an earlier run. `note` is called only when it is to be shown.
    """
    if total is None and isinstance(items, Sized):
        total = done + len(items)
    if total is not None and total - done < 2:
        yield from items
    elif sys.stderr.isatty():
        form = _BAR if total else _OPEN_ENDED
        with tqdm(None, action, total, unit=unit, initial=done, bar_format=form) as bar:
            for item in items:
                yield item
                if bar.update():
                    bar.set_postfix_str(note(), refresh=False)
    else:
        start, form = time.monotonic(), _LINE if total else _OPEN_ENDED
        due = _FIRST_LINE_SECONDS
        for count, item in enumerate(items, done + 1):
            yield item
            if (spent := time.monotonic() - start) > due or count == total:
                due = spent + _SECONDS_BETWEEN_LINES
                line = tqdm.format_meter(
                    count,
                    total or 0,
                    spent,
                    prefix=action,
                    unit=unit,
                    bar_format=form,
                    postfix=note(),
                    initial=done,
                )
                print(line, file=sys.stderr, flush=True)
