"""What kind of picture the encoder was shown."""

from torch import Tensor, nn

from .encoder import CHANNELS

QUARTER_TURNS = {"turned_left": 1, "upside_down": 2, "turned_right": 3}  # anticlockwise
KINDS = ("frontal", "lateral", "other", "inverted", *QUARTER_TURNS)


class Gate(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.linear = nn.Linear(CHANNELS, len(KINDS))

    def forward(self, features: Tensor) -> Tensor:
        """(batch, CHANNELS, rows, columns) -> logits (batch, KINDS)."""
        return self.linear(features.mean(dim=(2, 3)))
