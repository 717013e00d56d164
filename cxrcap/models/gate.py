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
        self.child = nn.Linear(config.summary_size, 1)  # sees more depths than the map holds
        for weights in self.child.parameters():
            nn.init.zeros_(weights)

    def forward(self, features: Tensor, summary: Tensor) -> tuple[Tensor, Tensor]:
        """Logits (batch, KINDS), and scores (batch, NOTICES) that are positive where one holds."""
        notices = pool(self.notices(features))
        notices[:, NOTICES.index("child")] += self.child(summary)[:, 0]
        return self.linear(summary), notices
