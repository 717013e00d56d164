"""What Selivanov et al. give for their networks, which `--size paper` takes."""

from typing import Any

from ..loop.schedule import PAPER, Choices, Schedule
from .pretrained_gpt import PRETRAINED_GPT

# Their "GPT-3 small" was never released. GPT-2 has the same 12 layers, 768 wide.
PAPER_GPT = "openai-community/gpt2"
PAPER_GPT_SCHEDULE = Schedule(30, 5e-5, 4)
PAPER_SAT_SCHEDULE = Schedule(70, 3e-7, 16)


def paper_sat(channels: int) -> dict[str, Any]:
    """As in `SatConfig`. The paper's context vector is as wide as the encoder's map."""
    return {
        "embedding_size": 100,
        "annotation_size": channels,
        "attention_size": 512,
        "hidden_size": 512,
        "dropout": 0.1,
    }


def gpt_name(chosen: str | None, choices: Choices) -> str:
    """The GPT that goes with SAT: the user's, or else that of the size."""
    return chosen or (PAPER_GPT if choices.size == PAPER else PRETRAINED_GPT)
