"""Run by `test_pieces.py` under torchrun."""

import sys
from pathlib import Path

import torch

from train.cluster import accelerator
from train.data.features import encode
from train.loop import fit

from .test_pieces import in_pieces


def learn(work):
    work.mkdir(exist_ok=True)
    torch.manual_seed(0)
    squares, model = torch.randn(24, 1, 2, 2), torch.nn.Conv2d(1, 1, 2)
    with accelerator().main_process_first():
        features = encode(lambda x: (x, x.flatten(1)), squares.split(8), 24, work / "maps.h5")

    def loss_of(rows):
        return model(features.maps(rows.tolist())).square().mean()

    fit(model, torch.arange(24).split(6), loss_of, learning_rate=0.1, state_file=work / "state")
    return model.weight


if __name__ == "__main__":
    folder, cluster = Path(sys.argv[1]), accelerator()

    def piece():
        cluster.wait_for_everyone()  # as a command does before it exits
        return learn(folder / "pieces")

    weights, stops = in_pieces(piece)
    assert torch.equal(weights, learn(folder / "whole"))
    (folder / f"{cluster.process_index}.txt").write_text("\n".join(stops))
