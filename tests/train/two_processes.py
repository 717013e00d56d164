"""Run by `test_loop.py`, alone and under torchrun."""

import sys
from pathlib import Path

import torch

from train.cluster import accelerator
from train.loop import fit


def learn(folder):
    torch.manual_seed(0)
    inputs, model = torch.randn(41, 5), torch.nn.Linear(5, 1)
    seen = []

    def loss_of(rows):
        seen.extend(rows.tolist())
        return (model(inputs[rows])[:, 0] - inputs[rows, :2].sum(dim=1)).square().mean()

    # Batches of 5 split unevenly, and the last leaves one process with nothing.
    batches = torch.arange(41).split(5) * 5
    fit(model, batches, loss_of, learning_rate=0.1, state_file=folder / "state")
    torch.save((model.weight.data, len(seen)), folder / f"{accelerator().process_index}.pt")


if __name__ == "__main__":
    learn(Path(sys.argv[1]))
    accelerator().end_training()
    assert not any("gloo" in name.read_text() for name in Path("/proc/self/task").glob("*/comm"))
