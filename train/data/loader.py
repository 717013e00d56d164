"""Batches made by worker processes while the model learns, the same however a run was resumed."""

import os
from collections.abc import Callable, Sequence
from collections.abc import Generator as Stream
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from torch.utils.data import DataLoader, Dataset

from cxrcap.errors import SettingsError
from cxrcap.models.device import choose_device

Load = Callable[[Any, Generator], Any]  # from a batch's rows to its tensors

_MOST_WORKERS = 14
_FEW_STEPS = 16  # not worth starting a worker for


def worker_count(processes: int) -> int:
    if chosen := os.environ.get("CXRCAP_WORKERS"):
        if not chosen.isdecimal():
            raise SettingsError(f"CXRCAP_WORKERS is {chosen!r}, not a whole number.")
        return int(chosen)
    return min((os.cpu_count() or 1) // processes - 1, _MOST_WORKERS)


class _Steps(Dataset[Any]):
    def __init__(self, batches: Sequence[Any], seeds: Sequence[Sequence[int]], load: Load) -> None:
        self.batches, self.seeds, self.load = batches, seeds, load

    def __len__(self) -> int:
        return len(self.batches)

    def __getitem__(self, step: int) -> Any:
        rows = self.batches[step]
        return self.load(rows, np.random.default_rng(self.seeds[step])) if len(rows) else None


def _unchanged(batch: Any) -> Any:
    return batch


def loaded(
    batches: Sequence[Any], seeds: Sequence[Sequence[int]], load: Load, processes: int
) -> Stream[Any, None, None]:
    """What `load` makes of each batch with its seed, in order."""
    workers = max(worker_count(processes), 0) if len(batches) > _FEW_STEPS else 0
    threads = cv2.getNumThreads()
    cv2.setNumThreads(0)  # a forked worker would wait for threads that it does not have
    try:
        yield from DataLoader(
            _Steps(batches, seeds, load),
            batch_size=None,
            num_workers=workers,
            collate_fn=_unchanged,
            pin_memory=choose_device().type == "cuda",
        )
    finally:
        cv2.setNumThreads(threads)
