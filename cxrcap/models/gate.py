"""What kind of picture the encoder was shown."""

from torch import Tensor, nn

from .encoder import EncoderConfig
from .heads import pool

QUARTER_TURNS = {"turned_left": 1, "upside_down": 2, "turned_right": 3}  # anticlockwise
KINDS = ("frontal", "lateral", "other", "inverted", *QUARTER_TURNS)
NOTICES = ("mirrored", "child", "portable")


class Gate(nn.Module):
    def __init__(self, config: EncoderConfig) -> None:
        super().__init__()
        self.linear = nn.Linear(config.summary_size, len(KINDS))
        self.notices = nn.Conv2d(config.channels, len(NOTICES), kernel_size=1)

    def forward(self, features: Tensor, summary: Tensor) -> tuple[Tensor, Tensor]:
        """Logits (batch, KINDS), and scores (batch, NOTICES) that are positive where one holds."""
        return self.linear(summary), pool(self.notices(features))
