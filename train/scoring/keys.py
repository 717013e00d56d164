"""The keys that a reader saves by taking what `Engine.complete` offers."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from ..metrics.scores import Estimate, estimate

_NEXT_WORD = re.compile(r"\s*\S+")


def keys_to_type(text: str, complete: Callable[[str], str]) -> int:
    """One key takes all of an offer, or its next word, or types a character.

    The reader takes only what is exactly right, and looks at the offer after every key.
    """
    keys = done = 0
    while done < len(text):
        offer = complete(text[:done])
        takes = [offer, *_NEXT_WORD.findall(offer)[:1]]
        done += next((len(take) for take in takes if take and text.startswith(take, done)), 1)
        keys += 1
    return keys


def share_saved(before: Sequence[int], after: Sequence[int], texts: Sequence[str]) -> Estimate:
    """The fall in keys, as a share of the characters."""
    saved, lengths = np.subtract(before, after), np.array(list(map(len, texts)))
    return estimate(lambda rows: saved[rows].sum() / lengths[rows].sum(), len(texts))
