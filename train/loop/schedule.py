"""How long and how fast each stage learns, and what a user chose in place of that."""

from collections.abc import Mapping
from dataclasses import dataclass, field

STAGES = ("anatomy", "encoder", "concepts", "sat", "gpt", "captioner")
EVERY_STAGE = ""
MAX_SEED = 2**15 - 1  # seeds are shifted to make one for each epoch and step
SMALL, PAPER = SIZES = ("small", "paper")


@dataclass(frozen=True)
class Schedule:
    epochs: int
    learning_rate: float  # the peak
    batch_size: int
    seed: int = 0

    def epoch_seeds(self) -> range:
        """One for each epoch. Runs with different seeds share none."""
        return range(self.seed << 16, (self.seed << 16) + self.epochs)


@dataclass(frozen=True)
class Choices:
    """Rates and batch sizes are by stage; one for a stage outranks one for `EVERY_STAGE`."""

    epochs: int | None = None
    learning_rate: Mapping[str, float] = field(default_factory=dict)
    batch_size: Mapping[str, int] = field(default_factory=dict)
    seed: int = 0
    size: str = SMALL

    def schedule(self, stage: str, usual: Schedule) -> Schedule:
        rates, sizes = self.learning_rate, self.batch_size
        return Schedule(
            self.epochs or usual.epochs,
            rates.get(stage, rates.get(EVERY_STAGE, usual.learning_rate)),
            sizes.get(stage, sizes.get(EVERY_STAGE, usual.batch_size)),
            self.seed,
        )


USUAL = Choices()
